#include "channel/sealed_ring.h"

#include <numeric>

#include "side.h"

namespace offpath::channel {
namespace {

/// Bytes cross from the writer's copy to the reader's one at a time, in any order, over the last
/// lap.
TEST(SealedRing, ARecordIsNeverReadBeforeAllOfItHasArrived) {
  constexpr std::size_t kLongest = 200;
  Blob written(SealedRing::extent_for(kLongest));
  Blob seen(written.size());
  const SealedRing writer(written.data(), kLongest, 42);
  const SealedRing reader(seen.data(), kLongest, 42);
  SeededRandom random(1);
  for (std::uint64_t lap = 0; lap < 200; ++lap) {
    const std::uint64_t position = (lap + 1) * writer.capacity() - kCacheLine;
    Blob message(random.next() % (kLongest + 1));
    for (std::byte& each : message) each = static_cast<std::byte>(random.next() % 3);
    const auto length = static_cast<std::uint32_t>(message.size());
    const auto immediate = static_cast<std::uint32_t>(random.next() % 3);
    writer.write(position, {.local = {message.data(), length}, .immediate = immediate}, length);

    std::vector<std::size_t> order(record_bytes(length));
    std::iota(order.begin(), order.end(), writer.offset(position));
    bool whole = false;
    while (!order.empty()) {
      std::swap(order.back(), order[random.next() % order.size()]);
      seen[order.back()] = written[order.back()];
      order.pop_back();
      Blob copy(kLongest);
      const std::optional<RecordHeader> header = reader.peek(position);
      whole = header && reader.read(position, *header, {copy.data(), kLongest});
      if (!whole) continue;
      ASSERT_EQ(header->immediate, immediate);
      ASSERT_TRUE(test::same(std::span(copy).first(header->length), message));
    }
    ASSERT_TRUE(whole);
  }
}

TEST(SealedHead, AHalfWrittenOneIsIgnored) {
  std::array<std::byte, sizeof(SealedHead)> before{}, after{};
  EXPECT_FALSE(SealedHead::load(before.data()));
  SealedHead::store(before.data(), 64, false);
  SealedHead::store(after.data(), 128, true);
  EXPECT_EQ(SealedHead::load(after.data()).value_or(SealedHead{}).position, 128);
  std::copy_n(after.begin(), 8, before.begin());
  EXPECT_FALSE(SealedHead::load(before.data()));
}

}  // namespace
}  // namespace offpath::channel
