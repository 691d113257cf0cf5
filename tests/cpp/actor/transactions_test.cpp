/// Transactions under seeded faults.

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "actor/world.h"
#include "scratch_directory.h"
#include "transactions/messages.h"

namespace offpath::test {
namespace {

namespace txn = actor::transactions;

constexpr std::uint64_t kAccounts = 10;
constexpr std::int64_t kOpening = 1000;

struct Committed {
  /// As each key was before.
  std::vector<txn::Item> items;
  std::int64_t total = 0;
  Nanos asked = 0;
  Nanos answered = 0;
};

class Bank {
 public:
  explicit Bank(World& world) : world_(world), client_(world.add_client(9)) {}

  /// Its outcome, if one comes.
  std::optional<txn::Outcome> call(const std::vector<txn::Step>& steps) {
    const std::uint64_t tag = ask(steps);
    world_.run_until([&] { return listen(), outcomes_.contains(tag); }, World::kPatience);
    return outcomes_.contains(tag) ? std::optional(outcomes_[tag]) : std::nullopt;
  }

  bool insist(const std::vector<txn::Step>& steps) {
    for (int tries = 0; tries < 200; ++tries, world_.run_for(10 * kMillisecond)) {
      if (call(steps) == txn::Outcome::committed) return true;
    }
    return false;
  }

  /// With an amount, it opens the accounts.
  static std::vector<txn::Step> on_all(std::int64_t amount) {
    std::vector<txn::Step> steps;
    for (std::uint64_t key = 0; key < kAccounts; ++key) {
      steps.push_back(amount == 0 ? txn::Step{key}
                                  : txn::Step{key, txn::Action::add, 0, amount, 0});
    }
    return steps;
  }

  /// An audit, or a transfer that also reads a third account.
  void step() {
    listen();
    SeededRandom& random = world_.random();
    if (random.next() % 40 != 0) return;
    for (std::uint64_t burst = 1 + random.next() % 3; burst > 0; --burst) {
      const std::uint64_t from = random.next() % kAccounts;
      const std::uint64_t stride = 1 + random.next() % 4;
      const auto amount = static_cast<std::int64_t>(random.next() % 400);
      ask(random.next() % 4 == 0
              ? on_all(0)
              : std::vector<txn::Step>{{from, txn::Action::add, 0, -amount},
                                       {(from + stride) % kAccounts, txn::Action::add, 0, amount},
                                       {(from + 2 * stride) % kAccounts}});
    }
  }

  [[nodiscard]] const std::vector<Committed>& committed() const { return committed_; }

  /// Every audit has the total, no version is written twice, none that was acknowledged is missed
  /// later, and the conflicts have no cycle.
  [[nodiscard]] std::string fault() const {
    using Version = std::pair<std::uint64_t, std::uint64_t>;
    std::map<Version, std::size_t> writers;
    for (std::size_t i = 0; i < committed_.size(); ++i) {
      const Committed& each = committed_[i];
      if (i > 0 && each.items.size() == kAccounts && each.total != kAccounts * kOpening) {
        return text("an audit found {}", each.total);
      }
      for (const txn::Item& item : each.items) {
        if (item.is_written != 0 &&
            !writers.emplace(Version(item.key, item.version + 1), i).second) {
          return "a committed write was lost: its version was written again";
        }
      }
    }
    std::vector<std::set<std::size_t>> later(committed_.size());
    for (std::size_t i = 0; i < committed_.size(); ++i) {
      for (const txn::Item& item : committed_[i].items) {
        auto next = writers.upper_bound({item.key, item.version});
        if (next != writers.end() && next->first.first == item.key && next->second != i) {
          if (committed_[next->second].answered < committed_[i].asked)
            return "a committed write was lost";
          later[i].insert(next->second);
        }
        if (next != writers.begin() && (--next)->first.first == item.key)
          later[next->second].insert(i);
      }
    }
    return has_cycle(later) ? "the conflicts have a cycle" : "";
  }

 private:
  static bool has_cycle(const std::vector<std::set<std::size_t>>& later) {
    std::vector<std::size_t> before(later.size());
    for (const auto& each : later) {
      for (const std::size_t next : each) ++before[next];
    }
    std::vector<std::size_t> order;
    for (std::size_t i = 0; i < later.size(); ++i) {
      if (before[i] == 0) order.push_back(i);
    }
    for (std::size_t i = 0; i < order.size(); ++i) {
      for (const std::size_t next : later[order[i]]) {
        if (--before[next] == 0) order.push_back(next);
      }
    }
    return order.size() < later.size();
  }

