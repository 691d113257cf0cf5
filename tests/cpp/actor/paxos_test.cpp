/// The replicated store under seeded faults.

#include <gmock/gmock.h>
#include <leveldb/env.h>

#include <map>
#include <set>

#include "actor/world.h"
#include "load/history.h"
#include "paxos/protocol.h"
#include "scratch_directory.h"

namespace offpath::test {
namespace {

namespace paxos = actor::paxos;

/// LevelDB's log of writes reaches its file only when it is synced, so a kill loses the rest.
class ForgetfulDisk : public leveldb::EnvWrapper {
 public:
  ForgetfulDisk() : EnvWrapper(leveldb::Env::Default()) {}

  leveldb::Status NewWritableFile(const std::string& name, leveldb::WritableFile** file) override {
    leveldb::Status status = target()->NewWritableFile(name, file);
    if (status.ok() && name.ends_with(".log")) *file = new Cached(*file);
    return status;
  }

 private:
  class Cached : public leveldb::WritableFile {
   public:
    explicit Cached(WritableFile* file) : file_(file) {}
    leveldb::Status Append(const leveldb::Slice& bytes) override {
      unsynced_.append(bytes.data(), bytes.size());
      return {};
    }
    leveldb::Status Flush() override { return {}; }
    leveldb::Status Close() override { return file_->Close(); }
    leveldb::Status Sync() override {
      file_->Append(std::exchange(unsynced_, {}));
      return file_->Sync();
    }

   private:
    std::unique_ptr<WritableFile> file_;
    std::string unsynced_;
  };
};

/// Several callers, each with one request at a time and its own idea of who leads.
class Callers {
 public:
  static constexpr std::size_t kHotKeys = 6;

  Callers(World& world, std::size_t replicas)
      : world_(world), client_(world.add_client(9)), replicas_(replicas) {}

  /// A quarter of the writes go to keys of their own, which shows any that is lost.
  void step(bool asks) {
    while (const auto message = client_.receive({})) hear(*message);
    SeededRandom& random = world_.random();
    Lane& lane = lanes_[random.next() % lanes_.size()];
    if (lane.tag != 0 && World::time() > lane.deadline) give_up(lane);
    if (lane.tag != 0 || World::time() < lane.deadline || !(asks || lane.is_open)) return;
    if (!std::exchange(lane.is_open, true)) {
      const std::uint64_t draw = random.next() % 16;
      lane.operation = {
          .verb = draw < 8 ? Operation::Verb::get : Operation::Verb::put,
          .key = draw < 14 ? text("hot{}", random.next() % kHotKeys) : text("own{}", tags_),
          .value = draw <= 8 ? ""
                             : text("{}{}", tags_,
                                    std::string(random.next() % (draw < 14 ? 50 : 4000), '.'))};
      if (!unread_.empty()) lane.operation = {.key = unread_.extract(unread_.begin()).value()};
      lane.operation.called = World::time();
    }
    send(lane);
  }

  [[nodiscard]] bool is_idle() const { return std::ranges::none_of(lanes_, &Lane::is_open); }
  [[nodiscard]] std::uint16_t last_leader() const { return last_leader_; }
  [[nodiscard]] std::size_t answered() const { return history_.size(); }

  /// False if the store does not answer.
  bool read_all() {
    for (const Operation& each : history_) unread_.insert(each.key);
    must_read_ = true;
    return world_.run_until(
        [&] {
          step(!unread_.empty());
          return unread_.empty() && is_idle();
        },
        20 * kSecond);
  }

  /// A removal is a Put of "", as is the start.
  std::optional<std::string> violation() {
    std::set<std::string> keys;
    std::map<std::string, Nanos> first_read;
    for (const Operation& each : history_) {
      keys.insert(each.key);
      if (each.verb == Operation::Verb::get) first_read.try_emplace(each.value, each.returned);
    }
    std::vector<Operation> all = history_;
    for (const std::string& key : keys) all.push_back({.verb = Operation::Verb::put, .key = key});
    // A write without an answer may take effect at any later time, or never.
    for (Operation each : unanswered_) {
      if (!first_read.contains(each.value)) continue;
      each.returned =
          each.value.empty() ? INT64_MAX : std::max(first_read[each.value], each.called);
      all.push_back(each);
    }
    return find_violation(all);
  }

 private:
  struct Lane {
    Operation operation{};
    bool is_open = false;
    std::uint64_t tag = 0;
    Nanos deadline = 0;
    std::size_t leader = 0;
  };

  void send(Lane& lane) {
    const Operation& its = lane.operation;
    const auto verb = its.verb == Operation::Verb::get ? paxos::Verb::get
                      : its.value.empty()              ? paxos::Verb::remove
                                                       : paxos::Verb::put;
    const paxos::Command command{lane.tag = ++tags_,
                                 {},
                                 verb,
                                 static_cast<std::uint8_t>(its.key.size()),
                                 static_cast<std::uint16_t>(its.value.size())};
    client_.send(paxos::consensus_of(lane.leader), 0, bytes_in(command),
                 bytes_of(its.key + its.value));
    lane.deadline =
        World::time() + 20 * kMillisecond +
        static_cast<Nanos>(world_.random().next() % World::kPatience) / (lane.tag % 4 + 1);
  }

