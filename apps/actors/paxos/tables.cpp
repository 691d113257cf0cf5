/// The two actors around LevelDB, which compacts by itself.

#include <map>
#include <utility>

#include "paxos/database.h"

namespace offpath::actor::paxos {
namespace {

constexpr std::chrono::seconds kSnapshotsKeptFor{10};
/// A fetch is repeated after so many of the leader's ticks without an answer.
constexpr unsigned kTicksPerFetch = 4;

/// Serves the Gets that the memtable could not.
struct Reader {
  void on_message(Context& context, const Message& message) {
    if (message.from.group != context.self().group) return;
    for_each_item<Command>(message.bytes, [&](const Command& command, Bytes key) {
      const bool is_found = database->get(key, value);
      answer(context, command, is_found ? Outcome::done : Outcome::not_found,
             is_found ? bytes_of(value) : Bytes());
    });
  }

  std::shared_ptr<Database> database;
  std::string value{};
};

/// Writes frozen memtables, and passes snapshots to and from replicas that have fallen behind.
class Tables {
 public:
  Tables(std::shared_ptr<Database> database, std::size_t replicas)
      : database_(std::move(database)), replicas_(replicas) {}

  void on_message(Context& context, const Message& message) {
    const auto type = static_cast<Type>(message.type);
    const bool is_own = message.from.group == context.self().group;
    if (is_own && type == Type::ask_flushed) {
      return hand_over(context, kConsensus, Type::flushed, bytes_in(database_->index()));
    }
    if (is_own && type == Type::catch_up) {
      if (idle_ticks_++ % kTicksPerFetch == 0) fetch(context, message.as<Index>().value_or(0));
      return;
    }
    Bytes rest = message.bytes;
    const std::optional<Part> part = take<Part>(rest);
    if (!part || message.from.group > replicas_) return;
    if (is_own && type == Type::part) take_part(context, *part, rest);
    if (!is_own && type == Type::fetch) serve(context, message.from, *part, rest);
    if (!is_own && type == Type::snapshot) install(context, message.from.group, *part, rest);
  }

  void on_alarm(Context& /*context*/) { snapshots_.clear(); }

 private:
  void take_part(Context& context, const Part& part, Bytes pairs) {
    if (part.number == 0) frozen_.clear();
    frozen_.insert(frozen_.end(), pairs.begin(), pairs.end());
    if (part.is_last != 0 && part.index > database_->index())
      database_->update(frozen_, part.index);
    hand_over(context, kMemtable, part.is_last != 0 ? Type::written : Type::part_taken,
              bytes_in(part.index));
  }

  /// Any two snapshots of one index are the same, on whichever replica.
  void serve(Context& context, ActorId to, Part wanted, Bytes after) {
    Database::Snapshot& snapshot = snapshots_[to.group];
    if (!snapshot.iterator || snapshot.index != wanted.index) snapshot = database_->snapshot();
    if (snapshot.index != wanted.index) {
      wanted = {snapshot.index};
      after = {};
    }
    Packer pairs;
    wanted.is_last = Database::read(snapshot, after, pairs) ? 1 : 0;
    post(context, to, Type::snapshot, wanted, pairs.bytes());
    context.set_alarm(kSnapshotsKeptFor);
  }

  void fetch(Context& context, std::uint16_t group) {
    post(context, {group, kTables}, Type::fetch, wanted_, bytes_of(last_key_));
  }

  void install(Context& context, std::uint16_t group, const Part& part, Bytes pairs) {
    if (part.index <= database_->index()) return;
    if (part.number == 0 && part.index != wanted_.index) {
      database_->begin_install();
      wanted_ = {part.index};
    }
    if (part.index != wanted_.index || part.number != wanted_.number) return;
    const bool is_sound = for_each_item<Pair>(pairs, [&](const Pair& pair, Bytes rest) {
      last_key_ = text_of(rest.first(std::min<std::size_t>(pair.key_length, UINT8_MAX)));
    });
    if (!is_sound) return;
    database_->install(pairs);
    ++wanted_.number;
    idle_ticks_ = 1;
    if (part.is_last == 0) return fetch(context, group);
    database_->finish_install(part.index);
    wanted_ = {};
    last_key_.clear();
    hand_over(context, kConsensus, Type::installed, bytes_in(part.index));
  }

  std::shared_ptr<Database> database_;
  std::size_t replicas_;
  std::vector<std::byte> frozen_;
  /// By the group that fetches it.
  std::map<std::uint16_t, Database::Snapshot> snapshots_;
  /// Of the one that is being installed.
  Part wanted_;
  std::string last_key_;
  unsigned idle_ticks_ = 0;
};

}  // namespace

void spawn_tables(Runtime& runtime, Place place, const Settings& settings) {
  const auto database = place == Place::host ? std::make_shared<Database>(settings) : nullptr;
  const auto options = [](const char* name) {
    return ActorOptions{.name = name, .time_limit = {}, .blocks = true, .restarts = true};
  };
  runtime.spawn<Tables>(kTables, options("tables"), database, settings.replicas);
  runtime.spawn<Reader>(kReader, options("reader"), database);
}

}  // namespace offpath::actor::paxos
