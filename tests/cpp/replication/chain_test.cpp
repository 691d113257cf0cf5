#include "cluster.h"
#include "driver/writes.h"
#include "on_doubles.h"
#include "operations.h"
#include "program/verify.h"

namespace offpath::replication::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

using Replication = offpath::test::OnDoubles;

std::error_code put(Volume& volume, const std::string& path, std::size_t bytes, double ratio = 4) {
  std::error_code error = volume.create(path, 0644);
  if (!error) error = volume.write(path, 0, compressible_bytes(bytes, ratio, bytes));
  return error ? error : volume.fsync();
}

std::error_code code(int number) { return {number, std::generic_category()}; }

void expect_identical(Cluster& cluster) {
  cluster.settle();
  const std::string due = describe_tree(cluster.files(cluster.host()));
  EXPECT_NE(due, "");
  for (std::size_t machine = 0; machine < cluster.size(); ++machine) {
    EXPECT_EQ(describe_tree(cluster.files(machine)), due) << cluster.news;
  }
}

TEST_F(Replication, EachAlternativeCarriesAllOverTheDoublesOfVerbsAndDoca) {
  for (const Alternative way :
       {Alternative::soc_rdma, Alternative::soc_dma, Alternative::host_direct}) {
    Cluster cluster({.replicas = 2, .transport = "rdma:roce", .lanes = 2, .alternative = way});
    const Carried before = cluster.primary().dispatcher().carried();
    ASSERT_FALSE(put(cluster.volume(), "file", 3 * kLogBytes));
    expect_identical(cluster);
    const Carried carried = cluster.primary().dispatcher().carried();
    for (std::size_t each = 0; each < carried.bytes.size(); ++each) {
      const double bytes = carried.bytes[each] - before.bytes[each];
      EXPECT_NEAR(bytes, Alternative(each) == way ? 3 * kLogBytes : 0, 4096);
    }
    EXPECT_NEAR(carried.soc_bytes_sent, way == Alternative::host_direct ? 0 : 0.8 * kLogBytes, 1e5);
  }
}

TEST_F(Replication, FollowsAPlansSharesAndSendsWhatDoesNotShrinkAsItIs) {
  Cluster cluster({.lanes = 2, .plan = plan_of_thirds()});
  ASSERT_FALSE(put(cluster.volume(), "file", 3 * kLogBytes, 1));
  expect_identical(cluster);
  EXPECT_EQ(cluster.primary().dispatcher().routing().chunk_bytes(), 8192);
  const Carried carried = cluster.primary().dispatcher().carried();
  for (const std::uint64_t bytes : carried.bytes) EXPECT_NEAR(bytes, kLogBytes, 1e5);
  EXPECT_EQ(carried.soc_bytes_sent, carried.bytes[0] + carried.bytes[1]);
}

