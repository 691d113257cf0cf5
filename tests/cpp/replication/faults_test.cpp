/// Power cuts at random moments, judged against the same calls on a plain directory.

#include "cluster.h"
#include "on_doubles.h"
#include "operations.h"

namespace offpath::replication::test {
namespace {

/// One seeded run. It throws `Error` for a broken promise.
class Ordeal {
 public:
  struct Tally {
    std::map<std::string, int> kills;
    int acknowledgements = 0;
    int promotions = 0;
    int copies = 0;
    int tears = 0;
  };

  Ordeal(const Setting& setting, Tally& tally)
      : cluster_(setting), random_(~setting.seed), tally_(tally), owed_(cluster_.size()) {
    create_directory(model_);
  }

  void run() {
    for (int round = 0; round < 3; ++round) {
      const std::size_t choice = random_.next() % 3;
      const std::size_t replica = (cluster_.host() + 1 + random_.next() % (cluster_.size() - 1));
      const std::size_t victim =
          std::array{cluster_.host(), Cluster::kSoc, replica % cluster_.size()}[choice];
      doom(victim);
      while (cluster_.has_doomed()) work();
      ++tally_.kills[std::array{"host", "soc", "replica"}[choice]];
      choice == 0 ? replace_host() : bring_back(victim);
    }
    cluster_.settle();
    for (std::size_t machine = 0; machine < cluster_.size(); ++machine) {
      require_prefix(machine, history_, head());
    }
    tally_.copies += cluster_.news.find("has a whole copy") != std::string::npos ? 1 : 0;
    tally_.tears += cluster_.news.find("torn record") != std::string::npos ? 1 : 0;
  }

 private:
  struct Done {
    Operation operation;
    Position end;
  };

  using History = std::vector<Done>;

  Position head() { return cluster_.primary().store().log().head().position; }

  /// In a sync, at any moment, or just after an fsync has returned.
  void doom(std::size_t victim) {
    const std::uint64_t kind = victim == Cluster::kSoc ? 1 : random_.next() % 3;
    const std::size_t moments = random_.next() % (kind == 1 && victim != Cluster::kSoc ? 250 : 40);
    if (kind < 2) return cluster_.doom(victim, moments, kind == 0);
    for (std::size_t calls = moments; calls > 0; --calls) work();
    synchronize();
    cluster_.doom(victim, 0, false);
  }

  void work() try {
    for (std::size_t turns = random_.next() % 3; turns > 0; --turns) cluster_.take_turns();
    random_.next() % 8 == 0 ? synchronize() : change();
  } catch (const HostLost&) {
    cluster_.kill(cluster_.host());
  }

  void change() {
    const Operation operation = Operation::pick(random_, model_);
    const Position before = head();
    int error = 0;
    try {
      error = operation.run_on(cluster_.volume());
    } catch (const HostLost&) {
      if (head() != before) history_.push_back({operation, head()});
      throw;
    }
    if (const int due = operation.run_in(model_); error != due) {
      fail("call {} on {} and {} gave {}, not {}", static_cast<int>(operation.verb), operation.path,
           operation.other, error, due);
    }
    if (error == 0) history_.push_back({operation, head()});
  }

  void synchronize() {
    const Position position = head();
    if (cluster_.volume().fsync()) return;
    ++tally_.acknowledgements;
    acknowledged_ = position;
    for (std::size_t machine = 0; machine < cluster_.size(); ++machine) {
      if (cluster_[machine].is_live) owed_[machine] = position;
    }
  }

  /// Its files must be what the calls up to that position make.
  void require_prefix(std::size_t machine, const History& history, Position end) {
    const std::filesystem::path due = scratch_ / "prefix";
    replay(due, history, end);
    const std::string has = describe_tree(cluster_.files(machine));
    if (has != describe_tree(due)) {
      fail("machine {} holds no prefix. It has\n{}\nand not\n{}\n{}", machine, has,
           describe_tree(due), cluster_.news);
    }
  }

  static void replay(const std::filesystem::path& root, const History& history, Position end) {
    remove_all(root);
    create_directory(root);
    for (const Done& done : history) {
      if (done.end <= end && done.operation.run_in(root) != 0) fail("the history is impossible");
    }
  }

  /// Recovers a machine that is off, and returns how far it is.
  Position inspect(std::size_t machine) {
    Store store({.directory = cluster_[machine].directory,
                 .news = [this](const std::string& line) { cluster_.news += line + '\n'; }},
                cluster_.wiring_for(machine));
    const Position end = store.log().head().position;
    if (end < owed_[machine]) fail("machine {} lost what it had acknowledged", machine);
    const auto earlier = earlier_.find(epochs_[machine] = store.epoch());
    require_prefix(machine, earlier != earlier_.end() ? earlier->second : history_, end);
    return end;
  }

