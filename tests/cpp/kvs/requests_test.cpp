/// What a client's requests do while nothing fails but the host.

#include "allocations.h"
#include "kvs/simulation.h"

namespace offpath::kvs::test {
namespace {

std::string bytes_from(std::uint64_t seed, std::size_t size) {
  std::string bytes(size + 8, 0);
  SeededRandom random(seed);
  for (std::size_t at = 0; at < size; at += 8) {
    const std::uint64_t word = random.next();
    std::memcpy(&bytes[at], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

TEST(KvsRequests, CarryEverySizeByEveryAlternative) {
  Simulation store({.memory_bytes = 2U << 20U, .soc_memory_bytes = 4U << 20U});
  StoreClient& writer = store.add_client(Alternative::host_send);
  std::map<std::string, std::string> items{{"", "no key"}};
  for (const std::size_t size : {0UL, 1UL, 224UL, 4414UL, 4415UL, 4664UL, 4665UL, kMaxValueBytes}) {
    items[bytes_from(size, size < 300 ? 16 : kMaxKeyBytes)] = bytes_from(size + 1, size);
  }
  for (const auto& [key, value] : items) ASSERT_EQ(store.put(writer, key, value), Outcome::ok);
  for (const Alternative alternative : kAllAlternatives) {
    StoreClient& client = store.add_client(alternative);
    for (const auto& item : items) {
      store.run_until([&] {
        const Answer answer = store.get(client, item.first);
        EXPECT_TRUE(answer.outcome == Outcome::ok && answer.value == item.second);
        return answer.served_by == alternative;
      });
    }
    EXPECT_EQ(store.get(client, "absent").outcome, Outcome::not_found);
  }
}

TEST(KvsRequests, ForMoreThanFitsInMemoryTakeTurns) {
  Simulation store({.memory_bytes = 2U << 20U});
  const std::string value = bytes_from(1, kMaxValueBytes);
  store.put(store.add_client(Alternative::host_send), "large", value);
  for (const Alternative way :
       {Alternative::host_read, Alternative::host_send, Alternative::soc_proxy}) {
    StoreClient& client = store.add_client(way, 20);
    for (std::uint64_t tag = 0; tag < 20; ++tag) ASSERT_TRUE(client.start_get("large", tag));
    EXPECT_FALSE(client.start_get("large", 20));
    const std::map<std::uint64_t, Answer> answers = store.finish(client);
    EXPECT_EQ(std::ranges::count_if(answers,
                                    [&](const auto& each) { return each.second.value == value; }),
              20);
  }
}

TEST(KvsRequests, GoOverDpdkToo) {
  if (std::ranges::count(transports(), "dpdk-eth") == 0) GTEST_SKIP() << "built without DPDK";
  Simulation store({.transport = "dpdk-eth", .has_soc = false});
  StoreClient& client = store.add_client(Alternative::host_read);
  EXPECT_EQ(store.put(client, "key", bytes_from(1, 5000)), Outcome::ok);
  EXPECT_TRUE(store.get(client, "key").value == bytes_from(1, 5000));
}

TEST(KvsRequests, PastALimitChangeNothing) {
  Simulation store({.keys = 2, .memory_bytes = 8U << 10U, .has_soc = false});
  StoreClient& client = store.add_client(Alternative::soc_cache_read);
  const std::string half(2100, 'h');
  EXPECT_EQ(store.put(client, "a", half), Outcome::ok);
  EXPECT_EQ(store.put(client, "a", half + "more"), Outcome::full);
  EXPECT_EQ(store.put(client, "a", std::string(kMaxValueBytes + 1, 'v')), Outcome::too_long);
  EXPECT_EQ(store.get(client, std::string(kMaxKeyBytes + 1, 'a')).outcome, Outcome::too_long);
  EXPECT_EQ(store.get(client, "a").value, half);
  EXPECT_EQ(store.put(client, "b", ""), Outcome::ok);
  EXPECT_EQ(store.put(client, "c", ""), Outcome::ok);
  EXPECT_EQ(store.put(client, "d", ""), Outcome::full);
  EXPECT_EQ(store.remove(client, "a"), Outcome::ok);
  EXPECT_EQ(store.remove(client, "a"), Outcome::not_found);
  EXPECT_EQ(store.put(client, "d", half + "more"), Outcome::ok);
}

TEST(KvsRequests, UsuallyTakeTwoReads) {
  constexpr std::size_t kKeys = 600;
  Simulation store({.keys = kKeys, .has_soc = false, .is_impaired = true});
  StoreClient& client = store.add_client(Alternative::host_read, 1);
  for (std::size_t key = 0; key < kKeys; ++key) {
    ASSERT_EQ(store.put(client, std::to_string(key), "value"), Outcome::ok);
  }
  const std::size_t before = store.client_ops();
  for (std::size_t key = 0; key < kKeys; ++key) store.get(client, std::to_string(key));
  // Half the reads are torn in two.
  EXPECT_NEAR(static_cast<double>(store.client_ops() - before) / kKeys / 1.5, 2.02, 0.08);
}

TEST(KvsRequests, ForAKeyThatIsBeingWrittenStillReadTheHost) {
  Simulation store({.seed = 2, .is_impaired = true});
  StoreClient& writer = store.add_client(Alternative::host_send, 8);
  StoreClient& reader = store.add_client(Alternative::soc_index_read);
  std::map<Alternative, int> served;
  for (int round = 0; round < 100; ++round) {
    while (writer.start_put("key", "value", 0)) {
    }
    ++served[store.get(reader, "key").served_by];
  }
  EXPECT_GT(served[Alternative::host_read], 10);
  EXPECT_LT(served[Alternative::host_send], 10);
}

TEST(KvsContendedKeys, AreRememberedForSomeGets) {
  ContendedKeys keys;
  EXPECT_FALSE(keys.take(0));
  keys.note(7);
  EXPECT_FALSE(keys.take(7 + (1ULL << 60U)));
  int gets = 0;
  while (keys.take(7)) ++gets;
  EXPECT_EQ(gets, 32);
}

TEST(KvsRequests, AllocateNothing) {
  const HostOptions options{.listen = {.secret = kSecret}, .memory_bytes = 1U << 20U};
  HostShard host(options, 0, geometry_for(options, 1));
  for (const Alternative way : {Alternative::host_read, Alternative::host_send}) {
    StoreClient client({.host = {.port = host.port(), .secret = kSecret}, .alternative = way});
    while (!client.advance_connecting()) host.step();
    std::size_t before = 0;
    for (int round = 0; round < 200; ++round) {
      if (round == 10) before = allocations();
      while (client.start_put("key", "value", 0) && client.start_get("key", 1)) {
      }
      for (; client.under_way() > 0; host.step()) client.poll();
    }
    EXPECT_EQ(allocations(), before);
  }
}

TEST(KvsRequests, EndAsUnavailableOnceTheHostIsLost) {
  Simulation store({.has_soc = false});
  StoreClient& client = store.add_client(Alternative::host_read);
  store.put(client, "key", "value");
  store.kill_host();
  EXPECT_EQ(store.put(client, "key", "other"), Outcome::unavailable);
  EXPECT_FALSE(client.is_connected());
  EXPECT_EQ(store.get(client, "key").outcome, Outcome::unavailable);
  EXPECT_THAT([&] { client.remove("key"); }, offpath::test::fails_with("host is lost"));
}

TEST(KvsRequests, NeedASocWithRoomForTheIndexAndATransportThatReads) {
  using offpath::test::fails_with;
  EXPECT_THAT([] { Simulation({.keys = 3000, .memory_bytes = 1U << 20U}); },
              fails_with("for the host's index"));
  EXPECT_THAT([] { Simulation({.transport = "rdma-ud:roce"}); },
              fails_with("which rdma-ud cannot"));
  EXPECT_THAT([] { Simulation({.keys = 3000}); }, fails_with("too little memory"));
}

}  // namespace
}  // namespace offpath::kvs::test