  void give_up(Lane& lane) {
    if (lane.operation.verb == Operation::Verb::put) unanswered_.push_back(lane.operation);
    lane.is_open = must_read_ && lane.operation.verb == Operation::Verb::get;
    lane.tag = 0;
    lane.leader = world_.random().next() % replicas_;
  }

  void hear(const actor::Message& message) {
    Bytes value = message.bytes;
    const auto answer = take<paxos::Answer>(value).value_or(paxos::Answer{});
    const auto lane = std::ranges::find(lanes_, answer.tag, &Lane::tag);
    if (lane == lanes_.end()) return;
    lane->tag = 0;
    lane->deadline =
        World::time() + static_cast<Nanos>(world_.random().next() % (4 * kMillisecond));
    ASSERT_NE(answer.outcome, paxos::Outcome::invalid);
    if (answer.outcome == paxos::Outcome::not_leader) lane->leader = answer.leader;
    if (answer.outcome > paxos::Outcome::not_found) return;
    lane->is_open = false;
    last_leader_ = message.from.group;
    Operation& done = history_.emplace_back(lane->operation);
    done.returned = World::time();
    done.found = true;
    if (done.verb == Operation::Verb::get) done.value = text_of(value);
    // Now and then it tries another, which may believe that it still leads.
    if (world_.random().next() % 8 == 0) lane->leader = world_.random().next() % replicas_;
  }

  World& world_;
  Runtime& client_;
  std::size_t replicas_;
  std::array<Lane, 6> lanes_{};
  std::uint64_t tags_ = 0;
  std::vector<Operation> history_;
  std::vector<Operation> unanswered_;
  std::set<std::string> unread_;
  std::uint16_t last_leader_ = 1;
  bool must_read_ = false;
};

struct StoreRun {
  std::string fault;
  std::size_t answered = 0;
  std::size_t moves = 0;
  std::size_t restarts = 0;
};

paxos::Settings small_store(std::size_t replicas) {
  return {.replicas = replicas, .memtable_bytes = 8192, .tick = std::chrono::milliseconds(4)};
}

World::Cast replicas_in(const ScratchDirectory& directory, const paxos::Settings& settings) {
  return [&directory, settings](Runtime& runtime, std::uint16_t group, Place place) {
    static ForgetfulDisk disk;
    paxos::Settings own = settings;
    own.directory = directory / std::to_string(group);
    own.environment = &disk;
    paxos::spawn_replica(runtime, place, own, unmoving);
  };
}

StoreRun store_under_faults(std::uint64_t seed, const paxos::Settings& settings) {
  const ScratchDirectory directory;
  const auto groups = static_cast<std::uint16_t>(settings.replicas);
  World world({groups, static_cast<std::uint16_t>(1 + seed % 2), replicas_in(directory, settings),
               seed % 3 * 0.02, seed});
  Callers callers(world, groups);
  world.torment(
      8, [&] { return callers.step(true), callers.answered(); },
      [&] { return callers.last_leader(); });
  StoreRun run{"", callers.answered(), world.count(Report::Kind::moved),
               world.count(Report::Kind::restarted)};
  if (!callers.read_all()) run.fault = "the store does not recover\n";
  run.fault += callers.violation().value_or("") + world.told(Report::Kind::stopped);
  return run;
}

std::uint64_t store_seeds() {
  const char* wanted = secure_getenv("OFFPATH_TEST_SEEDS");
  return wanted != nullptr ? std::stoull(wanted) : 10;
}

TEST(StoreFaults, LeaveItLinearizableAndLoseNoAcknowledgedWrite) {
  StoreRun all;
  for (std::uint64_t seed = 1; seed <= store_seeds(); ++seed) {
    const StoreRun run = store_under_faults(seed, small_store(seed % 5 == 0 ? 5 : 3));
    EXPECT_EQ(run.fault, "") << seed;
    all = {"", all.answered + run.answered, all.moves + run.moves, all.restarts + run.restarts};
  }
  std::cout << text("{} answers, {} moves, {} restarts of actors\n", all.answered, all.moves,
                    all.restarts);
  EXPECT_GT(all.answered, 200 * store_seeds());
  EXPECT_GT(all.moves, 2 * store_seeds());
  EXPECT_GT(all.restarts, 0);
}

TEST(StoreFaults, WouldShowIfItAcknowledgedBeforeTheSync) {
  paxos::Settings settings = small_store(3);
  settings.acknowledges_only_synced = false;
  std::uint64_t seed = 1;
  while (seed <= 30 &&
         store_under_faults(seed, settings).fault.find("not linearizable") == std::string::npos)
    ++seed;
  EXPECT_LE(seed, 30);
}

/// Replicas, and a client of one key.
struct Scene {
  Scene(const paxos::Settings& settings, std::uint64_t seed)
      : world({static_cast<std::uint16_t>(settings.replicas), 0, replicas_in(directory, settings),
               0, seed}),
        client(world.add_client(9)) {}

