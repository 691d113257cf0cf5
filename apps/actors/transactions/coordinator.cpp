/// A transaction reads its keys and locks those that it writes; reads the others' versions again;
/// logs what it writes, which commits it; and then has the participants apply that.
///
/// There is one answer to every failure. A participant that has restarted or fallen silent, or
/// whose coordinator has restarted, begins a new epoch: what is undecided there aborts, and it is
/// loaded from the log, which has all that is decided.

#include <algorithm>
#include <bit>
#include <utility>

#include "packet/hash.h"
#include "transactions/messages.h"

namespace offpath::actor::transactions {
namespace {

constexpr std::size_t kMostOpen = 4096;
constexpr std::uint32_t kPatienceTicks = 10;
/// The phase in which only the journal is awaited.
constexpr auto kLogging = static_cast<Type>(journal::Type::append);

struct Access {
  Step step;
  std::uint64_t version;
  ObjectId before;
  ObjectId after;
  std::uint32_t owner;
};

/// Its accesses follow it in its object. Sets of participants are bits.
struct Transaction {
  std::uint64_t id;
  std::uint64_t tag;
  ActorId client;
  Type phase;
  std::uint32_t involved;
  std::uint32_t awaited;
  std::uint32_t ticks;
  std::uint32_t steps;
  /// The next that waits for the journal.
  std::uint64_t next_logged;

  std::span<Access> accesses() noexcept {
    return {reinterpret_cast<Access*>(this + 1), std::min<std::size_t>(steps, kMostSteps)};
  }
};

struct Session {
  std::uint64_t epoch = 0;
  bool is_loaded = false;
  /// While it loads: the journal's next key, and the ticks since it last answered.
  std::uint64_t next_key = 0;
  std::uint32_t ticks = 0;
};

struct Books {
  /// By their ids' low bits. An id goes up by `kMostOpen` each time that its place is used.
  std::array<ObjectId, kMostOpen> open{};
  std::array<std::uint16_t, kMostOpen> free_places{};
  std::size_t used_places = 0;
  std::size_t free_count = 0;
  std::uint64_t begun = 0;
  std::uint64_t first_logged = 0;
  std::uint64_t last_logged = 0;
  std::uint64_t last_epoch = 0;
  std::array<Session, kMostParticipants> sessions{};
};

/// The work of one handler.
class Round {
 public:
  Round(Context& context, const Settings& settings, Books& books) noexcept
      : context_(context), settings_(settings), books_(books) {}

  void on_message(const Message& message) {
    Bytes body = message.bytes;
    if (message.from == ActorId{kCoordinator.group, kJournal}) {
      if (message.type == static_cast<std::uint32_t>(journal::Type::scanned)) return load(body);
      return on_logged(take<std::uint64_t>(body).value_or(0));
    }
    if (static_cast<Type>(message.type) == Type::request) {
      if (const auto tag = take<std::uint64_t>(body)) begin(message.from, *tag, body);
    } else if (message.from.number == kParticipant &&
               message.from.group <= settings_.participants) {
      if (const auto reply = take<Reply>(body)) on_reply(message.from.group - 1, *reply, body);
    }
  }

  void on_tick() {
    std::uint32_t silent = 0;
    for_each_open([&](Transaction& each) {
      if (++each.ticks > kPatienceTicks) silent |= each.awaited;
    });
    for (std::size_t i = 0; i < settings_.participants && books_.last_epoch != 0; ++i) {
      Session& session = books_.sessions[i];
      if (!session.is_loaded ? ++session.ticks > kPatienceTicks : (silent >> i & 1U) != 0) reset(i);
    }
  }

 private:
  [[nodiscard]] std::uint32_t owner_of(std::uint64_t key) const noexcept {
    return packet::scaled(packet::hash_of(key, 0), settings_.participants);
  }

  Transaction* find(std::uint64_t id) {
    const ObjectId object = books_.open[id % kMostOpen];
    Transaction* found = object != ObjectId::none ? &context_.get<Transaction>(object) : nullptr;
    return found != nullptr && found->id == id ? found : nullptr;
  }

  template <class Visit>
  void for_each_open(Visit visit) {
    for (const ObjectId each : std::span(books_.open).first(books_.used_places)) {
      if (each != ObjectId::none) visit(context_.get<Transaction>(each));
    }
  }

  /// Counts the steps, unless it must turn them down.
  Outcome examine(Bytes steps, std::size_t& count) const {
    std::array<std::uint64_t, kMostSteps> keys{};
    bool is_valid = true;
    bool is_available = books_.free_count > 0 || books_.used_places < kMostOpen;
    const bool is_whole = for_each_item<Step>(steps, [&](const Step& step, Bytes value) {
      is_valid = is_valid && count < kMostSteps && step.action <= Action::add &&
                 value.size() <= (step.action == Action::write ? kLongestValue : 0) &&
                 std::count(keys.begin(), keys.begin() + count, step.key) == 0;
      if (is_valid) keys[count++] = step.key;
      is_available &= books_.sessions[owner_of(step.key)].is_loaded;
    });
    if (!is_whole || !is_valid || count == 0) return Outcome::invalid;
    return is_available ? Outcome::committed : Outcome::unavailable;
  }