  void bring_back(std::size_t machine) {
    if (machine != Cluster::kSoc) inspect(machine);
    for (std::size_t calls = random_.next() % 2 * (random_.next() % 90); calls > 0; --calls) work();
    cluster_.start(machine);
  }

  void replace_host() {
    const std::size_t old_host = cluster_.host();
    owed_[old_host] = acknowledged_;
    std::vector<Position> ends(cluster_.size());
    for (std::size_t machine = 0; machine < cluster_.size(); ++machine) {
      if (machine != old_host) cluster_.kill(machine);
      ends[machine] = inspect(machine);
      if (machine != old_host) cluster_.start(machine);
    }
    if (random_.next() % 2 == 0) promote_the_furthest(old_host);
    const Position end = ends[cluster_.host()];
    if (end < acknowledged_) fail("an acknowledged change is lost");
    std::erase_if(history_, [&](const Done& done) { return done.end > end; });
    replay(model_, history_, end);
    cluster_.start(cluster_.host());
  }

  void promote_the_furthest(std::size_t old_host) {
    for (std::size_t machine = 0; cluster_.host() == old_host; ++machine) {
      if (machine == cluster_.size()) fail("no replica could be promoted. {}", cluster_.news);
      try {
        if (machine != old_host) cluster_.promote(machine);
      } catch (const Error& error) {
        cluster_.news += text("{}\n", error.what());
      }
    }
    earlier_[epochs_[old_host]] = history_;
    history_ = earlier_.at(epochs_[cluster_.host()]);
    ++tally_.promotions;
    cluster_.start(old_host);
  }

  Cluster cluster_;
  SeededRandom random_;
  Tally& tally_;
  ScratchDirectory scratch_;
  std::filesystem::path model_ = scratch_ / "model";
  History history_;
  /// Those of lost primaries, by epoch.
  std::map<Epoch, History> earlier_;
  /// Each machine's, when it was last inspected.
  std::map<std::size_t, Epoch> epochs_;
  Position acknowledged_ = 0;
  /// What each machine had acknowledged.
  std::vector<Position> owed_;
};

Setting setting_for(std::uint64_t seed) {
  return {.seed = seed,
          .replicas = 1 + seed % 3,
          .transport = seed % 5 == 0 ? "rdma:roce" : "tcp",
          .lanes = seed % 7 == 0 ? 2U : 1U,
          .plan = plan_of_thirds(),
          .cuts_power = true};
}

class ReplicationFaults : public offpath::test::OnDoubles,
                          public testing::WithParamInterface<std::uint64_t> {};

TEST_P(ReplicationFaults, LoseNothingAcknowledgedAndLeaveEveryReplicaAPrefix) {
  constexpr int kRuns = 102;
  Ordeal::Tally tally;
  for (std::uint64_t seed = GetParam() * kRuns; seed < (GetParam() + 1) * kRuns; ++seed) {
    ASSERT_NO_THROW(Ordeal(setting_for(seed), tally).run()) << "seed " << seed;
  }
  std::cout << text(
      "{} runs: {} hosts, {} SoCs and {} replicas killed, {} fsyncs, {} promotions, "
      "{} runs with a copy, {} with a torn log\n",
      kRuns, tally.kills["host"], tally.kills["soc"], tally.kills["replica"],
      tally.acknowledgements, tally.promotions, tally.copies, tally.tears);
  EXPECT_GT(tally.acknowledgements, kRuns);
  for (const int count : {tally.promotions, tally.copies}) EXPECT_GT(count, 10);
}

INSTANTIATE_TEST_SUITE_P(Half, ReplicationFaults, testing::Values(0, 1));

/// The first complaint of the runs, with a safeguard taken away.
std::string complaint_without(const std::function<void(Setting&)>& remove) try {
  Ordeal::Tally tally;
  for (std::uint64_t seed = 1; seed < 500; ++seed) {
    Setting setting = setting_for(seed);
    remove(setting);
    Ordeal(setting, tally).run();
  }
  return "";
} catch (const Error& error) {
  return error.what();
}

TEST(ReplicationSafeguards, AreEachMissedByTheFaultTest) {
  using testing::HasSubstr;
  EXPECT_THAT(complaint_without([](Setting& its) { its.safeguards.isolates_renames = false; }),
              HasSubstr("holds no prefix"));
  EXPECT_THAT(
      complaint_without([](Setting& its) { its.safeguards.acknowledges_only_synced = false; }),
      HasSubstr("lost what it had acknowledged"));
  EXPECT_THAT(complaint_without([](Setting& its) { its.ignored_syncs = SyncScope::file; }),
              HasSubstr("holds no prefix"));
  EXPECT_NE(complaint_without([](Setting& its) { its.ignored_syncs = SyncScope::data; }), "");
}

}  // namespace
}  // namespace offpath::replication::test
