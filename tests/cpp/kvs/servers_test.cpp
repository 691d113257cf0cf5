/// The servers on their own threads, with the calls that wait.

#include "program/servers.h"

#include "side.h"
#include "system/threads.h"

namespace offpath::kvs::test {
namespace {

TEST(KvsServers, ServeSeveralThreadsOfClients) {
  const HostOptions options{.link = {"tcp"},
                            .listen = {.secret = "a test's secret"},
                            .shards = 2,
                            .memory_bytes = 1U << 20U};
  HostServer host(options, {}, {.count = 10, .value_bytes = 8});
  host.start();
  RendezvousOptions address = options.listen;
  address.port = host.first_shard().port();
  const std::jthread soc([&](const std::stop_token& stop) {
    const auto ignore = [](const std::string&) {};
    run_soc({options.link, {}, address, options.listen, 1U << 20U}, {}, {ignore, ignore}, stop);
  });

  collect(launch(2, {}, [&](std::size_t thread) {
    const std::unique_ptr<Client> client = connect(
        {.host = address,
         .transport = "tcp",
         .alternative = thread == 0 ? Alternative::soc_cache_send : Alternative::soc_index_read,
         .window = 2,
         .timeout = std::chrono::seconds(60)});
    const std::string key = "thread " + std::to_string(thread);
    const Nanos deadline = now() + 60 * kSecond;
    for (int by_soc = 0, round = 0; by_soc < 20 && now() < deadline; ++round) {
      client->put(key, std::to_string(round));
      EXPECT_TRUE(client->start_get(key, 0));
      EXPECT_THAT([&] { client->get(key); }, offpath::test::fails_with("under way"));
      for (; client->under_way() > 0; sched_yield()) {
        for (const Result& result : client->poll()) {
          EXPECT_EQ(result.value, std::to_string(round));
          by_soc += needs_soc(result.served_by) ? 1 : 0;
        }
      }
    }
    EXPECT_LT(now(), deadline);
    EXPECT_TRUE(client->remove(key));
    const std::array<std::string_view, 3> keys{"user000000000009", key, "user000000000003"};
    EXPECT_THAT(client->multi_get(keys),
                testing::ElementsAre(std::string(Values(8).of(9)), std::nullopt,
                                     std::string(Values(8).of(3))));
    return thread;
  }));

  address.secret = "another secret";
  EXPECT_THAT([&] { connect({.host = address, .transport = "tcp"}); },
              offpath::test::fails_with("the secret is wrong"));
}

TEST(KvsServers, RefuseWhatCouldNotWork) {
  const RendezvousOptions here{.secret = "a test's secret"};
  const std::size_t too_much = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) + 1;
  EXPECT_THAT([&] { HostServer({.listen = here, .shards = 32, .memory_bytes = too_much}, {}); },
              offpath::test::fails_with("this machine has"));
  EXPECT_THAT([&] { SocShard({.host = {.address = "a host elsewhere"}, .listen = here}, 1); },
              offpath::test::fails_with("Give it --listen"));
}

}  // namespace
}  // namespace offpath::kvs::test
