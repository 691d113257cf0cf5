/// The runtime with its threads.

#include <gmock/gmock.h>

#include <mutex>
#include <thread>

#include "offpath/actor.h"
#include "offpath/plan_actors.hpp"

namespace offpath::test {
namespace {

using actor::Context;
using actor::Place;
using actor::Report;
using actor::Runtime;
using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr auto kLong = 60s;

class Reports {
 public:
  std::function<void(const Report&)> sink() {
    return [this](const Report& report) {
      const std::scoped_lock lock(mutex_);
      moves += report.kind == Report::Kind::moved ? 1 : 0;
      if (report.kind == Report::Kind::stopped) stops_ += report.text + '\n';
    };
  }
  std::string stops() {
    const std::scoped_lock lock(mutex_);
    return stops_;
  }

  std::atomic<int> moves{0};

 private:
  std::mutex mutex_;
  std::string stops_;
};

/// Each passes numbers on to the next, and the last to the program.
struct Stage {
  struct State {
    std::uint64_t next = 0;
  };
  static void on_message(Context& context, State& own, const actor::Message& message) {
    if (message.as<std::uint64_t>() != own.next++) throw Error("out of turn");
    context.send({1, static_cast<std::uint16_t>((context.self().number + 1) % 5)}, 0,
                 message.bytes);
  }
};

TEST(Threads, KeepTheOrderWhileActorsMoveBetweenBusyNodes) {
  Reports reports;
  actor::RuntimeOptions options{.threads = 2,
                                .secret = "a test's secret",
                                .patience = kLong,
                                .partner = actor::Address{},
                                .on_report = reports.sink()};
  Runtime host(options);
  options.place = Place::soc;
  options.partner = actor::Address{.port = host.partner_port()};
  Runtime soc(options);
  for (Runtime* node : {&host, &soc}) {
    for (std::uint16_t i = 1; i <= 4; ++i)
      node->spawn<Stage>(i, {.time_limit = kLong, .blocks = i == 3});
    node->start();
  }
  std::uint64_t sent = 0;
  for (std::uint64_t heard = 0; reports.moves < 60; ++heard) {
    for (; sent < heard + 50; ++sent) ASSERT_TRUE(host.send({1, 1}, 0, actor::as_bytes(sent)));
    const auto answer = host.receive(kLong);
    ASSERT_EQ(answer ? answer->as<std::uint64_t>() : std::nullopt, heard) << reports.stops();
    const std::uint16_t number = 1U << heard / 10 % 3;
    if (heard % 10 == 0)
      host.move(number, host.status()[number - 1].place == Place::soc ? Place::host : Place::soc);
  }
}

struct Runaway {
  void on_message(Context& context, const actor::Message& message) const {
    while (message.type == 1 && !*is_released) {
    }
    while (message.type == 2 && !*is_released) std::this_thread::sleep_for(1ms);
    while (message.type == 3) context.free(context.allocate(1));
    context.send(message.from, message.type);
  }
  std::shared_ptr<std::atomic<bool>> is_released;
};

TEST(Threads, AnActorThatOverrunsIsStoppedAndAnotherThreadTakesItsCore) {
  Reports reports;
  const auto is_released = std::make_shared<std::atomic<bool>>(false);
  {
    Runtime runtime({.on_report = reports.sink()});
    for (std::uint16_t i = 1; i <= 4; ++i)
      runtime.spawn<Runaway>(i, {.time_limit = i < 4 ? 10ms : kLong}, is_released);
    runtime.start();
    for (std::uint16_t i = 1; i <= 4; ++i) runtime.send({1, i}, i);
    const auto answer = runtime.receive(kLong);
    EXPECT_EQ(answer ? answer->type : 0, 4);
    *is_released = true;
    EXPECT_FALSE(runtime.receive(50ms)) << "a stopped actor was heard from";
    EXPECT_FALSE(runtime.send({1, 1}, 0));
  }
  // On a busy machine, one that spins may be taken for one that waits.
  EXPECT_THAT(reports.stops(),
              testing::AllOf(HasSubstr("1.1 was stopped: a handler"),
                             HasSubstr("1.3 was stopped: a handler"),
                             HasSubstr("1.2 was stopped: a handler waited for over 200 ms")));
  // The abandoned threads end, and the last frees the node.
  while (is_released.use_count() > 1) std::this_thread::sleep_for(1ms);
}

TEST(Threads, AHandlerIsStoppedBeforeOtherNodesGiveItsNodeUp) {
  Reports reports;
  const auto is_released = std::make_shared<std::atomic<bool>>(false);
  {
    Runtime runtime({.secret = "a test's secret",
                     .patience = 200ms,
                     .listen = Address{},
                     .on_report = reports.sink()});
    for (std::uint16_t i = 1; i <= 2; ++i)
      runtime.spawn<Runaway>(i, {.time_limit = kLong}, is_released);
    runtime.start();
    runtime.send({1, 1}, 2);
    runtime.send({1, 2}, 4);
    EXPECT_TRUE(runtime.receive(kLong));
    *is_released = true;
  }
  EXPECT_THAT(reports.stops(), HasSubstr("1.1 was stopped: a handler took half of the `patience`"));
  while (is_released.use_count() > 1) std::this_thread::sleep_for(1ms);
}

TEST(Plans, GiveTheFirstPlaceTheChannelAndTheThresholds) {
  const Plan plan =
      Plan::parse(R"({"format": 1, "source": "measured", "device": "bluefield-2", "smartnic": true,
    "requests": [
      {"name": "heavy", "alternatives": [{"name": "soc", "share": 0.3}, {"name": "host", "share": 0.7}]},
      {"name": "light", "alternatives": [{"name": "host", "share": 0}, {"name": "soc", "share": 1}]},
      {"name": "channel", "alternatives": [
        {"name": "sends", "share": 0.1, "latency_ns": 1, "p99_ns": 2,
         "steps": [{"path": "soc-host", "op": "send", "transport": "rdma"}]},
        {"name": "rings", "share": 0.9, "latency_ns": 3000, "p99_ns": 7000,
         "steps": [{"path": "soc-host", "op": "write", "transport": "doca-dma"}]}]}]})");
  const auto first = [&](const char* name, Place own) {
    return planned(plan, actor::ActorOptions{.name = name, .first = own}).first;
  };
  EXPECT_EQ(first("heavy", Place::soc), Place::host);
  EXPECT_EQ(first("light", Place::host), Place::soc);
  EXPECT_EQ(first("unplanned", Place::soc), Place::soc);
  const actor::RuntimeOptions options = planned(plan, actor::RuntimeOptions{});
  EXPECT_EQ(options.partner_transport, "doca-dma");
  EXPECT_EQ(options.scheduler.mean_threshold, 3us);
  EXPECT_EQ(options.scheduler.tail_threshold, 7us);
}

}  // namespace
}  // namespace offpath::test
