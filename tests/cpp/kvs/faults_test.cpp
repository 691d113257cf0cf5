/// Histories stay linearizable through faults, and do not without each safeguard.

#include "doubles/doca/functions.h"
#include "kvs/simulation.h"
#include "on_doubles.h"

namespace offpath::kvs::test {
namespace {

using Soc = Simulation::Soc;

/// Checks that the SoC serves before each fault and after the last, and the host during each.
std::optional<std::string> run_through_faults(Simulation& store, Alternative watched) {
  store.start_traffic(6);
  const auto expect_service = [&] {
    store.await_soc();
    store.take_served();
    std::size_t served = 0;
    store.run_until([&] { return (served += store.take_served()[watched]) > 30; });
  };
  for (const Soc fault : {Soc::cut_off, Soc::stopped, Soc::severed, Soc::killed}) {
    expect_service();
    store.set_soc(fault);
    store.run_for(3 * kTerm);
    store.take_served();
    store.run_until([&] { return !store.take_served().empty(); });
    store.set_soc(Soc::running);
  }
  expect_service();
  return find_violation(store.end_traffic());
}

class KvsFaults : public testing::TestWithParam<Alternative> {};

TEST_P(KvsFaults, LeaveEachAlternativeLinearizable) {
  Simulation store({.seed = static_cast<std::uint64_t>(GetParam()), .is_impaired = true});
  for (int i = 0; i < 3; ++i) store.add_client(GetParam());
  EXPECT_EQ(run_through_faults(store, GetParam()), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(All, KvsFaults, testing::ValuesIn(kAllAlternatives));

TEST(KvsFaultsInMixes, LeaveThemLinearizable) {
  for (const std::size_t shards : {1, 2}) {
    // So few buckets that keys share them.
    Simulation store({.seed = shards, .shards = shards, .keys = 6, .is_impaired = true});
    store.add_client(Alternative::soc_cache_read);
    store.add_client(Alternative::host_read);
    store.add_client(Alternative::host_read, 8, true);
    store.add_client(Alternative::soc_index_read);
    store.start_traffic(6);
    std::map<Alternative, std::size_t> served;
    store.run_until([&] {
      served.merge(store.take_served());
      return served.size() == kAllAlternatives.size();
    });
    EXPECT_EQ(run_through_faults(store, Alternative::soc_cache_read), std::nullopt);
  }
}

class KvsFaultsOnDoubles : public offpath::test::OnDoubles {};

TEST_F(KvsFaultsOnDoubles, LeaveVerbsAndDocaLinearizable) {
  const int tasks_before = doubles::dma_counts().tasks_allocated;
  Simulation store({.transport = "rdma:roce", .is_impaired = true});
  store.add_client(Alternative::soc_proxy_dma);
  store.add_client(Alternative::soc_index_proxy_dma);
  store.add_client(Alternative::host_read, 8, true);
  EXPECT_EQ(run_through_faults(store, Alternative::soc_proxy_dma), std::nullopt);
  EXPECT_GT(doubles::dma_counts().tasks_allocated, tasks_before);
}

TEST_F(KvsFaultsOnDoubles, LeaveDatagramsWholeAndLinearizable) {
  Simulation store({.transport = "rdma-ud:roce",
                    .has_soc = false,
                    .is_impaired = true,
                    .loss = 0.1,
                    .timeout = 100 * kSecond});
  StoreClient& client = store.add_client(Alternative::host_read);
  std::string value;
  while (value.size() < 30'000) value += std::to_string(value.size());
  EXPECT_EQ(store.put(client, "large", value), Outcome::ok);
  EXPECT_TRUE(store.get(client, "large").value == value);
  for (int i = 0; i < 2; ++i) store.add_client(Alternative::host_send);
  store.start_traffic(3);
  store.run_for(20 * kTerm);
  EXPECT_EQ(find_violation(store.end_traffic()), std::nullopt);
  EXPECT_GT(store.take_served()[Alternative::host_send], 200);
}

TEST_F(KvsFaultsOnDoubles, FreeThePlacesOfClientsThatHaveGoneAndLeaveIdleOnesAlone) {
  Simulation store({.transport = "rdma:roce", .has_soc = false});
  Exchange& idle = store.add_stranger(false);
  store.add_stranger(false);
  store.kill_stranger();
  store.run_for(kTerm);
  ASSERT_EQ(store.host_connections(), 2);
  for (int second = 0; second < 5; ++second) {
    Simulation::skip(kSecond);
    store.run_for(kTerm);
  }
  store.run_until([&] { return store.host_connections() == 1; });
  EXPECT_TRUE(idle.poll().empty());
}

TEST(KvsSocThatHangs, IsNotHeldAgainstTheHostByAnImpatientClient) {
  Simulation store({.timeout = kTerm / 4});
  StoreClient& reader = store.add_client(Alternative::soc_proxy);
  StoreClient& writer = store.add_client(Alternative::host_send);
  store.put(writer, "key", "old");
  store.set_soc(Soc::stopped);
  EXPECT_EQ(store.get(reader, "key").value, "old");
  EXPECT_EQ(store.put(writer, "key", "new"), Outcome::ok);
}

/// The first seed that shows a violation, or 0.
std::uint64_t violating_seed(const Wiring& safeguards, Alternative alternative,
                             std::optional<Soc> fault, std::uint64_t first, std::uint64_t last) {
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    // Over verbs, the host learns of a severed connection at once.
    Simulation store(
        {.seed = seed, .transport = "rdma:roce", .is_impaired = true, .safeguards = safeguards});
    for (int i = 0; i < 3; ++i) store.add_client(alternative);
    store.start_traffic(3);
    store.run_for(kTerm);
    if (fault) store.set_soc(*fault);
    store.run_for(4 * kTerm);
    if (find_violation(store.end_traffic())) return seed;
  }
  return 0;
}

bool is_needed(bool Wiring::*safeguard, Alternative alternative, std::optional<Soc> fault) {
  Wiring lacking;
  lacking.*safeguard = false;
  const std::uint64_t seed = violating_seed(lacking, alternative, fault, 1, 30);
  return seed != 0 && violating_seed({}, alternative, fault, seed, seed) == 0;
}

TEST(KvsSafeguards, AreEachNeeded) {
  using enum Alternative;
  EXPECT_TRUE(is_needed(&Wiring::checks_checksums, host_read, {}));
  EXPECT_TRUE(is_needed(&Wiring::checks_versions, host_read, {}));
  EXPECT_TRUE(is_needed(&Wiring::checks_fills, soc_cache_send, {}));
  EXPECT_TRUE(is_needed(&Wiring::awaits_locks, soc_cache_read, Soc::stopped));
  EXPECT_TRUE(is_needed(&Wiring::checks_leases, soc_cache_read, Soc::stopped));
  EXPECT_TRUE(is_needed(&Wiring::waits_out_leases, soc_cache_read, Soc::severed));
}

/// The Get sets out under a lease, and reads the frozen SoC's cache after that has ended.
TEST(KvsLeases, AreCheckedAfterTheRead) {
  Simulation store({.is_impaired = true});
  StoreClient& reader = store.add_client(Alternative::soc_cache_read);
  StoreClient& writer = store.add_client(Alternative::host_send);
  store.put(writer, "key", "old");
  store.run_until(
      [&] { return store.get(reader, "key").served_by == Alternative::soc_cache_read; });
  store.pause(reader, true);
  ASSERT_TRUE(reader.start_get("key", 0));
  ASSERT_TRUE(reader.poll().empty());
  store.set_soc(Soc::stopped);

  const Nanos start = Simulation::time();
  EXPECT_EQ(store.put(writer, "key", "new"), Outcome::ok);
  EXPECT_THAT(Simulation::time() - start,
              testing::AllOf(testing::Gt(kTerm * 3 / 4), testing::Lt(2 * kTerm)));
  store.pause(reader, false);
  EXPECT_EQ(store.finish(reader).at(0).value, "new");
}

TEST(KvsLeases, EndAtTheHolderBeforeTheyDoAtTheGrantor) {
  Lease lease;
  LeaseGrantor grantor(800);
  ASSERT_TRUE(lease.should_ask(1000));
  EXPECT_FALSE(lease.should_ask(5000) || lease.holds(1000));
  lease.renew(grantor.grant(1300), 200);
  EXPECT_TRUE(lease.holds(1799) && !lease.holds(1800));
  EXPECT_TRUE(!grantor.have_all_ended(2200) && grantor.have_all_ended(2201));
  EXPECT_TRUE(!lease.should_ask(1199) && lease.should_ask(1200));
}

}  // namespace
}  // namespace offpath::kvs::test
