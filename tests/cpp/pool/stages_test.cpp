#include <gmock/gmock.h>

#include "pipelines.h"
#include "pool/tallying.h"
#include "system/random.h"

namespace offpath::pool {
namespace {

using namespace std::chrono_literals;

struct OnOneCore {
  Blueprint blueprint;
  Burst burst{};

  explicit OnOneCore(const std::function<void(Pipeline&)>& build,
                     std::map<std::string, std::string> settings = {})
      : blueprint({{{"its", build}}}, {"its", std::move(settings)}) {}

  const Packet& take(const std::string& frame, Nanos time = 0) {
    burst.clear();
    Packet& packet = burst.add(bytes_of(frame));
    packet.time_ns = time;
    packet.parse();
    for (std::size_t i = 0; i < blueprint.stages().size(); ++i)
      blueprint.run(i, burst, burst.onward());
    return packet;
  }
  [[nodiscard]] std::string reason_of(const Packet& packet) const {
    return blueprint.reasons().at(static_cast<std::size_t>(Backstage::shape_of(packet).reason));
  }
};

TEST(Stages, AWindowCountsItsLastSlides) {
  OnOneCore core([](Pipeline& pipeline) {
    pipeline.extract_flows("port", 30ms, 10ms, [](const Packet& packet) {
      return Flow{.destination_port = packet.flow.destination_port};
    });
  });
  SeededRandom random(1);
  std::map<std::uint16_t, std::vector<Nanos>> slides;
  Nanos time = 0;
  for (const std::string& frame : generate({.frame_bytes = 100}, false)) {
    time += static_cast<Nanos>(random.next() % (random.next() % 20 == 0 ? 90 : 3)) * kMillisecond;
    const Packet& packet = core.take(frame, time);
    auto& own = slides[packet.flow.destination_port];
    own.push_back(time / (10 * kMillisecond));
    const auto inside = own.end() - std::ranges::upper_bound(own, own.back() - 3);
    ASSERT_EQ(packet.window_packets, inside);
    ASSERT_EQ(packet.window_bytes, 100 * inside);
  }
}

TEST(Stages, AFullTableTurnsNewFlowsAwayUntilOldOnesAreIdle) {
  OnOneCore core([](Pipeline& pipeline) {
    pipeline.limit_state(1, 5s);
    pipeline.filter_flows<int>("once", pipeline.reason("again"),
                               [](const Packet&, int& seen) { return seen++ == 0; });
  });
  const std::string first = generate({.flows = 1}, false)[0];
  std::string second = first;
  ++second[35];
  EXPECT_EQ(core.reason_of(core.take(first, kSecond)), "passed");
  EXPECT_EQ(core.reason_of(core.take(first, 2 * kSecond)), "again");
  EXPECT_EQ(core.reason_of(core.take(second, 3 * kSecond)), "table_full");
  EXPECT_EQ(core.reason_of(core.take(second, 8 * kSecond)), "passed");
}

TEST(Stages, MistakesInAPipelineAreNamed) {
  const auto expect = [](const char* words, const std::function<void(Pipeline&)>& build) {
    EXPECT_THAT(
        [&] {
          const OnOneCore core(build, {{"size", "1"}});
        },
        testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  };
  expect("has no setting \"size\"", build_tallying);
  expect("needs --set speed", [](Pipeline& its) { (void)its.setting("speed"); });
  expect("too few stages", [](Pipeline& its) { (void)its.setting("size"); });
  expect("whole slides", [](Pipeline& its) { its.extract_flows("a", 25ms, 10ms, nullptr); });
  expect("name of its own", [](Pipeline& its) {
    for (int i = 0; i < 2; ++i) its.transform("a", [](Packet&) {});
  });
}

TEST(Applications, NoDamagedFrameHarmsAny) {
  const std::map<std::string, std::map<std::string, std::string>> settings{
      {"firewall", {{"rules", "1 0 0 0 0 0 65535 0 100 0 0"}}},
      {"flow-monitor", {}},
      {"ids",
       {{"rules", "7 1 1 1 0 255 1 0 4294967295 1 0 65535 1 0 4294967295 1 0 65535 1 1 e 0"}}},
      {"ipcomp", {}},
      {"ipsec", {{"key", "1 2 3 4 5 6 7 8 9 1 2 3 4 5 6 7 8 9 1 2"}, {"tunnel", "256 1 2 1"}}},
      {"load-balancer", {{"servers", "127.0.0.1 1"}}}};
  for (const auto& [name, build] : applications()) {
    OnOneCore core(build, settings.at(name));
    SeededRandom random(5);
    std::set<std::string> reasons;
    for (std::string frame : generate({.frame_bytes = 200}, name == "load-balancer")) {
      if (random.next() % 4 == 0) frame.insert(12, std::string("\x81\0\0\1", 4));
      for (std::size_t left = random.next() % 4; left > 0; --left)
        frame[random.next() % 34] = static_cast<char>(random.next());
      if (random.next() % 4 == 0) frame.resize(random.next() % frame.size());
      reasons.insert(core.reason_of(core.take(frame)));
    }
    const std::set<std::string> expected =
        name == "load-balancer"
            ? std::set<std::string>{"bad_request", "undecided"}
            : std::set<std::string>{"truncated", "not_ipv4", "malformed", "fragment"};
    EXPECT_THAT(reasons, testing::IsSupersetOf(expected)) << name;
  }
}

}  // namespace
}  // namespace offpath::pool