  void begin(ActorId client, std::uint64_t tag, Bytes steps) {
    std::size_t count = 0;
    if (const Outcome outcome = examine(steps, count); outcome != Outcome::committed) {
      post(context_, client, Type::result, Result{tag, outcome});
      return;
    }
    const std::size_t place =
        books_.free_count > 0 ? books_.free_places[--books_.free_count] : books_.used_places++;
    books_.open[place] = context_.allocate(sizeof(Transaction) + count * sizeof(Access));
    auto& made = context_.get<Transaction>(books_.open[place]);
    made.id = ++books_.begun * kMostOpen + place;
    made.tag = tag;
    made.client = client;
    for_each_item<Step>(steps, [&](const Step& step, Bytes value) {
      ++made.steps;
      made.accesses().back() = {
          step, 0, ObjectId::none,
          step.action == Action::write ? object_from(context_, value) : ObjectId::none,
          owner_of(step.key)};
      made.involved |= 1U << owner_of(step.key);
    });
    enter(made, Type::lock);
  }

  /// Sends the phase's orders.
  void enter(Transaction& transaction, Type phase) {
    transaction.phase = phase;
    transaction.awaited = transaction.ticks = 0;
    for (std::uint32_t left = transaction.involved; left != 0; left &= left - 1) {
      const auto participant = static_cast<std::uint32_t>(std::countr_zero(left));
      Packer items;
      for (const Access& access : transaction.accesses()) {
        const bool writes = access.step.action != Action::read;
        if (access.owner != participant ||
            (phase != Type::lock && writes == (phase == Type::validate))) {
          continue;
        }
        const Bytes value = phase == Type::commit ? context_.bytes(access.after) : Bytes();
        items.add(Item{access.step.key, access.version + (phase == Type::commit ? 1 : 0),
                       static_cast<std::uint32_t>(value.size()), writes && settings_.takes_locks},
                  value);
      }
      if (items.empty()) continue;
      transaction.awaited |= 1U << participant;
      order(participant, phase, transaction.id, items.bytes());
    }
    if (transaction.awaited == 0) leave_phase(transaction);
  }

  void order(std::size_t participant, Type type, std::uint64_t id, Bytes items) {
    post(context_, {static_cast<std::uint16_t>(participant + 1), kParticipant}, type,
         Order{books_.sessions[participant].epoch, id}, items);
  }

  void on_reply(std::size_t participant, const Reply& reply, Bytes items) {
    Session& session = books_.sessions[participant];
    if (reply.order.epoch != session.epoch || session.epoch == 0) return;
    if (reply.verdict == Verdict::other_epoch) return reset(participant);
    if (reply.to >= Type::reset) {
      session.ticks = 0;
      session.is_loaded = reply.to == Type::load_last;
      if (!session.is_loaded) scan(session.next_key, session.epoch);
      return;
    }
    Transaction* transaction = find(reply.order.transaction);
    if (transaction == nullptr || transaction->phase != reply.to) return;
    if (reply.verdict != Verdict::yes && reply.to <= Type::validate) {
      return give_up(*transaction, Outcome::conflict);
    }
    for_each_item<Item>(items, [&](const Item& item, Bytes value) {
      for (Access& access : transaction->accesses()) {
        if (access.step.key != item.key || value.size() > kLongestValue) continue;
        access.version = item.version;
        replace(context_, access.before, object_from(context_, value));
      }
    });
    transaction->awaited &= ~(1U << participant);
    if (transaction->awaited == 0) leave_phase(*transaction);
  }

  void leave_phase(Transaction& transaction) {
    if (transaction.phase == Type::lock) {
      if (!compute(transaction)) return give_up(transaction, Outcome::refused);
      enter(transaction, Type::validate);
    } else if (transaction.phase == Type::validate) {
      log(transaction);
    } else {
      close(transaction);
    }
  }

  /// Makes the values of its sums. False if it is to be refused.
  bool compute(Transaction& transaction) {
    return std::ranges::all_of(transaction.accesses(), [&](Access& access) {
      const Step& step = access.step;
      if (step.expected_version != Step::kAnyVersion && step.expected_version != access.version) {
        return false;
      }
      if (step.action != Action::add) return true;
      const Bytes before = bytes_or_none(context_, access.before);
      access.after = context_.allocate(std::max(before.size(), sizeof step.operand));
      copy_to(before, context_.bytes(access.after).data());
      auto& sum = context_.get<std::int64_t>(access.after);
      return !__builtin_add_overflow(sum, step.operand, &sum) && sum >= 0;
    });
  }

