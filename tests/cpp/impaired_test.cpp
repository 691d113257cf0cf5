#include "transport/impaired.h"

#include "side.h"

namespace offpath::test {
namespace {

Nanos time_of_test = 0;

struct Impaired {
  explicit Impaired(const Impairment& impairment)
      : near(
            impair(open_endpoint("shm"), impairment, 400, []() noexcept { return time_of_test; })) {
    connect(near, far);
    far.receive(400, 1000);
  }

  ~Impaired() { time_of_test = 0; }

  void send(std::uint32_t count, std::size_t size) {
    const Region source = near.region(size);
    for (std::uint32_t i = 0; i < count; ++i) {
      near.post({.local = source.segment(0, size), .immediate = i});
    }
  }

  std::size_t arrived_by(Nanos time) {
    time_of_test = time;
    for (int i = 0; i < 1000; ++i) {
      near.poll();
      far.poll();
    }
    return far.received.size();
  }

  Side near;
  Side far{open_endpoint("shm")};
};

TEST(Impair, DelaysEachOpWithoutSlowingTheOthers) {
  Impaired link({.delay = 5000});
  link.send(10, 8);
  EXPECT_EQ(link.arrived_by(4999), 0);
  EXPECT_EQ(link.arrived_by(5000), 10);
}

TEST(Impair, KeepsToTheTighterOfItsRates) {
  Impaired link({.bytes_per_s = 1e6, .ops_per_s = 1e4});
  link.send(2, 1000);
  link.send(5, 8);
  EXPECT_EQ(link.arrived_by(2 * kMillisecond - 1), 1);
  EXPECT_EQ(link.arrived_by(2 * kMillisecond + 350 * kMicrosecond), 5);
}

TEST(Impair, SavesNoCreditWhileIdle) {
  Impaired link({.ops_per_s = 1000});
  link.arrived_by(kSecond);
  link.send(5, 8);
  EXPECT_EQ(link.arrived_by(kSecond + 2500 * kMicrosecond), 2);
}

TEST(Impair, LosesItsShareAsTheSeedSaysAndCompletesEverything) {
  const auto survivors = [](std::uint64_t seed) {
    Impaired link({.loss = 0.25, .seed = seed});
    EXPECT_TRUE(link.near.endpoint->capabilities().lossy);
    link.send(400, 8);
    EXPECT_NEAR(link.arrived_by(0), 300, 30);
    EXPECT_EQ(link.near.ops.size(), 400);
    std::vector<std::uint32_t> numbers;
    numbers.reserve(link.far.received.size());
    for (const Completion& each : link.far.received) numbers.push_back(each.immediate);
    return numbers;
  };
  EXPECT_EQ(survivors(1), survivors(1));
  EXPECT_NE(survivors(1), survivors(2));
}

TEST(Impair, HoldsOpsThroughAPartitionAndFlushesThemBeforeTheEnd) {
  bool cut = true;
  Impaired link({.is_cut_off = [&](PeerId) { return cut; }});
  link.send(10, 8);
  EXPECT_EQ(link.arrived_by(kSecond), 0);
  cut = false;
  ASSERT_EQ(link.arrived_by(kSecond), 10);
  EXPECT_TRUE(std::ranges::is_sorted(link.far.received, {}, &Completion::immediate));
  cut = true;
  link.send(10, 8);
  link.near.endpoint->disconnect(0);
  while (link.near.ends.empty()) link.near.poll();
  ASSERT_EQ(link.near.ops.size(), 20);
  EXPECT_EQ(link.near.ops.back().status, Status::flushed);
}

TEST(Impair, TearsAReadAcrossAWrite) {
  Impaired link({.tearing = 1, .tear_gap = 100});
  const Region theirs = link.far.region(64, {.read = true});
  const Region mine = link.near.region(64, {}, 1);
  const RemoteRegion remote = link.near.endpoint->import_region(0, theirs.descriptor);
  link.near.post({.code = OpCode::read,
                  .tag = 7,
                  .local = mine.segment(0, 64),
                  .remote_address = remote.address,
                  .remote_key = remote.key});
  link.arrived_by(99);
  EXPECT_TRUE(link.near.ops.empty());
  std::ranges::fill(theirs.bytes, std::byte{1});
  link.arrived_by(100);
  ASSERT_EQ(link.near.ops.size(), 1);
  EXPECT_EQ(link.near.ops[0].tag, 7);
  EXPECT_THAT((std::array{mine.bytes.front(), mine.bytes.back()}),
              testing::UnorderedElementsAre(std::byte{0}, std::byte{1}));
}

}  // namespace
}  // namespace offpath::test
