/// Whole cores in one thread, which take their turns in a seeded order.
#include <gmock/gmock.h>

#include "allocations.h"
#include "pool/tallying.h"
#include "scratch_directory.h"
#include "set_up.h"
#include "system/random.h"

namespace offpath::pool {
namespace {

using testing::HasSubstr;

/// For the channels' timeouts, so that a slow machine loses no replica.
Nanos channel_time = kSecond;

class Scene {
 public:
  static constexpr std::size_t kCores = 6;

  Scene(std::uint64_t seed, const std::string& set_up = "shm") : random(seed) {
    const test::SetUp ends = test::set_up(set_up);
    CoreOptions options{ends.transport, ends.far, "127.0.0.1", "a test's secret", 60 * kSecond};
    options.endpoint.max_peers = 2 * kCores;
    options.wiring.clock = []() noexcept { return channel_time; };
    for (auto& each : cores) {
      each = std::make_unique<Core>(options, workshop);
      addresses_.push_back(each->address());
    }
  }

  void start(const Frames& input, std::uint64_t packets, const std::string& name = "tallying") {
    cores[0]->gateway = std::make_unique<Gateway>(
        cores[0]->port(), workshop, Recipe{name},
        TrafficOptions{.input = {.frames = input},
                       .output = {Output::Kind::file, folder_ / "out.pcapng"},
                       .packets = packets,
                       .most_bursts = 16});
  }
  void place(const std::vector<std::vector<std::size_t>>& numbers) {
    Placement placement;
    for (const auto& stage : numbers) {
      placement.emplace_back();
      for (const std::size_t each : stage) placement.back().push_back(addresses_[each]);
    }
    gateway().place(placement);
  }

  Gateway& gateway() { return *cores[0]->gateway; }
  const Tally& tally() { return gateway().conveyor().tally(); }
  std::uint64_t lost() { return tally().dropped[static_cast<std::size_t>(Reason::lost)]; }

  template <class Condition>
  void run_until(Condition is_so) {
    for (const Nanos end = deadline_after(100 * kSecond); !is_so();) {
      const std::size_t turn = random.next() % kCores;
      if (cores[turn] && turn != frozen) cores[turn]->poll();
      if (now() > end) fail("it is stuck: {}", problems());
    }
  }
  void run_for(std::uint64_t packets) {
    const std::uint64_t end = tally().received + packets;
    run_until([&] { return tally().received >= end || gateway().has_ended(); });
  }
  Frames finish() {
    run_until([&] { return gateway().has_ended(); });
    tally();
    return frames_in_capture(folder_ / "out.pcapng");
  }

  Workshop workshop{{{"tallying", build_tallying}}};
  SeededRandom random;
  std::array<std::unique_ptr<Core>, kCores> cores;
  std::optional<std::size_t> frozen;

 private:
  std::string problems() {
    std::string all = gateway().failure();
    for (const Lane& lane : gateway().lanes()) {
      for (const auto& each : lane.delegates()) all += each->problem();
    }
    return all;
  }

