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

}  // namespace
}  // namespace offpath::test