TEST_F(Replication, KeepsTheSocWithinItsBudget) {
  Cluster cluster({.lanes = 1, .plan = plan_of_thirds(1e6)});
  cluster.bystander = [] { usleep(500); };
  const Nanos start = now();
  ASSERT_FALSE(put(cluster.volume(), "file", 900'000));
  EXPECT_GT(now() - start, 270 * kMillisecond);
}

TEST_F(Replication, TheHostCarriesOnWithoutASocThatHangsAndTakesItBack) {
  Cluster cluster({.lanes = 1, .alternative = Alternative::soc_rdma});
  cluster.is_soc_frozen = true;
  ASSERT_FALSE(put(cluster.volume(), "without", 100'000));
  EXPECT_THAT(cluster.news, HasSubstr("the host carries on: it has fallen silent"));
  cluster.is_soc_frozen = false;
  cluster.run_until([&] { return cluster.primary().dispatcher().soc().is_ready(); });
  const Carried before = cluster.primary().dispatcher().carried();
  ASSERT_FALSE(put(cluster.volume(), "with", 100'000));
  EXPECT_EQ(cluster.primary().dispatcher().carried().bytes[2], before.bytes[2]);
  expect_identical(cluster);
}

TEST_F(Replication, FsyncGoesOnWithoutAReplicaThatHangsButNotBelowTheMinimum) {
  Cluster cluster({.replicas = 3, .min_replicas = 2});
  cluster[2].is_frozen = true;
  EXPECT_FALSE(put(cluster.volume(), "on two", 200'000));
  cluster.kill(3);
  EXPECT_EQ(put(cluster.volume(), "on one", 200'000), code(EIO));
  cluster[2].is_frozen = false;
  cluster.start(3);
  expect_identical(cluster);
  EXPECT_FALSE(cluster.volume().fsync());
  EXPECT_THAT(cluster.news, testing::Not(HasSubstr("copy")));
}

TEST_F(Replication, AWriteWaitsWhileTheLogIsFull) {
  Cluster cluster({});
  ASSERT_FALSE(cluster.volume().create("file", 0644));
  cluster[1].is_frozen = true;
  Position furthest = 0;
  cluster.bystander = [&] {
    if (cluster[1].is_live) furthest = cluster.primary().store().log().head().position;
  };
  EXPECT_FALSE(cluster.volume().write("file", 0, std::vector<std::byte>(4 * kLogBytes)));
  EXPECT_NEAR(furthest, 0.9 * kLogBytes, 0.1 * kLogBytes);
}

TEST_F(Replication, ACopyComesOutWholeWhileTheTreeChanges) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Cluster cluster({.seed = seed, .min_replicas = 0});
    SeededRandom random(seed);
    const auto change = [&] {
      cluster.primary().store().drain();
      Operation operation = Operation::pick(random, cluster.files(0));
      if (operation.verb == Operation::Verb::unlink) operation.verb = Operation::Verb::rename;
      operation.run_on(cluster.volume());
    };
    cluster.kill(1);
    while (cluster.primary().store().log().head().position < 2 * kLogBytes) change();
    cluster.start(1);
    cluster.run_until([&] { return cluster.news.find("taking a copy") != std::string::npos; });
    for (int calls = 0; calls < 150 && !cluster[1].is_live; ++calls) {
      change();
      cluster.take_turns();
    }
    expect_identical(cluster);
  }
}

TEST_F(Replication, ACopyKeepsHolesAndTimes) {
  Cluster cluster({.min_replicas = 0});
  cluster.kill(1);
  Volume& volume = cluster.volume();
  ASSERT_FALSE(put(volume, "sparse", 2 * kLogBytes));
  ASSERT_FALSE(volume.write("sparse", kMaxFileBytes - 3, bytes_of("end")));
  EXPECT_EQ(volume.write("sparse", kMaxFileBytes - 2, bytes_of("end")), code(EFBIG));
  ASSERT_FALSE(volume.set_modified("sparse", std::chrono::nanoseconds(-1)));
  cluster.start(1);
  cluster.settle();
  const Attributes copied = Tree(cluster.files(1)).attributes("sparse");
  EXPECT_EQ(copied.size, kMaxFileBytes);
  EXPECT_EQ(copied.modified.count(), -1);
}

TEST_F(Replication, AReplicaWhoseFilesWereMeddledWithStopsAndTakesACopy) {
  Cluster cluster({.min_replicas = 0});
  ASSERT_FALSE(put(cluster.volume(), "file", 1000));
  cluster.settle();
  remove(cluster.files(1) / "file");
  ASSERT_FALSE(cluster.volume().write("file", 0, bytes_of("more")));
  EXPECT_THAT([&] { cluster.settle(); }, ThrowsMessage<Error>(HasSubstr("cannot open file")));
  cluster.kill(1);
  cluster.start(1);
  expect_identical(cluster);
}

TEST_F(Replication, PromotionFencesOutAPrimaryThatIsStillRunning) {
  Cluster cluster({.replicas = 2});
  ASSERT_FALSE(put(cluster.volume(), "before", 1000));
  const std::unique_ptr<Primary> old = cluster.detach_primary();
  cluster.bystander = [&] { old->dispatcher().step(); };
  cluster.promote(1);
  cluster.start(1);
  EXPECT_EQ(put(old->volume(), "by the old", 1000), code(EROFS));
  EXPECT_FALSE(put(cluster.volume(), "by the new", 1000));
  cluster.settle();
  EXPECT_THAT(Tree(cluster.files(2)).sorted_names(""),
              testing::ElementsAre("before", "by the new"));
}

TEST_F(Replication, PromotionIsRefusedWhereItCouldLoseAcknowledgedChanges) {
  Cluster cluster({.replicas = 2});
  ASSERT_FALSE(put(cluster.volume(), "on both", 1000));
  cluster.kill(2);
  ASSERT_FALSE(put(cluster.volume(), "on one", 1000));
  cluster.kill(0);
  const Nanos usual = std::exchange(cluster.timeout, kMillisecond);
  EXPECT_THAT([&] { cluster.promote(1); },
              ThrowsMessage<Error>(HasSubstr("may have later changes")));
  cluster.timeout = usual;
  cluster.start(2);
  EXPECT_THAT([&] { cluster.promote(2); }, ThrowsMessage<Error>(HasSubstr("Promote that one")));
  EXPECT_THAT([&] { Primary(cluster.options_for(2)); }, ThrowsMessage<Error>(HasSubstr("in use")));
  cluster.promote(2, true);
  cluster.start(2);
  cluster.settle();
  EXPECT_THAT(Tree(cluster.files(1)).sorted_names(""), testing::ElementsAre("on both"));
}

TEST_F(Replication, ReplicasAreNotOverwrittenByAnEmptyOrAnOlderPrimary) {
  Cluster cluster({});
  const std::filesystem::path directory = cluster[0].directory;
  ASSERT_TRUE(cluster.primary().store().drain());
  const std::string old_log = contents_of(directory / "log");
  ASSERT_FALSE(put(cluster.volume(), "precious", 1000));
  cluster.settle();
  const std::string due = describe_tree(cluster.files(1));
  cluster.kill(0);
  store_file(directory / "log", old_log);
  EXPECT_THAT([&] { cluster.start(0); }, ThrowsMessage<Error>(HasSubstr("Promote it")));
  cluster.kill(0);
  remove_all(directory);
  EXPECT_THAT([&] { cluster.start(0); }, ThrowsMessage<Error>(HasSubstr("another volume")));
  EXPECT_EQ(describe_tree(cluster.files(1)), due);
}

TEST_F(Replication, ServersOutliveRandomMessages) {
  Cluster cluster({.lanes = 1});
  ASSERT_FALSE(put(cluster.volume(), "before", 1000));
  SeededRandom random(1);
  for (const Server& server : {cluster[1].server, cluster.options_for(0).soc.value_or(Server())}) {
    Inquiry stranger(server, cluster.reach());
    for (std::uint32_t round = 0; round < 300; ++round) {
      const auto kind = static_cast<Kind>(round % 24);
      // These are not answered by a replica.
      if (kind == Kind::ping || kind == Kind::attach || kind == Kind::list) continue;
      const std::vector<std::byte> body = compressible_bytes(random.next() % 200, 1, round);
      EXPECT_THAT([&] { stranger.ask(kind, body); }, ThrowsMessage<Error>(HasSubstr("refused")));
    }
  }
  EXPECT_FALSE(put(cluster.volume(), "after", 1000));
  expect_identical(cluster);
}

TEST_F(Replication, CallersThatLeaveWithoutAWordCrowdNobodyOut) {
  Cluster cluster({.transport = "rdma:roce", .lanes = 1, .alternative = Alternative::soc_rdma});
  for (int round = 0; round < 60; ++round) {
    Inquiry(cluster[1].server, cluster.reach()).standing(Kind::ask, {});
    const Inquiry silent(cluster.options_for(0).soc.value_or(Server()), cluster.reach());
  }
  EXPECT_FALSE(put(cluster.volume(), "file", 1000));
  EXPECT_TRUE(cluster.primary().dispatcher().soc().is_ready());
  EXPECT_THAT(cluster.news, testing::Not(HasSubstr("1: has no primary")));
}

TEST_F(Replication, AForcedPromotionOfAStaleReplicaMakesTheOthersCopyIt) {
  Cluster cluster({.replicas = 2});
  for (const char* name : {"kept", "meddled"}) ASSERT_FALSE(put(cluster.volume(), name, 1000));
  cluster.settle();
  remove(cluster.files(1) / "meddled");
  ASSERT_FALSE(cluster.volume().write("meddled", 0, bytes_of("more")));
  EXPECT_THROW(cluster.settle(), Error);
  for (const std::size_t machine : {0, 1}) cluster.kill(machine);
  cluster.start(1);
  EXPECT_THAT([&] { cluster.promote(1); }, ThrowsMessage<Error>(HasSubstr("up to date")));
  cluster.promote(1, true);
  for (const std::size_t machine : {0, 1}) cluster.start(machine);
  expect_identical(cluster);
}

TEST_F(Replication, ADirectoryIsModifiedAsSoonAsItsNamesAre) {
  Cluster cluster({});
  Volume& volume = cluster.volume();
  ASSERT_FALSE(volume.set_modified("/", {}));
  ASSERT_FALSE(volume.symlink(std::string(kMaxTargetBytes, 'x'), "link"));
  Attributes root;
  ASSERT_FALSE(volume.stat("/", root));
  EXPECT_GT(root.modified.count(), 0);
  EXPECT_EQ(volume.symlink(std::string(kMaxTargetBytes + 1, 'x'), "long"), code(ENAMETOOLONG));
  for (const char* path : {"../up", "a/./b", "a//b", "a/"})
    EXPECT_EQ(volume.create(path, 0), code(EINVAL));
}

TEST_F(Replication, VerifyNamesEachKindOfDifference) {
  Cluster cluster({.replicas = 2});
  Volume& volume = cluster.volume();
  for (const char* name : {"a-b", "bytes", "gone", "mode", "size"})
    ASSERT_FALSE(put(volume, name, 300'000));
  ASSERT_FALSE(volume.mkdir("a", 0755));
  for (int each = 0; each < 100; ++each) ASSERT_FALSE(volume.symlink("x", text("a/{:0100}", each)));
  cluster.settle();
  const std::vector<Copy> copies{cluster[0].directory, cluster[1].server, cluster.files(2)};
  std::ostringstream out;
  EXPECT_TRUE(verify(copies, cluster.reach(), out));
  EXPECT_THAT(out.str(), HasSubstr("3 copies are identical: 106 entries"));

  const std::filesystem::path files = cluster.files(1);
  store_file(files / "bytes", contents_of(files / "bytes").replace(299'999, 1, "!"));
  rename(files / "gone", files / "new\n");
  permissions(files / "mode", std::filesystem::perms::owner_read);
  resize_file(files / "size", 7);
  out.str("");
  EXPECT_FALSE(verify(copies, cluster.reach(), out));
  EXPECT_EQ(out.str(), text("bytes has other contents in {0}\ngone is missing from {0}\n"
                            "mode has mode 644, but 400 in {0}\nnew? is only in {0}\n"
                            "size has 300000 bytes, but 7 in {0}\n5 differences from {1}\n",
                            name_of(cluster[1].server), cluster[0].directory.native()));
}

TEST(ReplicationLabels, GiveTheirPositionBackAcrossTheWrap) {
  SeededRandom random(1);
  for (int round = 0; round < 10'000; ++round) {
    const Position earliest = (random.next() >> 20U) * 8;
    const Position position = earliest + random.next() % (DurableLog::kMostCapacity / 8) * 8;
    const ChunkLabel label = ChunkLabel::of(position, round % 2 == 0);
    ASSERT_EQ(label.position(earliest), position);
    ASSERT_EQ(label.is_deflated(), round % 2 == 0);
  }
}

}  // namespace
}  // namespace offpath::replication::test
