#include <gtest/gtest.h>

#include <span>

#include <set>

#include "load/address_walk.h"
#include "load/arrivals.h"
#include "load/histogram.h"

namespace offpath {
namespace {

TEST(Histogram, EveryRankIsWithinItsStatedErrorOfTheSortedSamples) {
  SeededRandom random(1);
  std::vector<Nanos> samples;
  std::array<Histogram, 2> halves;
  for (int i = 0; i < 20'000; ++i) {
    samples.push_back(static_cast<Nanos>(std::exp2(random.fraction() * 40)) - 1);
    halves[i % 2].record(samples.back());
  }
  Histogram& all = halves[0];
  all.merge(halves[1]);
  std::sort(samples.begin(), samples.end());
  std::size_t rank = 0;
  for (const Histogram::Bucket& bucket : all.buckets()) {
    for (std::uint64_t i = 0; i < bucket.count; ++i) {
      const Nanos exact = samples.at(rank++);
      ASSERT_LE(std::abs(bucket.middle - exact), exact < 256 ? 0 : exact / 250) << exact;
    }
  }
  EXPECT_EQ(rank, samples.size());
  EXPECT_EQ(all.count(), samples.size());
  EXPECT_EQ(all.min(), samples.front());
  EXPECT_EQ(all.max(), samples.back());
  EXPECT_NEAR(all.mean(), std::accumulate(samples.begin(), samples.end(), 0.0) / 20'000, 1);
}

TEST(Histogram, KeepsValuesThatAreOutOfRange) {
  Histogram histogram;
  histogram.record(-5);
  histogram.record(std::numeric_limits<Nanos>::max());
  ASSERT_EQ(histogram.buckets().size(), 2);
  EXPECT_EQ(histogram.buckets()[0].middle, 0);
}

std::vector<Nanos> all_due(Arrivals arrivals) {
  std::vector<Nanos> due;
  for (; arrivals.left() > 0; arrivals.advance()) due.push_back(arrivals.due());
  return due;
}

TEST(Arrivals, OfferTheRateWithinThePeriod) {
  for (const double per_s : {10.0, 3330.0, 500'000.0}) {
    const std::vector<Nanos> due = all_due(Arrivals(per_s, kSecond / 10, 2));
    EXPECT_EQ(due.size(), static_cast<std::size_t>(per_s / 10));
    EXPECT_TRUE(std::is_sorted(due.begin(), due.end()));
    EXPECT_LE(due.back(), kSecond * 0.101);
  }
  EXPECT_TRUE(all_due(Arrivals(1000, 0, 2)).empty());
}

TEST(Arrivals, HaveExponentialGapsThatFollowTheSeed) {
  const std::vector<Nanos> due = all_due(Arrivals(10'000, kSecond, 3));
  double longer_than_the_mean = 0;
  for (std::size_t i = 1; i < due.size(); ++i)
    longer_than_the_mean += due[i] - due[i - 1] > 100'000;
  EXPECT_NEAR(longer_than_the_mean / 10'000, std::exp(-1), 0.02);
  EXPECT_EQ(due, all_due(Arrivals(10'000, kSecond, 3)));
  EXPECT_NE(due, all_due(Arrivals(10'000, kSecond, 4)));
}

TEST(AddressWalk, VisitsEverySlotOfTheRangeOnceBeforeItRepeats) {
  SeededRandom random(5);
  for (int i = 0; i < 200; ++i) {
    const std::uint64_t size = 1 + random.next() % 3000;
    const std::uint64_t range = random.next() % 100'000;
    AddressWalk walk(size, range);
    ASSERT_LE(walk.extent(), std::max(range, size + kCacheLine - 1));
    ASSERT_GT(walk.extent() + walk.slot_bytes(), range);
    std::set<std::uint64_t> seen;
    while (seen.size() < walk.slots()) {
      const std::uint64_t offset = walk.next();
      ASSERT_TRUE(offset % kCacheLine == 0 && offset + size <= walk.extent());
      ASSERT_TRUE(seen.insert(offset).second);
    }
    ASSERT_EQ(walk.next(), 0);
  }
}

TEST(AddressWalk, SpreadsAsItSteps) {
  AddressWalk stepping(100, 5000);
  AddressWalk spreading = stepping;
  for (std::size_t count = 0; count < 20; ++count) {
    std::vector<int> items(count);
    spreading.spread(std::span(items), 7000, [&](int /*item*/, std::uint64_t address) {
      EXPECT_EQ(address, 7000 + stepping.next());
    });
  }
  EXPECT_EQ(spreading.next(), stepping.next());
}

}  // namespace
}  // namespace offpath