  std::uint64_t ask(const std::vector<txn::Step>& steps) {
    asked_.push_back(World::time());
    client_.send(txn::kCoordinator, 0, bytes_in(std::uint64_t{asked_.size()}),
                 std::as_bytes(std::span(steps)));
    return asked_.size();
  }

  void listen() {
    while (const auto message = client_.receive({})) {
      Bytes items = message->bytes;
      const auto result = take<txn::Result>(items).value_or(txn::Result{});
      ASSERT_TRUE(outcomes_.emplace(result.tag, result.outcome).second);
      if (result.outcome != txn::Outcome::committed) continue;
      Committed& done =
          committed_.emplace_back(Committed{{}, 0, asked_.at(result.tag - 1), World::time()});
      actor::for_each_item<txn::Item>(items, [&](const txn::Item& item, Bytes value) {
        done.items.push_back(item);
        done.total += take<std::int64_t>(value).value_or(0);
      });
    }
  }

  World& world_;
  Runtime& client_;
  std::vector<Nanos> asked_;
  std::map<std::uint64_t, txn::Outcome> outcomes_;
  std::vector<Committed> committed_;
};

World::Cast banks_in(const ScratchDirectory& directory, txn::Settings settings) {
  settings.directory = directory / "coordinator";
  settings.log_bytes = 1U << 20U;
  settings.tick = std::chrono::milliseconds(8);
  return [settings](Runtime& runtime, std::uint16_t group, Place place) {
    txn::spawn_group(runtime, group, place, settings, unmoving);
  };
}

/// What went wrong, and how many were committed.
std::pair<std::string, std::size_t> bank_under_faults(std::uint64_t seed,
                                                      const txn::Settings& settings) {
  const ScratchDirectory directory;
  World world({static_cast<std::uint16_t>(settings.participants),
               static_cast<std::uint16_t>(1 + seed % 2), banks_in(directory, settings),
               seed % 3 * 0.02, seed});
  Bank bank(world);
  if (!bank.insist(Bank::on_all(kOpening))) return {"the accounts were not opened", 0};
  world.torment(
      8, [&] { return bank.step(), bank.committed().size(); }, [] { return 1; });
  if (!bank.insist(Bank::on_all(0))) return {"the bank does not recover", 0};
  return {bank.fault() + world.told(Report::Kind::stopped), bank.committed().size()};
}

TEST(BankFaults, LeaveItSerializableAndConserveTheTotal) {
  const char* wanted = secure_getenv("OFFPATH_TEST_SEEDS");
  const std::uint64_t seeds = wanted != nullptr ? std::stoull(wanted) : 10;
  std::size_t all = 0;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    const auto [fault, committed] = bank_under_faults(seed, {.participants = 2 + seed % 4 / 3});
    EXPECT_EQ(fault, "") << seed;
    all += committed;
  }
  std::cout << all << " committed\n";
  EXPECT_GT(all, 100 * seeds);
}

TEST(BankFaults, WouldShowWithoutEachSafeguard) {
  for (bool txn::Settings::*safeguard :
       {&txn::Settings::acknowledges_only_synced, &txn::Settings::takes_locks}) {
    txn::Settings settings;
    settings.*safeguard = false;
    std::uint64_t seed = 1;
    const auto is_shown = testing::Matches(testing::ContainsRegex("was lost|cycle|audit"));
    while (seed <= 30 && !is_shown(bank_under_faults(seed, settings).first)) ++seed;
    EXPECT_LE(seed, 30);
    std::cout << "first shown by seed " << seed << '\n';
  }
}

TEST(Bank, RefusesWhatMustNotBeAndChangesNothingThen) {
  const ScratchDirectory directory;
  World world({2, 1, banks_in(directory, {})});
  Bank bank(world);
  ASSERT_TRUE(bank.insist(Bank::on_all(kOpening)));
  const txn::Step gain{1, txn::Action::add, 0, 5};
  EXPECT_EQ(bank.call({gain, {2, txn::Action::add, 0, -kOpening - 1}}), txn::Outcome::refused);
  EXPECT_EQ(bank.call({gain, {2, txn::Action::add, 0, INT64_MAX}}), txn::Outcome::refused);
  EXPECT_EQ(bank.call({gain, {.key = 2, .expected_version = 7}}), txn::Outcome::refused);
  EXPECT_EQ(bank.call({gain, gain}), txn::Outcome::invalid);
  EXPECT_EQ(bank.call({{1, txn::Action::write, 8}}), txn::Outcome::invalid);
  EXPECT_EQ(bank.call({}), txn::Outcome::invalid);
  EXPECT_EQ(bank.call(Bank::on_all(0)), txn::Outcome::committed);
  EXPECT_EQ(bank.committed().back().total, kAccounts * kOpening);
}

}  // namespace
}  // namespace offpath::test
