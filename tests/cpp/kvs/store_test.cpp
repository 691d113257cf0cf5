/// The data structures, against simple models.

#include <map>
#include <numeric>

#include "load/keys.h"
#include "side.h"
#include "soc/hot_cache.h"

namespace offpath::kvs::test {
namespace {

TEST(KvsHeap, NeverOverlapsRunsAndMergesThemAllAgain) {
  constexpr std::uint32_t kGranules = 20'000;
  const Memory memory(kGranules * kGranule);
  Heap heap(memory.bytes());
  std::map<std::uint32_t, std::uint32_t> runs;
  SeededRandom random(1);
  for (int round = 0; round < 5000; ++round) {
    const std::uint32_t size = 1 + random.next() % (1U << random.next() % 12);
    if (const std::optional<std::uint32_t> first = heap.allocate(size)) {
      const auto run = runs.emplace(*first, size).first;
      ASSERT_LE(*first + size, std::next(run) == runs.end() ? kGranules : std::next(run)->first);
      ASSERT_TRUE(run == runs.begin() || std::prev(run)->first + std::prev(run)->second <= *first);
      std::ranges::fill(memory.bytes().subspan(*first * kGranule, size * kGranule),
                        std::byte{0xff});
      if (round % 3 == 0) continue;
    }
    const auto freed = std::next(runs.begin(), static_cast<int>(random.next() % runs.size()));
    heap.free(freed->first, freed->second);
    runs.erase(freed);
  }
  EXPECT_GT(heap.used_bytes(), memory.bytes().size() / 2);
  for (const auto& [first, size] : runs) heap.free(first, size);
  EXPECT_EQ(heap.allocate(kGranules), 0);
  EXPECT_EQ(heap.allocate(1), std::nullopt);
}

TEST(KvsTable, AgreesWithAMapAndLeavesNoTrace) {
  const Geometry geometry{7, 16U << 10U, 40};
  const Memory memory(geometry.bytes());
  Table table(memory.bytes(), geometry);
  std::map<std::string, std::string> model;
  SeededRandom random(2);
  // Few homes and tags, so that keys overflow and collide.
  const auto hash_of = [&](const std::string& key) {
    return table.hash(key) & 0xc000'0000'0000'0003;
  };
  for (int round = 0; round < 10'000; ++round) {
    const std::string key = std::to_string(random.next() % 200);
    const std::string value(random.next() % 200, static_cast<char>(round));
    const std::optional<Item> found = table.find(hash_of(key), key);
    ASSERT_EQ(found ? std::optional<std::string>(found->value) : std::nullopt,
              model.contains(key) ? std::optional(model[key]) : std::nullopt);
    if (round % 3 == 0) {
      ASSERT_EQ(table.remove(hash_of(key), key).count > 0, model.erase(key) > 0);
    } else if (const std::optional<Slot> staged = table.stage(hash_of(key), {key, value})) {
      const bool fits = model.contains(key) || model.size() < 120;
      ASSERT_EQ(table.publish(hash_of(key), *staged).count > 0, fits);
      if (fits) model[key] = value;
    }
  }
  EXPECT_EQ(table.size(), model.size());
  for (const auto& [key, value] : model) table.remove(hash_of(key), key);
  EXPECT_EQ(table.used_bytes(), 0);
  for (const Bucket& bucket : table.buckets())
    EXPECT_TRUE(bucket.overflow == 0 && bucket.is_whole(7));
}

TEST(KvsZipf, DrawsEachRankAsOftenAsItsWeightSays) {
  for (const double skew : {0.0, 0.5, 0.99, 2.0}) {
    constexpr std::size_t kRanks = 100'000;
    constexpr int kDraws = 50'000;
    std::vector<double> weight_up_to(kRanks);
    for (std::size_t k = 0; k < kRanks; ++k) weight_up_to[k] = std::pow(k + 1.0, -skew);
    std::partial_sum(weight_up_to.begin(), weight_up_to.end(), weight_up_to.begin());
    const Zipf zipf(kRanks, skew);
    SeededRandom random(3);
    std::vector<std::uint64_t> ranks(kDraws);
    for (std::uint64_t& rank : ranks) rank = zipf.rank(random);
    for (const std::size_t last : {0, 1, 9, 999, 50'000, 99'999}) {
      const auto count = std::ranges::count_if(ranks, [&](auto rank) { return rank <= last; });
      EXPECT_NEAR(static_cast<double>(count) / kDraws, weight_up_to[last] / weight_up_to.back(),
                  0.008);
    }
  }
}

TEST(KvsHotCache, KeepsToItsBudgetAndToTheHottestKeys) {
  constexpr std::size_t kBudget = 64U << 10U;
  const Geometry geometry = HotCache::fit(kBudget, 96, 5);
  EXPECT_THAT(geometry.bytes(),
              testing::AllOf(testing::Gt(kBudget * 9 / 10), testing::Lt(kBudget)));
  const Memory memory(geometry.bytes());
  HotCache cache(memory.bytes(), geometry);
  KeyNames names(16);
  const std::string value(64, 'v');
  const auto read = [&](std::uint64_t record) {
    const std::uint64_t hash = cache.table().hash(names.of(record));
    cache.count_read(hash);
    if (cache.table().find(hash, std::nullopt)) return 1;
    if (cache.wants(hash)) cache.offer(hash, {names.of(record), value});
    return 0;
  };
  const Zipf zipf(20'000, 0.99);
  SeededRandom random(4);
  const auto hit_rate = [&](std::uint64_t shift) {
    int hits = 0;
    for (int i = 0; i < 5000; ++i) hits += read(shift + zipf.rank(random));
    return hits / 5000.0;
  };
  // The hottest 480 keys, which is what fits, have 0.63 of the reads.
  hit_rate(0);
  EXPECT_GT(hit_rate(0), 0.55);
  for (std::uint64_t scanned = 0; scanned < 3000; ++scanned) read(100'000 + scanned);
  EXPECT_GT(hit_rate(0), 0.53);
  hit_rate(50'000);
  hit_rate(50'000);
  EXPECT_GT(hit_rate(50'000), 0.53);
}

}  // namespace
}  // namespace offpath::kvs::test
