#include "driver/application.h"

#include "functions/surge.h"
#include "tree/tree_writer.h"

namespace offpath::active {
namespace {

/// A quarter of a bucket is used, so that few overflow.
std::uint64_t buckets_for(std::uint64_t keys) noexcept {
  return std::bit_ceil(keys / (HASH_SLOTS / 4) + 1);
}

/// Scattered, and different for each record.
std::uint64_t key_of(std::uint64_t record) noexcept { return SeededRandom(record).next(); }

/// What `churn` makes of the one word that it is given, so that no client must compute it again.
constexpr std::uint64_t kChurnedWord = 1;
std::uint64_t churned() noexcept {
  static const std::uint64_t result = [] {
    std::uint64_t word = kChurnedWord;
    for (int i = 0; i < CHURN_STEPS * CHURN_ROUNDS; ++i) word = churn_round(word);
    return word;
  }();
  return result;
}

}  // namespace

std::span<std::byte> Application::install(Registry& registry,
                                          const std::map<std::string, Blob>& objects) const {
  require_range("the number of functions", functions, 1, kMaxFunction);
  require_range("the number of keys", keys, 1, UINT32_MAX);
  const auto load_readers = [&](const char* name, const Grant& grant) {
    for (std::size_t i = 0; i < functions; ++i)
      registry.load(kFirstReader + i, Function(objects.at(name)), grant);
  };
  if (kind == hash_table) {
    const std::vector<RegionId> both{HASH_BUCKETS, HASH_LOG};
    load_readers("hash_get", {.reads = both});
    registry.load(kWriter, Function(objects.at("hash_put")), {{HASH_BUCKETS}, {HASH_LOG}, both});
    registry.add_region(HASH_BUCKETS, buckets_for(keys) * sizeof(hash_call::slots), Exposure::read);
    return registry.add_region(
        HASH_LOG, HASH_LOG_START + std::bit_ceil(log_items) * sizeof(hash_item), Exposure::read);
  }
  if (kind == surge) {
    load_readers("churn", {.reads = {SURGE_REGION}});
    registry.load(kWriter, Function(objects.at("poke")), {.writes = {SURGE_REGION}});
    return registry.add_region(SURGE_REGION, sizeof(std::uint64_t), Exposure::read);
  }
  load_readers("btree_lookup", {.reads = {TREE_REGION}});
  const std::span<std::byte> region =
      registry.add_region(TREE_REGION, TreeWriter::bytes_for(keys), Exposure::read);
  TreeWriter tree(region);
  for (std::uint64_t record = 0; record < keys; ++record) tree.put(key_of(record), record);
  return region;
}

void Application::fill(Node& node) const {
  Requests requests(*this, 1);
  Requests::Request put;
  for (std::uint64_t record = 0; kind == hash_table && record < keys; ++record) {
    requests.compose(put, record, true);
    if (!node.call(Place::host, put.function, put.bytes())) fail("the host takes no calls");
    for (const Result& result : node.poll()) std::ignore = requests.judge(put, result);
  }
}

Requests::Requests(const Application& application, std::uint64_t seed)
    : application_(application), zipf_(application.keys, application.skew), random_(seed) {}

void Requests::compose(Request& request) noexcept {
  compose(request, zipf_.draw(random_),
          application_.write_share > 0 && random_.fraction() < application_.write_share);
}

void Requests::compose(Request& request, std::uint64_t record, bool writes) noexcept {
  request.record = record;
  request.function = writes ? Application::kWriter
                            : Application::kFirstReader + (random_.next() >> 32U) *
                                                              application_.functions /
                                                              (std::uint64_t{1} << 32U);
  hash_call& state = request.state;
  if (application_.kind != Application::hash_table) {
    const std::uint64_t word = application_.kind == Application::btree ? key_of(record)
                               : writes                                ? record
                                                                       : kChurnedWord;
    return void(std::memcpy(&state, &word, request.length = sizeof word));
  }
  state.bucket_mask = buckets_for(application_.keys) - 1;
  state.item_mask = std::bit_ceil(application_.log_items) - 1;
  state.item.key[0] = key_of(record);
  state.item.key[1] = record;
  request.length =
      offsetof(hash_call, item) + (writes ? offsetof(hash_item, check) : sizeof state.item.key);
  if (!writes) return;
  std::ranges::fill(state.item.value, random_.next());
  state.item.value[0] ^= record;
}

bool Requests::judge(const Request& request, const Result& result) const {
  if (result.outcome != Outcome::ok) fail("a call has failed: {}", describe(result.outcome));
  if (request.function == Application::kWriter) return true;
  Bytes bytes = result.bytes;
  bool is_right = result.value == churned();
  if (application_.kind == Application::btree) {
    is_right = result.value == TREE_FOUND && take<std::uint64_t>(bytes) == request.record;
  } else if (application_.kind == Application::hash_table) {
    if (result.value == HASH_MISSING) return false;
    const auto value = take<std::array<std::uint64_t, HASH_VALUE_WORDS>>(bytes);
    is_right = value && (value->front() ^ value->back()) == request.record;
  }
  if (!is_right) fail("the answer for record {} is wrong", request.record);
  return true;
}

}  // namespace offpath::active
