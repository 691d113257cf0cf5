/// The router on a made-up clock, before alternatives that are plain queues.

#include <gtest/gtest.h>

#include <map>

#include "allocations.h"
#include "router/plans.h"
#include "system/clock.h"
#include "system/random.h"

namespace offpath::test {
namespace {

struct Server {
  Nanos delay;
  Nanos per_request = 100;
  enum { answers, fails, hangs } state = answers;
  Nanos free_at = 0;
  double failing = 0;
};

struct World {
  explicit World(const std::string& plan, const offpath_router_options& options = {})
      : router(router_for(plan, options)) {}

  /// Offers this rate for a millisecond, with at most `window` in flight. Returns the SoC's share.
  double step(double per_s, std::size_t window = 4096) {
    counts = {};
    const Nanos end = time + kMillisecond;
    for (; time < end; time += static_cast<Nanos>(2e9 * random.fraction() / per_s)) {
      for (; reaps && !due.empty() && due.begin()->first <= time; due.erase(due.begin())) {
        const auto& [at, choice] = *due.begin();
        const Server& server = servers.at(choice.alternative);
        const bool is_unlucky = server.failing > 0 && random.fraction() < server.failing;
        router.report(choice, server.state != Server::fails && !is_unlucky, at);
      }
      if (due.size() >= window) continue;
      const offpath_choice choice = router.route(0, time, open);
      ++counts.at(choice.alternative);
      Server& server = servers.at(choice.alternative);
      if (server.state == Server::hangs) continue;
      server.free_at = std::max(server.free_at, time) + server.per_request;
      due.emplace(server.free_at + server.delay, choice);
    }
    return counts[kSoc] / std::max(counts[kSoc] + counts[kHost] + counts[kSpare], 1.0);
  }

  /// The least and the most of the SoC's shares, after `settling` milliseconds and for 40 more.
  std::pair<double, double> range(double per_s, int settling = 20, std::size_t window = 4096) {
    for (int i = 0; i < settling; ++i) step(per_s, window);
    std::pair<double, double> found{1, 0};
    for (int i = 0; i < 40; ++i) {
      const double share = step(per_s, window);
      found = {std::min(found.first, share), std::max(found.second, share)};
    }
    return found;
  }

  Router router;
  std::array<Server, 3> servers{{{5000}, {6000}, {9000}}};
  std::array<double, 3> counts{};
  std::multimap<Nanos, offpath_choice> due;
  SeededRandom random{1};
  Nanos time = 0;
  std::uint64_t open = OFFPATH_ALL_OPEN;
  bool reaps = true;
};

void expect_within(std::pair<double, double> shares, double low, double high) {
  EXPECT_GE(shares.first, low);
  EXPECT_LE(shares.second, high);
}

TEST(Router, EveryStretchOfRequestsKeepsToTheShares) {
  SeededRandom random(1);
  for (int round = 0; round < 50; ++round) {
    const double share = random.fraction();
    Router router = router_for(plan_text(share));
    double to_soc = 0;
    for (int i = 1; i <= 2000; ++i) {
      to_soc += router.route(0, i * 1000LL).alternative == kSoc ? 1 : 0;
      ASSERT_NEAR(to_soc, share * i, 6);
    }
    EXPECT_EQ(router.counters(0, kSoc).routed, to_soc);
  }
}

TEST(Router, OnlyAnOpenAlternativeIsChosen) {
  Router router = router_for(plan_text(0.5));
  for (std::uint64_t open = 1; open < 8; ++open) {
    for (int i = 0; i < 100; ++i) ASSERT_NE(open >> router.route(0, 0, open).alternative & 1U, 0);
  }
  EXPECT_EQ(router.route(0, 0, 0b110).alternative, kHost);
  EXPECT_EQ(router.route(0, 0, 0b1000).alternative, OFFPATH_NONE);
  const offpath_choice none = router.route(1, 0);
  router.report(none, true, 1);
  EXPECT_EQ(router.steps(none).count, 0);
  EXPECT_EQ(router.steps(router.route(0, 0, 1)).first->batch, 4);
}

TEST(Router, TheQuickestServesWhileItHasRoomAndSharesReturnLate) {
  World world(plan_text(0.4, 1e6, 3e5));
  expect_within(world.range(2e5), 1, 1);
  expect_within(world.range(5e5), 0.5, 0.75);
  expect_within(world.range(1e6), 0.39, 0.41);
  // Rising to this load gave the SoC more.
  expect_within(world.range(8.4e5), 0.39, 0.41);
  expect_within(world.range(2e5), 1, 1);
}

TEST(Router, AClassWithLessThanItsPartFollowsTheLoadOfAll) {
  const auto request = [](const char* name) {
    return text(R"({{"name": "{}", "planned_per_s": 1e6, "spill_from_per_s": 3e5, "alternatives": [
      {{"name": "soc", "share": 0.4, "latency_ns": 5000}},
      {{"name": "host", "share": 0.6, "latency_ns": 6000}}]}})",
                name);
  };
  const Plan plan = parsed(text(R"({{"format": 1, "source": "emulated", "device": "model",
    "requests": [{}, {}]}})",
                                request("rare"), request("usual")));
  for (const auto& [gap, share] : {std::pair{500, 0.4}, {5000, 1.0}}) {
    Router router(plan, {{"rare", {"soc", "host"}}, {"usual", {"soc", "host"}}});
    for (Nanos i = 0; i < 20'000; ++i) router.route(i % 10 == 0 ? 0 : 1, i * gap);
    EXPECT_NEAR(router.counters(0, kSoc).share, share, 0.01);
  }
}