  void log(Transaction& transaction) {
    Packer entries;
    for (const Access& access : transaction.accesses()) {
      if (access.step.action == Action::read) continue;
      const Bytes value = context_.bytes(access.after);
      entries.add(journal::Entry{access.step.key, sizeof access.version + value.size()},
                  bytes_in(access.version + 1), value);
    }
    if (entries.empty()) return commit(transaction);
    transaction.phase = kLogging;
    Transaction* last = books_.first_logged != 0 ? find(books_.last_logged) : nullptr;
    (last != nullptr ? last->next_logged : books_.first_logged) = transaction.id;
    books_.last_logged = transaction.id;
    hand_over(context_, kJournal, journal::Type::append, bytes_in(transaction.id), entries.bytes());
  }

  void on_logged(std::uint64_t id) {
    while (find(id) != nullptr && find(id)->phase == kLogging) {
      Transaction& first = *find(books_.first_logged);
      books_.first_logged = first.next_logged;
      commit(first);
    }
  }

  void commit(Transaction& transaction) {
    Packer items;
    for (const Access& access : transaction.accesses()) {
      const Bytes value = bytes_or_none(context_, access.before);
      items.add(Item{access.step.key, access.version, static_cast<std::uint32_t>(value.size()),
                     access.step.action != Action::read},
                value);
    }
    post(context_, transaction.client, Type::result, Result{transaction.tag}, items.bytes());
    enter(transaction, Type::commit);
  }

  void give_up(Transaction& transaction, Outcome outcome) {
    post(context_, transaction.client, Type::result, Result{transaction.tag, outcome});
    enter(transaction, Type::abort);
  }

  void close(Transaction& transaction) {
    for (Access& access : transaction.accesses()) {
      replace(context_, access.before);
      replace(context_, access.after);
    }
    const std::size_t place = transaction.id % kMostOpen;
    books_.free_places[books_.free_count++] = place;
    replace(context_, books_.open[place]);
  }

  void reset(std::size_t participant) {
    books_.sessions[participant] = {++books_.last_epoch};
    const std::uint32_t bit = 1U << participant;
    for_each_open([&](Transaction& each) {
      if ((each.involved & bit) == 0) return;
      each.involved &= ~bit;
      each.awaited &= ~bit;
      if (each.phase <= Type::validate) return give_up(each, Outcome::unavailable);
      if (each.phase != kLogging && each.awaited == 0) close(each);
    });
    order(participant, Type::reset, 0, {});
  }

  void scan(std::uint64_t from, std::uint64_t epoch) {
    hand_over(context_, kJournal, journal::Type::scan, bytes_in(journal::Scan{from, epoch}));
  }

  void load(Bytes entries) {
    const auto scanned = take<journal::Scanned>(entries).value_or(journal::Scanned{});
    if (books_.last_epoch == 0) {
      books_.last_epoch = scanned.lives << 32U;
      for (std::size_t i = 0; i < settings_.participants; ++i) reset(i);
      return;
    }
    const auto session = std::ranges::find(books_.sessions, scanned.cookie, &Session::epoch);
    if (session == books_.sessions.end()) return;
    const std::size_t participant = session - books_.sessions.begin();
    // An item is as long as its entry.
    Packer items;
    for_each_item<journal::Entry>(entries, [&](const journal::Entry& entry, Bytes value) {
      const std::uint64_t version = take<std::uint64_t>(value).value_or(0);
      if (owner_of(entry.key) != participant) return;
      items.add(Item{entry.key, version, static_cast<std::uint32_t>(value.size())}, value);
    });
    session->next_key = scanned.next;
    order(participant, scanned.next != 0 ? Type::load : Type::load_last, 0, items.bytes());
  }

  Context& context_;
  const Settings& settings_;
  Books& books_;
};

struct Coordinator {
  using State = Books;

  void init(Context& context, State& /*books*/) const {
    hand_over(context, kJournal, journal::Type::scan, bytes_in(journal::Scan{UINT64_MAX}));
    context.set_alarm(settings.tick);
  }
  void on_message(Context& context, State& books, const Message& message) const {
    Round(context, settings, books).on_message(message);
  }
  void on_alarm(Context& context, State& books) const {
    context.set_alarm(settings.tick);
    Round(context, settings, books).on_tick();
  }

  Settings settings;
};

}  // namespace

void spawn_group(Runtime& runtime, std::uint16_t group, Place place, const Settings& settings,
                 const Placing& placing) {
  require_range("the number of participants", settings.participants, 1, kMostParticipants);
  const auto options = [&](const char* name, std::size_t quota) {
    return placing(
        {.name = name, .quota_bytes = quota, .time_limit = kAppTimeLimit, .restarts = true});
  };
  // The smallest records take five times their room in the log.
  spawn_participant(runtime, options("participant", 3 * settings.log_bytes));
  if (group != kCoordinator.group) return;
  if (place == Place::host) std::filesystem::create_directories(settings.directory);
  runtime.spawn<Coordinator>(kCoordinator.number,
                             options("coordinator", kMostOpen * kMostSteps * 3 * kLongestValue),
                             settings);
  journal::spawn(runtime, kJournal,
                 {settings.directory / "log", settings.log_bytes, "transactions", settings.sync,
                  settings.acknowledges_only_synced});
}

}  // namespace offpath::actor::transactions
