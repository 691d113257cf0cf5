/// Both ends of a measurement in one process, each on its own threads.

#include "agent/link.h"
#include "load/window.h"

#include "set_up.h"
#include "side.h"

namespace offpath::agent {
namespace {

using test::fails_with;

constexpr std::size_t kThreads = 2;

class LinkPair {
 public:
  explicit LinkPair(const char* name, const std::optional<Impairment>& impairment = {})
      : set_up_(test::set_up(name)),
        near_(options(set_up_.near, impairment)),
        far_(options(set_up_.far, {})) {
    far_.complete(near_.accept(far_.offer()));
  }

  [[nodiscard]] bool can_do(OpCode op) const {
    const Capabilities& can = near_.capabilities();
    return op == OpCode::send ? can.sends : op >= OpCode::cas ? can.atomics : can.one_sided;
  }

  [[nodiscard]] bool is_lossy() const { return near_.capabilities().lossy; }

  /// The target is told `served`, which a test may make differ from what is done.
  std::vector<Measurement> measure(const Point& point, const Point& served) {
    near_.prepare(point, {}, far_.start_serving(served, {}));
    near_.start_measuring();
    std::vector<Measurement> measurements = near_.finish_measuring();
    std::vector<std::uint64_t> issued;
    issued.reserve(measurements.size());
    for (const Measurement& each : measurements) issued.push_back(each.issued);
    far_.finish_serving(issued);
    return measurements;
  }

 private:
  LinkOptions options(EndpointOptions endpoint, const std::optional<Impairment>& impairment) const {
    endpoint.max_peers = 2;
    return {set_up_.transport, endpoint, kThreads, 1024, {}, impairment};
  }

  test::SetUp set_up_;
  Link near_;
  Link far_;
};

Point point_of(OpCode op, Mode mode) {
  const bool deep = mode != Mode::latency;
  return {.op = op,
          .mode = mode,
          .size = op >= OpCode::cas ? 8U : 100U,
          .reply_size = op == OpCode::send && mode != Mode::throughput ? 30U : 0U,
          .depth = deep ? 12U : 1U,
          .batch = deep ? 3U : 1U,
          .signal_every = mode == Mode::throughput || (op == OpCode::send) ? 6U : 1U,
          .range = 4096,
          .rate_per_s = 3000,
          .warmup = 2 * kMillisecond,
          .duration = 10 * kMillisecond,
          .patience = 60 * kSecond};
}

constexpr std::array kOps{OpCode::read, OpCode::write, OpCode::send, OpCode::cas, OpCode::faa};

TEST(Link, RunsEveryOpInEveryModeOnOneSetOfConnections) {
  for (const char* transport :
       {"shm", "tcp", "rdma:roce", "rdma-ud:infiniband", "doca-dma", "emu-rdma", "emu-dma"}) {
    LinkPair link(transport);
    std::uint64_t seed = 0;
    for (const OpCode op : kOps) {
      for (const Mode mode : {Mode::latency, Mode::throughput, Mode::load}) {
        if (!link.can_do(op)) continue;
        SCOPED_TRACE(text("{} op {} mode {}", transport, int(op), int(mode)));
        Point point = point_of(op, mode);
        point.seed = seed += 100;
        // Only unanswered sends can outrun the target's receives.
        point.lossy = link.is_lossy() && !point.answered();
        for (const Measurement& each : link.measure(point, point)) {
          EXPECT_GT(each.window, 0);
          EXPECT_LE(each.ops, each.issued);
          if (mode == Mode::load) {
            EXPECT_EQ(each.latencies.count() + each.unserved, 30);
          } else if (mode == Mode::latency) {
            EXPECT_EQ(each.latencies.count(), each.ops);
            EXPECT_NEAR(each.latencies.mean() * static_cast<double>(each.ops), each.window, 1);
          } else {
            EXPECT_GT(each.ops, 0);
          }
        }
      }
    }
  }
}

TEST(Link, AWindowOutlastsSeveralQueuesAndAllThreadsRunThroughIt) {
  Point point = point_of(OpCode::write, Mode::throughput);
  point.duration = kMillisecond;
  for (const Measurement& each :
       LinkPair("shm", Impairment{.ops_per_s = 4000}).measure(point, point)) {
    EXPECT_GE(each.ops, 4 * 2 * point.depth);
  }
  Team team(2, false);
  Team::Member first(team);
  Team::Member second(team);
  Measurement result;
  MeasuredWindow window(point.schedule(), 1, {}, first, result);
  const Nanos start = now();
  EXPECT_TRUE(window.advance(start + 10 * kSecond, 10) && !window.is_open());
  EXPECT_TRUE(second.may_measure());
  EXPECT_TRUE(window.advance(start + 11 * kSecond, 20) && window.is_open());
  EXPECT_TRUE(window.advance(start + 12 * kSecond, 50) && !window.is_open());
  EXPECT_TRUE(second.may_stop());
  EXPECT_FALSE(window.advance(start + 13 * kSecond, 90));
  EXPECT_EQ(result.ops, 30);
  EXPECT_EQ(result.window, kSecond);
}

TEST(Link, AHeldTeamMeasuresAndStopsOnlyWhenTold) {
  Team team(1, true);
  Team::Member member(team);
  EXPECT_FALSE(member.may_measure());
  team.await_warm();
  team.open();
  EXPECT_TRUE(member.may_measure());
  EXPECT_FALSE(member.may_stop());
  team.await_measured();
  team.release();
  EXPECT_TRUE(member.may_stop());
}

TEST(Link, FailsAPointWhoseBytesAreNotTheExpectedOnes) {
  for (const OpCode op : {OpCode::read, OpCode::write, OpCode::send, OpCode::cas}) {
    for (const Mode mode : {Mode::latency, Mode::throughput}) {
      const Point point = point_of(op, mode);
      Point other = point;
      other.seed += 1000;
      EXPECT_THAT([&] { LinkPair("shm").measure(point, other); }, fails_with("not arrive intact"));
    }
  }
}

TEST(Link, FailsAPointWhoseOpsCompleteWithoutTakingEffect) {
  for (const OpCode op : kOps) {
    Point point = point_of(op, Mode::throughput);
    point.patience = 200 * kMillisecond;
    EXPECT_THROW(LinkPair("shm", Impairment{.loss = 1}).measure(point, point), Error) << int(op);
  }
}

TEST(Link, DatagramsThatOutrunTheTargetAreLostAndFailOnlyAPointThatAllowsNoLoss) {
  Point point = point_of(OpCode::send, Mode::throughput);
  point.depth = 192;  // The window outlasts several queues, which is more than the receives.
  point.work = kMillisecond;
  point.patience = kSecond;
  const auto measure = [&] { LinkPair("rdma-ud:roce").measure(point, point); };
  EXPECT_THAT(measure, fails_with("messages arrived"));
  point.lossy = true;
  EXPECT_NO_THROW(measure());
}

TEST(Link, CountsUnansweredSendsOnALossyTransport) {
  Point point = point_of(OpCode::send, Mode::load);
  point.lossy = true;
  point.duration = 100 * kMillisecond;
  for (const Measurement& each : LinkPair("shm", Impairment{.loss = 0.2}).measure(point, point)) {
    EXPECT_GT(each.unanswered, 0);
    EXPECT_LT(each.unanswered, each.issued);
  }
}

}  // namespace
}  // namespace offpath::agent
