#include "active/steering.h"

#include <gtest/gtest.h>

#include "offpath/error.h"

namespace offpath::active {
namespace {

constexpr Nanos kCalm = 10 * kMicrosecond;
constexpr Nanos kSlow = kMillisecond;

struct Steered {
  explicit Steered(const std::array<double, 3>& shares) : steering({shares}) {}

  [[nodiscard]] std::size_t on(Place place) const {
    std::size_t count = 0;
    for (std::size_t flow = 0; flow < kFlows; ++flow)
      count += steering.place_for(flow) == place ? 1 : 0;
    return count;
  }

  /// A negative delay is silence. It returns the flows on the host at the end.
  std::size_t pass(int windows, Nanos host, Nanos soc = kCalm) {
    for (; windows > 0; --windows) {
      if (host >= 0) steering.observe(Place::host, host);
      steering.observe(Place::soc, soc);
      steering.observe(Place::client, kCalm);
      steering.end_window(usable);
    }
    return on(Place::host);
  }

  Steering steering;
  Steering::Usable usable{true, true, true};
};

TEST(Steering, StartsFromTheSharesInTenths) {
  const Steered its({0.62, 0.27, 0.11});
  EXPECT_EQ((std::array{its.on(Place::host), its.on(Place::soc), its.on(Place::client)}),
            (std::array<std::size_t, 3>{6, 3, 1}));
  EXPECT_THROW(Steered({0, 0, 0}), Error);
}

TEST(Steering, MovesAFlowAWindowFromTheThirdOfFiveAndBringsThemBack) {
  Steered its({1, 0, 0});
  for (int i = 0; i < 5; ++i) {
    its.pass(2, kSlow);
    EXPECT_EQ(its.pass(3, kCalm), 10);
  }
  EXPECT_EQ(its.pass(3, kSlow), 9);
  EXPECT_EQ(its.pass(4, -1), 5);
  EXPECT_EQ(its.pass(20, kSlow), 0);
  EXPECT_EQ(its.on(Place::soc), 10);
  EXPECT_EQ(its.pass(9, kCalm), 0);
  EXPECT_EQ(its.pass(1, kCalm), 1);
  EXPECT_EQ(its.pass(45, kCalm), 10);
}

TEST(Steering, MovesNothingToAPlaceThatIsOverloadedOrThatThePlanDoesNotUse) {
  EXPECT_EQ(Steered({1, 0, 0}).pass(20, kSlow, kSlow), 10);
  Steered its({0.9, 0, 0.1});
  its.pass(20, kSlow, kSlow);
  EXPECT_EQ(its.on(Place::client), 10);
}

TEST(Steering, TakesARefusalForOverloadAndLeavesALostPlaceAtOnce) {
  Steered its({0.5, 0.5, 0});
  for (int i = 0; i < 3; ++i, its.pass(1, kCalm)) its.steering.note_refusal(Place::host);
  EXPECT_EQ(its.on(Place::host), 4);
  its.usable[1] = false;
  EXPECT_EQ(its.pass(1, kCalm), 10);
}

TEST(Steering, TriesAPlaceThatStaysFullEverMoreRarely) {
  Steered its({1, 0, 0});
  std::size_t slow_windows = 0;
  for (int window = 0; window < 3000; ++window) {
    const bool is_slow = its.on(Place::host) > 7;
    slow_windows += is_slow && window >= 1000 ? 1 : 0;
    its.pass(1, is_slow ? kSlow : kCalm);
  }
  EXPECT_LT(slow_windows, 30);
  EXPECT_GE(its.on(Place::host), 7);
}

}  // namespace
}  // namespace offpath::active