  /// A Put, or without a value a Get. It asks those replicas in turn until one serves it.
  std::string ask(std::initializer_list<std::size_t> replicas, const std::string& value = "") {
    const paxos::Command command{++tag,
                                 {},
                                 value.empty() ? paxos::Verb::get : paxos::Verb::put,
                                 1,
                                 static_cast<std::uint16_t>(value.size())};
    for (std::size_t tries = 0; tries < 200; ++tries, world.run_for(kMillisecond)) {
      client.send(paxos::consensus_of(replicas.begin()[tries % replicas.size()]), 0,
                  bytes_in(command), bytes_of("k" + value));
      Bytes rest;
      paxos::Answer answer{0, paxos::Outcome::invalid};
      world.run_until([&] {
        rest = client.receive({}).value_or(actor::Message{}).bytes;
        return (answer = take<paxos::Answer>(rest).value_or(answer)).tag == tag;
      });
      if (answer.tag == tag && answer.outcome <= paxos::Outcome::not_found)
        return std::string(text_of(rest));
    }
    return "no answer";
  }

  ScratchDirectory directory;
  World world;
  Runtime& client;
  std::uint64_t tag = 0;
};

std::string read_from_a_deposed_leader(Scene& scene) {
  scene.ask({0}, "old");
  scene.world.pause(1, Place::host, 3 * World::kPatience / 4);
  scene.ask({1, 2}, "new");
  return scene.ask({0, 1, 2});
}

std::string read_from_a_leader_that_missed_the_write(Scene& scene) {
  scene.world.kill(3, Place::host);
  scene.ask({0}, "new");
  scene.world.kill(1, Place::host);
  scene.world.pause(2, Place::host, World::kPatience / 2);
  scene.world.revive(3, Place::host);
  return scene.ask({2, 1});
}

TEST(Store, ReadsTheLastWriteAfterAChangeOfLeaderAndOnlyThanksToItsSafeguards) {
  using paxos::Settings;
  for (const auto& scenario :
       {std::pair(&Settings::confirms_reads, &read_from_a_deposed_leader),
        std::pair(&Settings::adopts_votes, &read_from_a_leader_that_missed_the_write)}) {
    const auto read = [&](bool is_safe, std::uint64_t seed) {
      Settings settings = small_store(3);
      settings.*scenario.first = is_safe;
      Scene scene(settings, seed);
      return scenario.second(scene);
    };
    std::uint64_t seed = 1;
    while (seed <= 40 && read(false, seed) == "new") ++seed;
    EXPECT_LE(seed, 40);
    EXPECT_EQ(read(true, seed), "new");
  }
}

TEST(Store, RestartsHoweverFullItsLogIs) {
  Scene scene(small_store(1), 1);
  for (std::size_t life = 0; life < 70; ++life) {
    const std::string value(paxos::kLongestValue, static_cast<char>(life));
    scene.ask({0}, value);
    scene.world.kill(1, Place::host);
    scene.world.revive(1, Place::host);
    scene.world.run_until([&] { return scene.world.count(Report::Kind::link_lost) > life; });
    ASSERT_TRUE(scene.ask({0}) == value) << scene.world.told(Report::Kind::stopped);
  }
}

TEST(Store, BringsBackAReplicaThatMissedManyFlushesByASnapshot) {
  const ScratchDirectory directory;
  World world({3, 1, replicas_in(directory, small_store(3)), 0.02});
  Callers callers(world, 3);
  const auto serve = [&](std::size_t count) {
    const std::size_t before = callers.answered();
    return world.run_until(
        [&] {
          callers.step(true);
          return callers.answered() > before + count;
        },
        20 * kSecond);
  };
  world.kill(3, Place::host);
  ASSERT_TRUE(serve(1000));
  world.revive(3, Place::host);
  // No write is chosen from now on unless it has caught up.
  world.kill(2, Place::host);
  ASSERT_TRUE(serve(100));
  // And now it is the only one that has all.
  world.kill(1, Place::host);
  world.revive(2, Place::host);
  ASSERT_TRUE(callers.read_all());
  EXPECT_EQ(callers.violation(), std::nullopt);
}

TEST(Store, SurvivesRandomMessagesFromAClient) {
  const ScratchDirectory directory;
  World world({1, 1, replicas_in(directory, small_store(1))});
  Runtime& stranger = world.add_client(8);
  SeededRandom& random = world.random();
  for (int i = 0; i < 3000; ++i, world.step()) {
    std::vector<std::byte> bytes(random.next() % 40);
    for (std::byte& each : bytes) each = static_cast<std::byte>(random.next() % 3);
    stranger.send({1, static_cast<std::uint16_t>(1 + random.next() % 5)},
                  random.next() % 20 + (i % 2 == 0 ? 0 : 0x100), bytes);
  }
  Callers callers(world, 1);
  EXPECT_TRUE(world.run_until([&] { return callers.step(true), callers.answered() > 50; }));
  EXPECT_EQ(world.told(Report::Kind::stopped) + callers.violation().value_or(""), "");
}

}  // namespace
}  // namespace offpath::test
