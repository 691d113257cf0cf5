#include <gmock/gmock.h>

#include "pool/tallying.h"
#include "scratch_directory.h"

namespace offpath::pool {
namespace {

TEST(RunningCores, TakeCommandsWhileTheyCarryPackets) {
  const test::ScratchDirectory folder;
  const Workshop workshop{{{"tallying", build_tallying}}};
  const CoreOptions options{"tcp", {.max_peers = 8}, "127.0.0.1", "a test's secret", 60 * kSecond};
  std::vector<std::unique_ptr<RunningCore>> cores;
  std::vector<Address> at;
  for (int i = 0; i < 4; ++i) {
    cores.push_back(std::make_unique<RunningCore>(options, workshop, std::nullopt, false));
    cores.back()->with([&](Core& core) { at.push_back(core.address()); });
  }
  const Frames input = generate({.frame_bytes = 60}, false);
  const TrafficOptions traffic{.input = {.frames = input},
                               .output = {Output::Kind::file, folder / "out.pcap"},
                               .packets_per_s = 20'000};
  auto made = std::make_unique<Gateway>(cores[0]->port(), workshop, Recipe{"tallying"}, traffic);
  Gateway& gateway = *made;
  std::uint64_t received = 0;
  const auto await = [&](const std::function<bool()>& is_so) {
    bool has_come = false;
    for (const Nanos end = deadline_after(100 * kSecond); !has_come && now() < end;) {
      cores[0]->with([&](Core&) {
        received = gateway.conveyor().tally().received;
        has_come = is_so();
      });
    }
    ASSERT_TRUE(has_come);
  };
  for (const Placement& placement :
       {Placement{{at[1]}, {at[2]}}, Placement{{at[2], at[3]}, {at[1]}}}) {
    cores[0]->with([&](Core& core) {
      gateway.place(placement);
      if (made) core.gateway = std::move(made);
    });
    await([&] { return gateway.is_settled(); });
    await([&, end = received + 1000] { return received > end; });
  }
  cores[0]->with([&](Core&) { gateway.conveyor().close(); });
  await([&] { return gateway.has_ended(); });
  EXPECT_TRUE(frames_in_capture(folder / "out.pcap") == tallied(input, received));
}

void run_a_stage_that_never_returns() {
  const Workshop workshop{{{"stuck", [](Pipeline& pipeline) {
                              pipeline.transform("wait", [](const Packet&) { pause(); });
                            }}}};
  RunningCore running({.secret = "a test's secret"}, workshop, std::nullopt, false);
  running.with([&](Core& core) {
    core.gateway =
        std::make_unique<Gateway>(core.port(), workshop, Recipe{"stuck"},
                                  TrafficOptions{.input = {.frames = generate({}, false)}});
  });
  for (int i = 0; i < 1000; ++i) running.with([](Core&) {});
}

TEST(RunningCores, EndTheProcessIfAStageNeverReturns) {
  EXPECT_EXIT(run_a_stage_that_never_returns(), testing::ExitedWithCode(1), "does not return");
}

}  // namespace
}  // namespace offpath::pool