TEST(Router, ATrafficShareScalesTheLoad) {
  World world(plan_text(0.4, 1e6, 3e5), {0.2, 0, 0});
  expect_within(world.range(2e5), 0.38, 0.42);
}

TEST(Router, AClosedLoopGrowsIntoThePlanAndALongQueueDoesNotMoveIt) {
  World world(plan_text(0.4, 1e6, 3e5));
  world.servers[kSoc].per_request = 2500;
  world.servers[kHost].per_request = 1600;
  world.range(1e5);
  expect_within(world.range(3e6, 20, 128), 0.39, 0.41);
}

TEST(Router, ASlowedAlternativeKeepsWhatItCanServeAndGetsItsShareBack) {
  for (const Nanos per_request : {4000, 10'000, 50'000}) {
    World world(plan_text(0.5, 1e6));
    expect_within(world.range(1e6, 1), 0.49, 0.51);
    world.servers[kSoc].per_request = per_request;
    const double most = 1e3 / static_cast<double>(per_request);
    expect_within(world.range(1e6), most > 0.05 ? most / 4 : 0, 1.1 * most + 0.03);
    world.servers[kSoc].per_request = 100;
    expect_within(world.range(1e6), 0.49, 0.51);
  }
}

TEST(Router, AFailedOrSilentAlternativeIsLeftProbedAndTakenBack) {
  for (const auto state : {Server::fails, Server::hangs}) {
    World world(plan_text(1, 1e6));
    world.step(1e6);
    world.servers[kSoc].state = state;
    expect_within(world.range(1e6, 6), 0, 0.003);
    EXPECT_EQ(world.counts[kSpare], 0);
    const offpath_counters counted = world.router.counters(0, kSoc);
    EXPECT_EQ(counted.health, OFFPATH_LEFT);
    EXPECT_NEAR(counted.probes, 11, 2);
    world.servers[kSoc].state = Server::answers;
    expect_within(world.range(1e6), 1, 1);
    EXPECT_EQ(world.router.counters(0, kSoc).times_left, 1);
  }
}

TEST(Router, WhenAllAreSlowAlikeNothingMoves) {
  World world(plan_text(0.5, 1e6));
  for (Server& server : world.servers) server.delay *= 10;
  expect_within(world.range(5e5), 0.48, 0.52);
  // Nor for a standby that could not take the requests.
  world.servers[kSpare].delay = 9000;
  world.open = 0b011;
  expect_within(world.range(5e5), 0.48, 0.52);
}

TEST(Router, OneThatWasAlwaysSlowerThanPlannedReturnsAfterAnOutage) {
  World world(plan_text(0.5, 1e7));
  world.servers[kSoc].delay = 12'000;
  expect_within(world.range(1e6, 0), 0.48, 0.52);
  world.servers[kSoc].state = Server::fails;
  world.step(1e6);
  world.servers[kSoc].state = Server::answers;
  expect_within(world.range(1e6), 0.48, 0.52);
}

TEST(Router, ProbesStayFewWhenRequestsAreRare) {
  Router router = router_for(plan_text(1));
  for (Nanos i = 0; i < 1000; ++i) {
    const offpath_choice choice = router.route(0, i * kSecond);
    router.report(choice, true, i * kSecond + (i == 100 ? 500'000 : 5000));
  }
  EXPECT_GT(router.counters(0, kSoc).routed, 990);
}

TEST(Router, ServingThePlannedRateDoesNotExcuseAnyDelay) {
  World world(plan_text(0.5, 1e6));
  world.servers[kSoc].delay = kMillisecond;
  expect_within(world.range(1e6), 0, 0.01);
}

TEST(Router, NeitherAFewFailuresNorAStalledCallerMoveTheShares) {
  World world(plan_text(0.5, 1e6));
  world.servers[kSoc].failing = 0.05;
  expect_within(world.range(1e6, 0), 0.48, 0.52);
  world.reaps = false;
  expect_within(world.range(1e6, 0, SIZE_MAX), 0.48, 0.52);
  world.reaps = true;
  expect_within(world.range(1e6, 0), 0.48, 0.52);
}

TEST(Router, ABadPlanLeavesTheOldOneAndAGoodOneKeepsTheHealth) {
  World world(plan_text(0.5));
  world.servers[kHost].state = Server::fails;
  world.step(1e6);
  const Plan empty = parsed(R"({"format": 1, "source": "", "device": "", "requests": []})");
  EXPECT_THROW(world.router.swap_in(empty), PlanError);
  world.router.swap_in(parsed(plan_text(0.2)));
  expect_within(world.range(1e6, 0), 0.99, 1);
  world.servers[kHost].state = Server::answers;
  expect_within(world.range(1e6), 0.19, 0.21);
}

TEST(Router, RoutingAllocatesNothingEvenAsAPlanComesIn) {
  Router router = router_for(plan_text(0.5, 1e6, 1e5));
  router.swap_in(parsed(plan_text(0.2)));
  const std::size_t before = allocations();
  for (Nanos time = 0; time < 50 * kMillisecond; time += 1000) {
    const offpath_choice choice = router.route(0, time, 1 + time / 1000 % 7);
    router.report(choice, choice.alternative != kHost, time + 5000);
  }
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(router.counters(0, kHost).health, OFFPATH_LEFT);
}

}  // namespace
}  // namespace offpath::test
