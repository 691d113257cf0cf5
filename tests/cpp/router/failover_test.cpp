/// The router between threads, and on the emulated card.

#include <iostream>
#include <thread>

#include "load/arrivals.h"
#include "router/plans.h"
#include "router/quick_card.h"
#include "transport/model_clock.h"

namespace offpath::test {
namespace {

TEST(Swapping, PlansComeInAndCountersGoOutWhileAThreadRoutes) {
  Router router = router_for(plan_text(0));
  const std::array plans{parsed(plan_text(0)), parsed(plan_text(1))};
  const std::jthread routing([&](const std::stop_token& stop) {
    for (Nanos time = 0; !stop.stop_requested(); time += 100'000, sched_yield()) {
      const offpath_choice choice = router.route(0, time);
      for (const offpath_step& step : router.steps(choice)) ASSERT_STREQ(step.op, "send");
      router.report(choice, true, time + 5000);
    }
  });
  for (std::size_t round = 1; round <= 200; ++round) {
    router.swap_in(plans[0]);
    router.swap_in(plans.at(round % 2));
    const double wanted = round % 2 == 1 ? 1 : 0;
    ASSERT_TRUE(poll_until({}, [&] { return router.counters(0, kSoc).share == wanted; }));
  }
}

constexpr Nanos kHarmAt = 5 * kMillisecond;
constexpr Nanos kHealAt = 40 * kMillisecond;
constexpr Nanos kEnd = 70 * kMillisecond;
constexpr double kLoad = 200e3;
constexpr std::size_t kReceives = 1024;

/// Answers each message after `work`, on a thread of its own.
class SocServer {
 public:
  SocServer(const emu::Card& card, Side& client, const std::atomic<Nanos>& work)
      : side_(side_on(card, "soc")),
        peer(connect(client, side_).first),
        inbox_(side_.receive(kReceives, 8)),
        thread_([&](const std::stop_token& stop) { serve(stop, work); }) {}

 private:
  void serve(const std::stop_token& stop, const std::atomic<Nanos>& work) {
    ModelClock& clock = *PollerClock(*side_.endpoint).model();
    for (Completion each; !stop.stop_requested();) {
      if (side_.endpoint->poll({&each, 1}) == 0) {
        clock.pause();
      } else if (each.event == Event::receive) {
        clock.charge(work);
        side_.post({.peer = each.peer, .local = inbox_.segment(0, 0), .immediate = each.immediate});
        const Receive again{inbox_.segment(each.tag, 8), each.tag};
        side_.endpoint->post_receives({&again, 1});
      }
    }
  }

  Side side_;

 public:
  const PeerId peer;

 private:
  Region inbox_;
  std::jthread thread_;
};

/// An open loop of Gets, by SEND to the SoC or by READ from the host.
class Failover : public testing::Test {
 protected:
  /// The SoC's share in each millisecond of card time.
  std::vector<double> run(const std::function<void()>& harm, const std::function<void()>& heal) {
    std::vector<double> to_soc(kEnd / kMillisecond);
    std::vector<double> all = to_soc;
    Arrivals arrivals(kLoad, kEnd, 1);
    const Nanos start = clock.now();
    for (int events = 0; arrivals.left() > 0;) {
      if (events < 2 && arrivals.due() >= (events == 0 ? kHarmAt : kHealAt)) {
        clock.rest();
        (events++ == 0 ? harm : heal)();
      }
      for (; arrivals.left() > 0 && start + arrivals.due() <= clock.now(); arrivals.advance()) {
        const std::size_t bin =
            std::min<std::size_t>(arrivals.due() / kMillisecond, all.size() - 1);
        ++all[bin];
        to_soc[bin] += issue() == kSoc ? 1 : 0;
      }
      clock.set_alarm(start + arrivals.due());
      reap();
    }
    clock.rest();
    std::ranges::transform(to_soc, all, to_soc.begin(), std::divides());
    return to_soc;
  }

  /// From when on, to the end of the phase, the share stays in bounds. Any swing back makes it
  /// late.
  static void expect_shifts(const std::vector<double>& shares, double most_while_harmed) {
    const auto settled = [&](Nanos from, Nanos to, double low, double high) {
      std::size_t bin = to / kMillisecond;
      const std::size_t first = from / kMillisecond;
      while (bin > first && shares[bin - 1] >= low && shares[bin - 1] <= high) --bin;
      return bin - first;
    };
    const std::size_t away = settled(kHarmAt, kHealAt, 0, most_while_harmed);
    const std::size_t back = settled(kHealAt, kEnd, 0.48, 0.52);
    std::cout << "away within " << away << " ms, back within " << back << " ms\n";
    EXPECT_EQ(settled(0, kHarmAt, 0.48, 0.52), 0);
    EXPECT_LE(away, 20) << testing::PrintToString(shares);
    EXPECT_LE(back, 20) << testing::PrintToString(shares);
  }

  int issue() {
    const offpath_choice choice = router.route(0, clock.now());
    asked[++last_number] = choice;
    Op op{.peer = soc_peer, .tag = last_number, .local = inbox.segment(0, 0)};
    op.immediate = last_number;
    if (choice.alternative != kSoc) {
      op = {OpCode::read,         false,          false,     host_peer, last_number,
            value.segment(0, 64), remote.address, remote.key};
    }
    if (client.endpoint->post({&op, 1}) == 0) finish(last_number, false);
    return choice.alternative;
  }

  void finish(std::uint64_t number, bool served) {
    if (const auto entry = asked.extract(number))
      router.report(entry.mapped(), served, clock.now());
  }

  void reap() {
    std::array<Completion, 32> some;
    const std::size_t count = client.endpoint->poll(some);
    if (count == 0) clock.pause();
    for (const Completion& each : std::span(some).first(count)) {
      if (each.event == Event::receive) {
        finish(each.immediate, each.status == Status::ok);
        const Receive again{inbox.segment(each.tag, 8), each.tag};
        client.endpoint->post_receives({&again, 1});
      } else if (each.event == Event::op && (each.peer == host_peer || each.status != Status::ok)) {
        finish(each.tag, each.status == Status::ok);
      }
    }
  }

  emu::Card card{quick_card()};
  Side client = side_on(card, "client");
  Side host = side_on(card, "host");
  ModelClock& clock = *PollerClock(*client.endpoint).model();
  PeerId host_peer = connect(client, host).first;
  RemoteRegion remote =
      client.endpoint->import_region(host_peer, host.region(64, kAllAccess).descriptor);
  Region value = client.region(64);
  Region inbox = client.receive(kReceives, 8);
  std::atomic<Nanos> work{0};
  std::optional<SocServer> soc{std::in_place, card, client, work};
  PeerId soc_peer = soc->peer;
  Router router = router_for(plan_text(0.5, kLoad));
  std::map<std::uint64_t, offpath_choice> asked;
  std::uint32_t last_number = 0;
};

TEST_F(Failover, FromASlowedSocAndBack) {
  // It can then serve a tenth of the load.
  expect_shifts(run([&] { work = 50 * kMicrosecond; }, [&] { work = 0; }), 0.12);
}

TEST_F(Failover, FromAKilledSocAndBack) {
  const auto restart = [&] { soc_peer = soc.emplace(card, client, work).peer; };
  expect_shifts(run([&] { soc.reset(); }, restart), 0.01);
}

}  // namespace
}  // namespace offpath::test
