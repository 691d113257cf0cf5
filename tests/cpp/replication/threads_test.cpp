/// The volume and the servers on their own threads.

#include <gmock/gmock.h>

#include "driver/writes.h"
#include "operations.h"
#include "program/servers.h"
#include "scratch_directory.h"
#include "system/threads.h"

namespace offpath::replication::test {
namespace {

TEST(ReplicationThreads, WritersAReplicaAndACopyRunTogether) {
  const offpath::test::ScratchDirectory scratch;
  const News ignore = [](const std::string&) {};
  const RendezvousOptions listen{.secret = "a test's secret"};
  std::deque<Replica> replicas;
  VolumeOptions options{.directory = scratch / "primary",
                        .secret = listen.secret,
                        .chunk_bytes = 1U << 16U,
                        .log_bytes = 1U << 20U,
                        .patience = std::chrono::seconds(60),
                        .news = ignore};
  std::vector<std::jthread> servers;
  const auto add_replica = [&](const char* name) {
    Replica& replica = replicas.emplace_back(
        ReplicaOptions{scratch / name, 1U << 20U, {"tcp"}, listen, 1U << 16U, ignore});
    options.replicas.push_back({.port = replica.port()});
    servers.emplace_back([&replica](const std::stop_token& stop) {
      serve(replica, false, [&] { return !stop.stop_requested(); });
    });
  };
  const SocServer soc({.listen = listen, .news = ignore}, 2, {}, false);
  options.soc = {.port = soc.first_lane().port()};

  const std::vector<std::byte> bytes = compressible_bytes(700'001, 3, 1);
  for (const char* name : {"first", "late"}) {
    add_replica(name);
    const std::shared_ptr<Volume> volume = replication::open(options);
    collect(launch(3, {}, [&](std::size_t thread) {
      const std::string path = text("{} {}", name, thread);
      EXPECT_FALSE(volume->create("draft " + path, 0444));
      EXPECT_FALSE(volume->write("draft " + path, 1, bytes));
      EXPECT_FALSE(volume->rename("draft " + path, path));
      EXPECT_FALSE(volume->write(path, 0, bytes));
      std::vector<std::byte> buffer(2 * bytes.size());
      std::span<std::byte> got = buffer;
      EXPECT_FALSE(volume->read(path, 0, got));
      EXPECT_TRUE(got.size() == bytes.size() + 1 &&
                  std::ranges::equal(got.first(bytes.size()), bytes));
      EXPECT_FALSE(volume->fsync());
      return 0;
    }));
    for (const Nanos deadline = deadline_after(60 * kSecond);
         !replicas.back().store().is_whole() && now() < deadline;) {
      usleep(1000);
    }
  }
  servers.clear();
  for (const char* name : {"first", "late"}) {
    EXPECT_EQ(describe_tree(scratch / name / "files"), describe_tree(scratch / "primary/files"));
  }
}

}  // namespace
}  // namespace offpath::replication::test
