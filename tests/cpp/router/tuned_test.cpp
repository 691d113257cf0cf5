#include <offpath/plan_tuning.hpp>
#include <thread>

#include "router/plans.h"
#include "router/quick_card.h"
#include "transport/model_clock.h"

namespace offpath::test {
namespace {

constexpr std::size_t kMiB = 1U << 20U;

struct Pair {
  TransferWay way(const char* transport, std::span<std::byte> local, std::span<std::byte> remote) {
    const PeerId peer = connect(near, far).first;
    const Blob descriptor = far.endpoint->register_region(remote, kAllAccess).descriptor;
    return {transport, near.endpoint.get(), peer, near.endpoint->register_region(local, {}),
            near.endpoint->import_region(peer, descriptor)};
  }
  [[nodiscard]] Nanos now() const { return PollerClock(*near.endpoint).now(); }

  Side near;
  Side far;
};

class Tuning : public testing::Test {
 protected:
  void fill(std::size_t size) {
    local = owner.region(size).bytes;
    remote = owner.region(size, {}, 7).bytes;
  }

  static std::vector<TransferResult> await(Tuned& tuned, std::size_t count, Side* target = {}) {
    std::vector<TransferResult> results(count);
    std::size_t done = 0;
    EXPECT_TRUE(poll_until({}, [&] {
      if (target != nullptr) target->poll();
      return (done += tuned.poll(std::span(results).subspan(done))) == count;
    }));
    return results;
  }