  test::ScratchDirectory folder_;
  std::vector<Address> addresses_;
};

class Rescaling : public testing::TestWithParam<std::tuple<const char*, int>> {};

TEST_P(Rescaling, KeepsEveryFlowsStateAndTheOrder) {
  Scene scene(std::get<1>(GetParam()), std::get<0>(GetParam()));
  const Frames input = generate({.frame_bytes = std::get<1>(GetParam()) == 1 ? 1500U : 90U}, false);
  scene.start(input, 0);
  std::size_t settled_on_several = 0;
  for (int move = 0; move < 8; ++move) {
    std::vector<std::vector<std::size_t>> stages(3);
    for (std::size_t core = 1; core < Scene::kCores; ++core)
      stages[move == 0 ? core % 2 : scene.random.next() % 3].push_back(core);
    scene.place({stages[0], stages[1]});
    // The others are overtaken by the next.
    if (move % 2 == 0) scene.run_until([&] { return scene.gateway().is_settled(); });
    settled_on_several += scene.gateway().lanes()[0].active().size() > 1 ? 1 : 0;
    scene.run_for(500);
  }
  scene.gateway().conveyor().close();
  const Frames output = scene.finish();
  EXPECT_GT(settled_on_several, 0U);
  EXPECT_TRUE(output == tallied(input, scene.tally().received));
  EXPECT_EQ(scene.gateway().blueprint().figures()[0].second, output.size());
}

INSTANTIATE_TEST_SUITE_P(Pool, Rescaling,
                         testing::Values(std::tuple("shm", 1), std::tuple("shm", 2),
                                         std::tuple("shm", 3), std::tuple("tcp", 4),
                                         std::tuple("rdma:roce", 5)));

TEST(ManyFlows, MoveWithTheirStates) {
  Scene scene(8);
  const Frames input = generate({.frame_bytes = 60, .flows = 16'384, .skew = 0}, false);
  scene.start(input, 0);
  for (const std::vector<std::size_t>& replicas : {std::vector<std::size_t>{1}, {2, 3}, {}}) {
    scene.place({replicas, {}});
    scene.run_until([&] { return scene.gateway().is_settled(); });
    scene.run_for(15'000);
  }
  scene.gateway().conveyor().close();
  const Frames output = scene.finish();
  EXPECT_GT(scene.gateway().blueprint().store().size(), 4 * kChangesAtOnce);
  EXPECT_TRUE(output == tallied(input, scene.tally().received));
}

TEST(Spilling, AHeavyFlowUsesAllReplicasOfAStageWithoutStateAndStaysInOrder) {
  Scene scene(1);
  const Frames input = generate({.frame_bytes = 1500, .flows = 1}, false);
  scene.start(input, 4000);
  scene.place({{}, {1, 2, 3}});
  scene.run_for(3000);
  const Lane& lane = scene.gateway().lanes()[1];
  EXPECT_GT(lane.spilled(), 0U);
  for (const Delegate* each : lane.active()) EXPECT_GT(each->packets(), 0U);
  EXPECT_TRUE(scene.finish() == tallied(input, 4000));
}

class Losing : public testing::TestWithParam<bool> {};

TEST_P(Losing, AReplicaLosesOnlyWhatIsThereAndItsFlowsGoOnFromTheCheckpoint) {
  Scene scene(7);
  const Frames input = generate({.frame_bytes = 90, .flows = 50, .skew = 0}, false);
  scene.start(input, 0);
  scene.place({{1, 2}, {3}});
  scene.run_for(2000);
  // All that has come by now is in a checkpoint after a few of them.
  const std::uint64_t saved = scene.tally().received - 16 * Burst::kPackets;
  for (int i = 0; i < 3; ++i) {
    const Nanos end = now() + 2 * Gateway::kCheckpointEvery;
    scene.run_until([&] { return now() > end; });
    scene.run_for(2000);
  }
  EXPECT_EQ(scene.gateway().lanes()[0].fewest(), 2U);
  scene.frozen = 2;
  const Delegate& victim = *scene.gateway().lanes()[0].delegates()[1];
  scene.run_until([&] { return victim.room() == 0; });
  if (GetParam()) scene.cores[2].reset();
  scene.run_until([&] {
    channel_time += GetParam() ? 0 : 10 * kMillisecond;
    return !victim.is_open();
  });
  scene.run_for(3000);
  scene.gateway().conveyor().close();
  const Frames output = scene.finish();
  EXPECT_EQ(scene.gateway().lanes()[0].fewest(), 1U);
  EXPECT_GT(scene.lost(), 0U);
  EXPECT_LE(scene.lost(), kParts * Burst::kPackets);
  EXPECT_EQ(output.size() + scene.lost(), scene.tally().received);
  const Frames whole = tallied(input, scene.tally().received);
  std::uint64_t last = 0;
  for (const std::string& frame : output) {
    const Stamp stamp = stamp_on(frame);
    ASSERT_GT(stamp.number, std::exchange(last, stamp.number));
    ASSERT_LE(stamp.of_flow, stamp_on(whole[stamp.number - 1]).of_flow);
    ASSERT_TRUE(stamp.number <= 2 * saved || stamp.of_flow > saved / 200) << "it began anew";
  }
}

INSTANTIATE_TEST_SUITE_P(Pool, Losing, testing::Bool(),
                         [](const auto& its) { return its.param ? "Killed" : "Silent"; });

TEST(FullAccess, AllCoresEndWithTheSameValueAndSeeARemoval) {
  Scene scene(3);
  std::mutex building;
  std::vector<Table<int, std::uint64_t>> views;
  scene.workshop.catalogue["writing"] = [&](Pipeline& pipeline) {
    const auto table = pipeline.table<int, std::uint64_t>(Access::full);
    const std::scoped_lock lock(building);
    views.push_back(table);
    pipeline.transform("write", [table](const Packet& packet) {
      if (packet.number == 1) (void)table.set(2, 5);
      if (packet.number <= 3000) (void)table.set(1, packet.number);
      if (packet.number > 3000 && table.get(2) != nullptr) table.remove(2);
    });
  };
  scene.start(generate({.frame_bytes = 60}, false), 0, "writing");
  scene.place({{1, 2, 3}});
  scene.run_for(6000);
  ASSERT_EQ(views.size(), 4U);
  scene.run_until([&] {
    return std::ranges::all_of(views, [&](const auto& each) {
      return each.get(2) == nullptr && each.get(1) != nullptr && views[0].get(1) != nullptr &&
             *each.get(1) == *views[0].get(1) && *each.get(1) > 2000;
    });
  });
}

TEST(Failing, AStageThatThrowsOnAReplicaEndsTheRunWithItsWords) {
  Scene scene(4);
  scene.workshop.catalogue["throwing"] = [](Pipeline& pipeline) {
    pipeline.transform("throw", [](const Packet& packet) {
      if (packet.number == 500) throw std::runtime_error("out of luck");
    });
  };
  scene.start(generate({}, false), 0, "throwing");
  scene.place({{1}});
  EXPECT_LT(scene.finish().size(), 500U);
  EXPECT_THAT(scene.gateway().failure(), HasSubstr("out of luck"));
  const Tally& tally = scene.gateway().conveyor().tally();
  EXPECT_EQ(tally.sent[static_cast<std::size_t>(Reason::passed)] +
                tally.dropped[static_cast<std::size_t>(Reason::lost)],
            tally.received);
  scene.run_until([&] { return !scene.cores[1]->is_in_use(); });
}

TEST(Tenants, ACoreThatIsInUseRefusesASecondGateway) {
  Scene scene(5);
  const Frames input = generate({}, false);
  scene.start(input, 0);
  scene.place({{1}, {}});
  scene.run_for(100);
  auto& other = scene.cores[2]->gateway;
  other = std::make_unique<Gateway>(scene.cores[2]->port(), scene.workshop, Recipe{"tallying"},
                                    TrafficOptions{.input = {.frames = input}});
  other->place({{scene.cores[1]->address()}, {}});
  const Delegate& refused = *other->lanes()[0].delegates()[0];
  scene.run_until([&] { return !refused.problem().empty(); });
  EXPECT_THAT(refused.problem(), HasSubstr("in use"));
  EXPECT_EQ(scene.lost(), 0U);
}

TEST(HotPath, AllocatesNothingWithoutState) {
  Scene scene(6);
  scene.start(generate({.frame_bytes = 60}, false), 0, "");
  scene.place({{1, 2}});
  scene.run_for(5000);
  const std::size_t before = allocations();
  scene.run_for(5000);
  EXPECT_EQ(allocations(), before);
}

}  // namespace
}  // namespace offpath::pool
