#include "transport/shm/ring.h"

#include <thread>

#include "side.h"

namespace offpath::shm {
namespace {

/// The two ends share one mapping here, so that TSan sees both sides of each slot.
TEST(Ring, CarriesRandomChunksBetweenThreadsInOrder) {
  constexpr std::uint32_t kCount = 20'000;
  const auto length_from = [](SeededRandom& random) {
    const std::uint32_t longest = random.fraction() < 0.97 ? kSlotPayload + 4 : kMaxChunk;
    return static_cast<std::uint32_t>(random.next() % (longest + 1));
  };
  std::vector<std::byte> source(kCount + kMaxChunk);
  SeededRandom bytes(1);
  for (std::byte& byte : source) byte = static_cast<std::byte>(bytes.next());
  const auto ring = std::make_unique<Ring>();

  const std::jthread writing([&](const std::stop_token& stop) {
    RingWriter writer(ring.get());
    SeededRandom random(2);
    for (std::uint32_t i = 0; i < kCount; ++i) {
      const Op op{.local = {&source[i], length_from(random), 0}, .immediate = i};
      Completion done;
      if (writer.write_short_sends(0, {&op, 1}, {&done, 1}) == 1) continue;
      std::byte* to = nullptr;
      while ((to = writer.claim(op.local.length)) == nullptr) {
        if (stop.stop_requested()) return;
        sched_yield();
      }
      std::memcpy(to, op.local.data, op.local.length);
      writer.publish({op.local.length, i, op.local.length});
    }
  });

  RingReader reader(ring.get());
  SeededRandom random(2);
  std::vector<std::byte> copy(kMaxChunk);
  const Receive receive{{copy.data(), kMaxChunk, 0}, 0};
  for (std::uint32_t i = 0; i < kCount; ++i) {
    ChunkHeader header{};
    while (!reader.peek(header)) sched_yield();
    ASSERT_EQ(header.immediate, i);
    ASSERT_EQ(header.length, length_from(random));
    Completion done;
    if (i % 2 == 0 || reader.read_short_messages(0, {&receive, 1}, {&done, 1}) == 0) {
      reader.take(copy.data(), header.length);
    }
    ASSERT_EQ(std::memcmp(copy.data(), &source[i], header.length), 0);
  }
  EXPECT_FALSE(reader.has_chunk());
}

}  // namespace
}  // namespace offpath::shm
