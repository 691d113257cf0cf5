/// The policies, on a virtual clock.

#include "experiments/scheduling.h"

#include <gmock/gmock.h>

#include "actor/balancer.h"

namespace offpath::test {
namespace {

using actor::Discipline;

constexpr actor::ServiceTimes kRarelyLong{5 * kMicrosecond, 500 * kMicrosecond, 0.005, 0.25};

double p99_of(const Histogram& histogram) {
  std::uint64_t seen = 0;
  for (const auto [middle, count] : histogram.buckets()) {
    if ((seen += count) * 100 >= histogram.count() * 99) return static_cast<double>(middle);
  }
  return 0;
}

actor::SchedulingResult scheduled(Discipline discipline, std::size_t cores, double load,
                                  const actor::ServiceTimes& times, Nanos duration) {
  return actor::schedule_virtually({{discipline}, cores, times, load, 50 * kMillisecond, duration});
}

TEST(Scheduler, FcfsOnOneCoreWaitsAsQueueingTheorySays) {
  const auto result = scheduled(Discipline::fcfs, 1, 0.5, {100 * kMicrosecond}, 10 * kSecond);
  // M/M/1: the time in the system is exponential, with a mean of service / (1 - load).
  EXPECT_NEAR(result.all.latencies.mean(), 200e3, 12e3);
  EXPECT_NEAR(p99_of(result.all.latencies), 921e3, 90e3);
}

TEST(Scheduler, TheHybridShieldsShortActorsAndMovesCoresToDrr) {
  const auto under = [](Discipline it) {
    return scheduled(it, 4, 0.9, kRarelyLong, 200 * kMillisecond);
  };
  const auto hybrid = under(Discipline::hybrid);
  EXPECT_LT(p99_of(hybrid.short_actors), 0.5 * p99_of(under(Discipline::fcfs).short_actors));
  EXPECT_LT(p99_of(hybrid.short_actors), p99_of(under(Discipline::drr).short_actors));
  EXPECT_THAT(hybrid.drr_actors, testing::AllOf(testing::Ge(6), testing::Le(8)));
  EXPECT_EQ(hybrid.drr_cores, 2);
  EXPECT_GT(hybrid.all.ops, 0.97 * hybrid.all.latencies.count());
}

TEST(Scheduler, TheHybridLeavesActorsThatAreAlikeWithFcfs) {
  const auto result =
      scheduled(Discipline::hybrid, 2, 0.9, {32 * kMicrosecond}, 500 * kMillisecond);
  EXPECT_EQ(result.drr_actors + result.drr_cores, 0);
}

TEST(Scheduler, DrrGivesEachActorTheSameTime) {
  actor::Scheduler scheduler(1, {Discipline::drr, std::chrono::microseconds(10)});
  std::array<actor::Task, 3> tasks;
  const std::array<Nanos, 3> costs{3000, 40'000, 700'000};
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    tasks[i].uses_drr = true;
    tasks[i].estimate = costs[i];
    scheduler.enqueue(tasks[i], 0, 0);
  }
  for (Nanos time = 0; time < 100 * kMillisecond;) {
    actor::Task& task = *scheduler.next(0, time);
    do {
      scheduler.account(0, task, task.estimate, 0);
      time += task.estimate;
    } while (scheduler.may_go_on(0, task, 0, time));
    scheduler.enqueue(task, 0, 0);
  }
  for (const actor::Task& task : tasks) EXPECT_NEAR(task.service.read().sum, 33.3e6, 1e6);
}

TEST(Scheduler, ACoreStealsOnlyWhatHasWaited) {
  actor::Scheduler scheduler(2, {});
  actor::Task task;
  scheduler.enqueue(task, 1000, 0);
  EXPECT_EQ(scheduler.next(1, 1001), nullptr);
  EXPECT_EQ(scheduler.next(1, 1000 + actor::Scheduler::kStealAfter), &task);
}

TEST(Governor, UpgradesAnActorThatHasSteadiedAndGivesItsCoreBack) {
  actor::Scheduler scheduler(2, {});
  actor::Governor governor(scheduler, {});
  std::array<actor::Task, 2> tasks;
  for (actor::Task& task : tasks) governor.add(task);
  Nanos time = 0;
  const auto run = [&](int periods, Nanos slowest, Nanos sojourn) {
    for (int period = 0; period < periods; ++period) {
      for (int i = 0; i < 100; ++i)
        scheduler.account(0, tasks[i % 2], i == 1 ? slowest : 2000, sojourn);
      governor.review(time += kMillisecond, 0);
    }
  };
  run(10, 400'000, 10'000);
  EXPECT_FALSE(tasks[1].uses_drr) << "the tail is short";
  run(200, 400'000, 200'000);
  EXPECT_TRUE(tasks[1].uses_drr && !tasks[0].uses_drr);
  EXPECT_EQ(scheduler.drr_cores, 1);
  run(200, 2000, 200'000);
  EXPECT_FALSE(tasks[1].uses_drr);
  EXPECT_EQ(scheduler.drr_cores, 0);
}

class BalancerTest : public testing::Test {
 protected:
  /// The first choice within that time. Each actor's handler takes 10 us.
  std::optional<std::size_t> within(Nanos duration, const std::array<double, 3>& loads) {
    for (const Nanos end = time_ + duration; (time_ += kMillisecond) < end;) {
      double total = 0;
      for (std::size_t i = 0; i < loads.size(); ++i) total += actors_[i].is_on_soc ? loads[i] : 0;
      for (std::size_t i = 0; i < loads.size(); ++i) {
        const actor::Activity activity{loads[i] / 1e4, 1e4,
                                       total > 1.8 || loads[i] > 0.9 ? 1e6 : 0};
        (actors_[i].is_on_soc ? actors_[i].on_soc : actors_[i].on_host) = activity;
      }
      if (const auto chosen = balancer_.choose(time_, total / 2, actors_)) {
        actors_[*chosen].is_on_soc = !actors_[*chosen].is_on_soc;
        balancer_.wait(time_);
        return chosen;
      }
    }
    return std::nullopt;
  }

  actor::Balancer balancer_{2, {}};
  std::array<actor::Balancer::Candidate, 3> actors_{{{true, true}, {true, true}, {true, true}}};
  Nanos time_ = 0;
};

TEST_F(BalancerTest, PushesTheHeaviestAndPullsItOnlyWhenItFits) {
  EXPECT_EQ(within(15 * kMillisecond, {0.6, 0.8, 0.6}), std::nullopt) << "a burst";
  EXPECT_EQ(within(kSecond, {0.1, 0.1, 0.1}), std::nullopt);
  EXPECT_EQ(within(30 * kMillisecond, {0.6, 0.8, 0.6}), 1);
  EXPECT_EQ(within(kSecond, {0.4, 0.5, 0.4}), std::nullopt);
  EXPECT_EQ(within(kSecond, {0.2, 0.3, 0.2}), 1);
}

TEST_F(BalancerTest, PushesAnActorThatFillsOneCoreOfMany) {
  EXPECT_EQ(within(30 * kMillisecond, {0, 0, 1}), 2);
  EXPECT_EQ(within(kSecond, {0, 0, 1}), std::nullopt);
}

TEST_F(BalancerTest, PushesOnlyToAHostThatHasRoom) {
  balancer_.note_host_room(0.3);
  EXPECT_EQ(within(kSecond, {0.6, 0.8, 0.6}), std::nullopt);
  balancer_.note_host_room(0.5);
  EXPECT_EQ(within(30 * kMillisecond, {0.6, 0.8, 0.6}), 1);
}

TEST_F(BalancerTest, LeavesAnActorThatMayNotMove) {
  actors_[1].may_move = false;
  EXPECT_EQ(within(kSecond, {0, 1, 0}), std::nullopt);
}

}  // namespace
}  // namespace offpath::test
