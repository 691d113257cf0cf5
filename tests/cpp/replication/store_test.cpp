/// A store by itself, with records that no primary would write.

#include "cluster.h"
#include "operations.h"
#include "packet/hash.h"

namespace offpath::replication::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class ReplicationStore : public testing::Test {
 protected:
  ReplicationStore() {
    create_directory(outside_);
    store_file(outside_ / "secret", "untouched");
    before_ = describe_tree(outside_);
    reopen();
  }
  ~ReplicationStore() override { EXPECT_EQ(describe_tree(outside_), before_); }

  Store& store() { return *store_; }
  void reopen() {
    store_.reset();
    store_ = std::make_unique<Store>(
        Store::Options{scratch_ / "node", kLogBytes, {}, [this](auto& line) { news_ += line; }},
        wiring_);
  }
  void add(Action action, std::string_view path, std::string_view data = "") {
    ASSERT_TRUE(store().append({action, path, 0644, 0, 0, bytes_of(data)}));
  }

  ScratchDirectory scratch_;
  std::filesystem::path outside_ = scratch_ / "outside";
  std::filesystem::path files_ = scratch_ / "node/files";
  std::string before_;
  std::string news_;
  Wiring wiring_;
  std::unique_ptr<Store> store_;
};

TEST_F(ReplicationStore, RefusesEveryPathThatIsNotBelowTheRoot) {
  const std::string absolute = outside_ / "secret";
  for (const std::string& path :
       {std::string("../../outside/secret"), absolute, std::string("a/../.."), std::string("a//b"),
        std::string("."), std::string("a\0b", 3), std::string(256, 'n'), std::string()}) {
    for (const Change& change :
         {Change{Action::unlink, path},
          Change{.action = Action::rename, .path = "a", .data = bytes_of(path)}}) {
      const ChangeHead head = head_of(change);
      const std::string payload =
          text("{}{}{}", text_of(bytes_in(head)), change.path, text_of(change.data));
      EXPECT_THROW(parse_change(bytes_of(payload)), Error) << path;
    }
  }
  add(Action::create, "../../outside/new");
  EXPECT_FALSE(store().drain());
  EXPECT_THAT(store().failure(), HasSubstr("not in the tree"));
}

TEST_F(ReplicationStore, NeverFollowsALink) {
  add(Action::make_link, "directory", outside_.native());
  add(Action::make_link, "file", (outside_ / "secret").native());
  add(Action::create, "own");
  for (const char* path : {"directory/secret", "directory/new", "file"}) {
    for (const Action action : {Action::create, Action::truncate, Action::set_attributes}) {
      add(action, path);
    }
    add(Action::write, path, "overwritten");
  }
  add(Action::make_directory, "directory/new");
  add(Action::make_link, "directory/new", "anywhere");
  add(Action::unlink, "directory/secret");
  add(Action::rename, "own", "directory/secret");
  add(Action::rename, "directory/secret", "stolen");
  store().sync();
  // Recovery carries on past what fails, so every record is tried.
  reopen();
  EXPECT_THAT(store().tree().sorted_names(""), testing::ElementsAre("directory", "file", "own"));
}

TEST_F(ReplicationStore, LeavesOtherNamesOfAFileAsTheyWere) {
  create_hard_link(outside_ / "secret", files_ / "shared");
  add(Action::write, "shared", "re");
  ASSERT_TRUE(store().drain());
  EXPECT_EQ(contents_of(files_ / "shared"), "retouched");
}

TEST_F(ReplicationStore, ParsesRandomPayloadsWithoutHarm) {
  SeededRandom random(1);
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string payload(random.next() % 40, '\0');
    for (std::size_t at = 0; at < payload.size(); ++at) {
      if (at == 0 || at == 4) payload[at] = static_cast<char>(random.next() % 13);
      if (at >= sizeof(ChangeHead)) payload[at] = "a./"[random.next() % 3];
    }
    try {
      const Change change = parse_change(bytes_of(payload));
      const std::filesystem::path path = std::filesystem::path("root") / change.path;
      ASSERT_EQ(path.lexically_normal().native(), text("root/{}", change.path));
      ++accepted;
    } catch (const Error&) {
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST_F(ReplicationStore, PublishesNothingOfACorruptLog) {
  add(Action::create, "first");
  add(Action::write, "first", "precious");
  add(Action::create, "later");
  store().sync();
  store_.reset();
  std::string log = contents_of(scratch_ / "node/log");
  log[log.find("precious")] = 'P';
  store_file(scratch_ / "node/log", log);
  EXPECT_THAT([&] { reopen(); }, ThrowsMessage<Error>(HasSubstr("is corrupt at offset 12336")));
  EXPECT_TRUE(is_empty(files_));
}

/// If this changes, so must the format's number, and older logs need a migration.
TEST_F(ReplicationStore, WritesFormatOneByteForByte) {
  store().amend([](Identity& its) { its = {1, Phase::settled, 0, 1, 2, 3, 4, 5, {8, 6}}; });
  ASSERT_TRUE(store().append({Action::write, "a/path", 0640, 7, 9, bytes_of("some data")}));
  store().sync();
  EXPECT_EQ(packet::hash_of(contents_of(scratch_ / "node/log"), 0), 14397449496321900987U);
}

TEST_F(ReplicationStore, StopsForGoodWhenASyncFails) {
  wiring_.sync = [fails = false](int, SyncScope) mutable {
    return std::exchange(fails, true) ? EIO : 0;
  };
  reopen();
  add(Action::create, "file");
  EXPECT_FALSE(store().drain());
  EXPECT_THAT(store().failure(), HasSubstr("cannot sync"));
  EXPECT_EQ(store().log().synced().position, 0);
  EXPECT_TRUE(is_empty(files_));
}

TEST_F(ReplicationStore, KeepsItsLogWhenPublishingFailsForAnotherReason) {
  add(Action::create, "file");
  add(Action::write, "file", "precious");
  store().sync();
  wiring_.sync = [](int, SyncScope scope) { return scope == SyncScope::data ? 0 : EIO; };
  EXPECT_THROW(reopen(), Error);
  remove(files_ / "file");
  wiring_ = {};
  reopen();
  EXPECT_TRUE(store().is_whole());
  EXPECT_EQ(contents_of(files_ / "file"), "precious");
}

TEST_F(ReplicationStore, KeepsOutASecondProcessAndLeavesStrangeFilesAlone) {
  const auto open_store = [&](const char* name) {
    Store({scratch_ / name, kLogBytes, {}, {}}, {});
  };
  EXPECT_THAT([&] { open_store("node"); }, ThrowsMessage<Error>(HasSubstr("in use")));
  create_directories(scratch_ / "other/files/mine");
  EXPECT_THAT([&] { open_store("other"); }, ThrowsMessage<Error>(HasSubstr("Use a new directory")));
  EXPECT_TRUE(exists(scratch_ / "other/files/mine"));
}

}  // namespace
}  // namespace offpath::replication::test
