/// The card's timing model against sums worked out from its structure.

#include "transport/emu/model.h"

#include <gtest/gtest.h>

#include "plain_card.h"
#include "system/random.h"

namespace offpath::emu {
namespace {

using enum Place;

struct Stream {
  Place from;
  Place to;
  OpCode op;
  std::uint32_t bytes;
  Engine engine = Engine::rdma;
  std::uint64_t range = 1U << 16U;
  int depth = 256;
};

/// Each stream's ops per second, when all keep their queues full.
std::vector<double> rates(const CardSpec& spec, const std::vector<Stream>& streams) {
  constexpr double kWarm = 20e6;
  constexpr double kWindow = 100e6;
  Model model(spec);
  SeededRandom random(1);
  std::vector<std::shared_ptr<Flow>> flows;
  const auto post = [&](std::size_t i) {
    const Stream& its = streams[i];
    model.submit(flows[i], {model.now(), its.op, its.bytes, random.next() % its.range});
  };
  for (const Stream& each : streams) {
    flows.push_back(std::make_shared<Flow>(spec, each.from, each.to, each.engine, flows.size()));
    for (int i = 0; i < each.depth; ++i) post(flows.size() - 1);
  }
  std::vector<double> counted(streams.size());
  while (const std::optional<Outcome> outcome = model.advance(kWarm + kWindow)) {
    if (outcome->time > kWarm) counted[outcome->flow] += 1e9 / kWindow;
    post(outcome->flow);
  }
  return counted;
}

double rate(const Stream& stream, const CardSpec& spec = test::plain_card()) {
  return rates(spec, {stream})[0];
}

double latency(Place to) {
  const CardSpec spec = test::plain_card();
  Model model(spec);
  model.submit(std::make_shared<Flow>(spec, client, to, Engine::rdma, 0), {.bytes = 8});
  return model.advance(1e9).value_or(Outcome{}).time;
}

TEST(Model, AReadTakesItsDelaysAndTheSwitchTwice) {
  // Doorbell, two NICs, the wire twice, the target's memory, and the way to the client's.
  EXPECT_NEAR(latency(baseline), 20'000 + 2 * 8000 + 2 * 30'000 + 50'000 + 20'000, 2100);
  // The card shares two of its four cores, so their queue moves half as fast.
  EXPECT_NEAR(latency(host) - latency(baseline), 2 * 7000 + (4000 - 2000), 1);
}

TEST(Model, TheNarrowestResourceSetsTheRate) {
  EXPECT_NEAR(rate({client, host, OpCode::read, 100'000}), 1e9 / 100'000, 150);
  EXPECT_NEAR(rate({soc, host, OpCode::read, 100'000, Engine::dma}), 1.5e9 / 100'000, 200);
  EXPECT_NEAR(rate({soc, host, OpCode::read, 8, Engine::dma}), 1e9 / 5000, 2000);
  EXPECT_NEAR(rate({client, baseline, OpCode::read, 8}), 4 * 1e9 / 8000, 5000);
}

TEST(Model, ReservedCoresWorkOnlyForTheirOwnPath) {
  EXPECT_NEAR(rate({client, host, OpCode::read, 8}), 3 * 1e9 / 8000, 4000);
  const auto both =
      rates(test::plain_card(), {{client, host, OpCode::read, 8}, {client, soc, OpCode::read, 8}});
  EXPECT_NEAR(both[0] + both[1], 4 * 1e9 / 8000, 5000);
}

TEST(Model, OneBankTakesANarrowRange) {
  EXPECT_NEAR(rate({client, soc, OpCode::write, 8, Engine::rdma, 1024}), 1e9 / 6000, 2000);
  EXPECT_NEAR(rate({client, soc, OpCode::write, 8}), 3 * 1e9 / 8000, 8000);
}

TEST(Model, RdmaInsideTheCardTakesTheNicsLinkAndDmaDoesNot) {
  CardSpec spec = test::plain_card();
  spec.pcie.bytes_per_s = 1.2e9;
  const Stream network{client, host, OpCode::write, 100'000};
  EXPECT_LT(rates(spec, {network, {soc, host, OpCode::read, 100'000}})[0], 6500);
  EXPECT_GT(rates(spec, {network, {soc, host, OpCode::read, 100'000, Engine::dma}})[0], 9800);
}

TEST(Model, AnAnomalyHitsOnlyWhatMeetsAllItsConditions) {
  CardSpec spec = test::plain_card();
  spec.anomalies = {{.cost = 2, .to = soc, .op = OpCode::read, .above_bytes = 100'000}};
  EXPECT_NEAR(rate({client, soc, OpCode::read, 100'001}, spec), 5000, 100);
  EXPECT_NEAR(rate({client, soc, OpCode::read, 100'000}, spec), 10'000, 150);
  EXPECT_NEAR(rate({client, soc, OpCode::write, 100'001}, spec), 10'000, 150);
  EXPECT_NEAR(rate({client, host, OpCode::read, 100'001}, spec), 10'000, 150);
}

TEST(Model, EveryOpCompletesOnceAndEverySendArrivesFirst) {
  const CardSpec spec = test::plain_card();
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SeededRandom random(seed);
    Model model(spec);
    const auto from = static_cast<Place>(random.next() % 4);
    const auto to = static_cast<Place>((static_cast<int>(from) + 1 + random.next() % 3) % 4);
    const auto flow = std::make_shared<Flow>(spec, from, to, Engine::rdma, 0);
    for (int i = 0; i < 100; ++i) {
      model.submit(flow,
                   {i * 1e4, OpCode::send, static_cast<std::uint32_t>(random.next() % 99'999)});
    }
    int arrived = 0;
    int completed = 0;
    for (double time = 0; const std::optional<Outcome> outcome = model.advance(1e12);) {
      ASSERT_GE(outcome->time, std::exchange(time, outcome->time));
      ++(outcome->arrival ? arrived : completed);
      ASSERT_LE(completed, arrived);
    }
    EXPECT_EQ(completed, 100);
    EXPECT_TRUE(model.is_idle());
  }
}

}  // namespace
}  // namespace offpath::emu