  Side owner{open_endpoint("shm")};
  std::span<std::byte> local, remote;
};

Plan advising(const char* entries) {
  return parsed(
      text(R"({{"format":1,"source":"","device":"","requests":[],"advice":[{}]}})", entries));
}

TEST_F(Tuning, APlansSegmentsAvoidTheCollapseOfLargeReadsFromTheSoc) {
  fill(32 * kMiB);
  const emu::Card card(quick_card());
  Pair pair{side_on(card, "client"), side_on(card, "soc")};
  const TransferWay way = pair.way("emu-rdma", local, remote);
  const auto bytes_per_s = [&](const std::vector<TransferRule>& rules) {
    std::ranges::fill(local, std::byte{});
    const auto tuned = tune({&way, 1}, rules);
    const Nanos start = pair.now();
    tuned->read({.bytes = local.size()});
    EXPECT_EQ(await(*tuned, 1)[0].status, Status::ok);
    const Nanos took = pair.now() - start;
    PollerClock(*way.endpoint).model()->rest();
    EXPECT_TRUE(same(local, remote));
    return 1e9 * static_cast<double>(local.size()) / static_cast<double>(took);
  };
  const Plan plan = advising(R"({"path": "client-soc", "op": "read", "transport": "rdma",
    "max_size_bytes": 16777216, "segment_bytes": 8388608, "depth": 2})");
  EXPECT_THROW(rules_for(plan, "client-sco"), Error);
  EXPECT_NEAR(bytes_per_s({}), 25e9 / 1.6, 0.5e9);
  EXPECT_NEAR(bytes_per_s(rules_for(plan, "client-soc")), 25e9, 0.5e9);
}

TEST_F(Tuning, EachSizeTakesItsTransportAndABudgetHoldsOnlyItsOwn) {
  fill(8 * kMiB);
  const emu::Card card(quick_card());
  Pair rdma{side_on(card, "soc"), side_on(card, "host")};
  Pair dma{side_on(card, "soc", "emu-dma"), side_on(card, "host", "emu-dma")};
  const std::array ways{dma.way("emu-dma", local, remote), rdma.way("emu-rdma", local, remote)};
  const Plan plan = advising(R"(
    {"path": "soc-host", "op": "read", "transport": "doca-dma", "max_size_bytes": 65536},
    {"path": "soc-host", "op": "read", "transport": "rdma", "max_size_bytes": 4096, "batch": 4,
     "budget_bytes_per_s": 4e9})");
  const auto tuned = tune(ways, rules_for(plan, "soc-host", OFFPATH_THROUGHPUT, 0.5));
  const auto bytes_per_s = [&](const Pair& pair, std::size_t size) {
    const Nanos start = pair.now();
    for (std::size_t at = 0; at < 1000 * size; at += size) tuned->read({at, at, size});
    await(*tuned, 1000);
    const Nanos took = pair.now() - start;
    PollerClock(*pair.near.endpoint).model()->rest();
    return 1e12 * static_cast<double>(size) / static_cast<double>(took);
  };
  EXPECT_NEAR(bytes_per_s(rdma, 4096), 2e9, 0.1e9);
  EXPECT_GT(bytes_per_s(dma, 8192), 20e9);
  rdma.near.endpoint->disconnect(ways[1].peer);
  tuned->read({.bytes = 4096, .tag = 1});
  tuned->read({.bytes = kMiB, .tag = 2});
  for (const TransferResult& each : await(*tuned, 2)) {
    EXPECT_EQ(each.status, each.tag == 1 ? Status::flushed : Status::ok);
  }
}

TEST_F(Tuning, ABudgetIsReachedWithLatePolls) {
  fill(4 * kMiB);
  Pair pair{Side(open_endpoint("shm")), Side(open_endpoint("shm"))};
  const TransferWay way = pair.way("shm", local, remote);
  const TransferRule rule{.budget_bytes_per_s = 2e8};
  const auto tuned = tune({&way, 1}, {&rule, 1});
  for (std::size_t at = 0; at < local.size(); at += 4096) tuned->read({at, at, 4096});
  std::array<TransferResult, 1024> results;
  int polls = 0;
  for (std::size_t done = 0; done < results.size(); done += tuned->poll(results), ++polls) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  // The budget allows them in 21 ms.
  EXPECT_LE(polls, 25);
}

TEST_F(Tuning, UnderRandomRulesEveryTransferEndsOnceWithItsBytes) {
  constexpr std::size_t kSlot = 5000;
  constexpr std::size_t kCount = 40;
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    SeededRandom random(seed);
    const auto below = [&](std::uint32_t n) {
      return static_cast<std::uint32_t>(random.next() % n);
    };
    const char* transport = seed % 2 == 0 ? "shm" : "tcp";
    fill(kSlot * kCount);
    Pair pair{Side(open_endpoint(transport, {.queue_depth = 1 + below(20)})),
              Side(open_endpoint(transport))};
    const TransferWay way = pair.way(transport, local, remote);
    std::vector<TransferRule> rules(below(5));
    for (TransferRule& rule : rules) {
      rule = {OpCode(below(2)), below(kSlot), "", below(3) * 300UL, below(9), below(9)};
    }
    const auto tuned = tune({&way, 1}, rules, kCount + 1);
    std::vector<std::uint32_t> sizes(kCount);
    for (std::size_t i = 0; i < kCount; ++i) {
      const Transfer transfer{i * kSlot, i * kSlot, sizes[i] = 1 + below(kSlot), i};
      ASSERT_TRUE(below(2) == 0 ? tuned->read(transfer) : tuned->write(transfer));
    }
    ASSERT_TRUE(tuned->read({.remote_offset = ~0ULL, .bytes = 2, .tag = kCount}));
    ASSERT_FALSE(tuned->read({.bytes = 1}));
    std::set<std::uint64_t> ended;
    for (const auto& [tag, status] : await(*tuned, kCount + 1, &pair.far)) {
      ended.insert(tag);
      ASSERT_EQ(status, tag == kCount ? Status::invalid : Status::ok);
      if (tag == kCount) continue;
      ASSERT_TRUE(
          same(local.subspan(tag * kSlot, sizes[tag]), remote.subspan(tag * kSlot, sizes[tag])));
      ASSERT_TRUE(all_zero(local.subspan(tag * kSlot, kSlot).subspan(sizes[tag])));
    }
    EXPECT_EQ(ended.size(), kCount + 1);
  }
}

}  // namespace
}  // namespace offpath::test
