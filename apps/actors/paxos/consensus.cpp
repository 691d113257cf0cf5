/// Multi-Paxos: a replica as acceptor and as candidate. `Leader` has the rest.

#include <algorithm>
#include <bit>
#include <utility>

#include "paxos/leader.h"
#include "system/random.h"

namespace offpath::actor::paxos {
namespace {

constexpr std::uint64_t kElectionTicks = 10;

enum class Role : std::uint8_t { recovering, follower, candidate, leader };

struct Candidacy {
  struct Best {
    Ballot ballot = 0;
    ObjectId batch = ObjectId::none;
  };

  bool has_asked = false;
  /// A bit for each replica.
  std::uint32_t promises = 0;
  std::array<std::uint64_t, kMostReplicas> votes{};
  /// The highest vote for each slot after those that are chosen.
  std::array<Best, kWindow> best{};
};

struct Standing {
  Role role = Role::recovering;
  Ledger ledger;
  Ballot highest_seen = 0;
  /// Whose promise is being written.
  Prepare owed{};
  /// The leader's latest.
  std::uint64_t round = 0;
  std::uint64_t ticks_left = 0;
  bool may_catch_up = true;
  SeededRandom random{0};
  Candidacy candidacy;
  Leadership leadership;
};

/// The work of one handler.
class Turn {
 public:
  Turn(Context& context, const Settings& settings, Standing& own) noexcept
      : context_(context), settings_(settings), own_(own), ledger_(own.ledger) {}

  void on_message(const Message& message) {
    const std::size_t group = message.from.group;
    if (message.type == static_cast<std::uint32_t>(Type::command)) return on_command(message);
    if (group == context_.self().group) return on_own(message.type, message.bytes);
    if (group <= settings_.replicas && own_.role != Role::recovering) {
      on_peer(group - 1, static_cast<Type>(message.type), message.bytes);
    }
  }

  void on_tick() {
    own_.may_catch_up = true;
    if (own_.role == Role::leader) {
      if (!leader().on_tick(2 * kElectionTicks)) follow();
    } else if (own_.role != Role::recovering && own_.ticks_left-- == 0) {
      stand();
    }
  }

 private:
  [[nodiscard]] std::uint32_t self() const noexcept { return context_.self().group - 1; }
  Leader leader() noexcept { return {context_, settings_, ledger_, own_.leadership}; }

  [[nodiscard]] std::uint32_t likely_leader() const noexcept {
    const std::uint32_t last = leader_of(std::max(ledger_.promised(), own_.highest_seen));
    return last != self() && last < settings_.replicas ? last : (self() + 1) % settings_.replicas;
  }

  void on_command(const Message& message) {
    Bytes rest = message.bytes;
    std::optional<Command> command = take<Command>(rest);
    if (!command) return;
    command->client = message.from;
    if (command->following() != rest.size() || command->verb > Verb::remove ||
        command->key_length == 0 ||
        command->value_length > (command->verb == Verb::put ? kLongestValue : 0)) {
      return answer(context_, *command, Outcome::invalid);
    }
    if (own_.role == Role::leader) return leader().on_command(*command, rest);
    answer(context_, *command, Outcome::not_leader, {}, likely_leader());
  }

  void on_own(std::uint32_t type, Bytes body) {
    if (type == static_cast<std::uint32_t>(journal::Type::scanned)) return recover(body);
    const std::uint64_t number = take<std::uint64_t>(body).value_or(0);
    if (type == static_cast<std::uint32_t>(journal::Type::synced)) return on_synced(number);
    if (static_cast<Type>(type) == Type::flushed && own_.role == Role::recovering) {
      ledger_.begin(context_, settings_.memtable_bytes, number);
      hand_over(context_, kJournal, journal::Type::scan, bytes_in(journal::Scan{}));
    } else if (static_cast<Type>(type) == Type::written) {
      ledger_.note_flushed(context_, number);
      if (own_.role == Role::leader) leader().advance();
    } else if (static_cast<Type>(type) == Type::installed && number > ledger_.chosen()) {
      follow();
      ledger_.jump_to(context_, number);
      acknowledge();
    }
  }

  void recover(Bytes body) {
    const auto scanned = take<journal::Scanned>(body).value_or(journal::Scanned{});
    for_each_item<journal::Entry>(body, [&](const journal::Entry& entry, Bytes value) {
      ledger_.recover(context_, entry.key, value);
    });
    if (scanned.next != 0) {
      return hand_over(context_, kJournal, journal::Type::scan,
                       bytes_in(journal::Scan{scanned.next}));
    }
    ledger_.end_recovery(context_);
    own_.random = SeededRandom(scanned.lives << 8U | self());
    follow();
    // A new store need not wait for a leader that it never had.
    if (ledger_.promised() == 0 && self() == 0) stand();
  }

  void on_synced(std::uint64_t ticket) {
    const Index before = ledger_.durable();
    ledger_.note_synced(context_, ticket);
    if (own_.role == Role::leader) return leader().advance();
    if (ledger_.durable() > before) acknowledge();
    if (!ledger_.is_promise_durable()) return;
    if (own_.role == Role::candidate && !std::exchange(own_.candidacy.has_asked, true)) {
      for_each_other(context_, settings_, [&](std::size_t replica) {
        post(context_, consensus_of(replica), Type::prepare,
             Prepare{ledger_.promised(), ledger_.chosen()});
      });
      count_promise(self());
    }
    if (const Prepare owed = std::exchange(own_.owed, {}); owed.ballot != 0) send_promise(owed);
  }

  void on_peer(std::size_t replica, Type type, Bytes body) {
    Bytes front = body;
    const Ballot ballot = take<Ballot>(front).value_or(0);
    const bool asks = type == Type::prepare || type == Type::accept;
    if (ballot == 0 || ballot > UINT64_MAX / 2 || (asks && leader_of(ballot) != replica)) return;
    own_.highest_seen = std::max(own_.highest_seen, ballot);
    if (asks && ballot < ledger_.promised()) {
      post(context_, consensus_of(replica), Type::refusal, ledger_.promised());
    } else if (type == Type::prepare) {
      if (const auto prepare = take<Prepare>(body)) on_prepare(*prepare);
    } else if (type == Type::accept) {
      if (const auto accept = take<Accept>(body)) on_accept(*accept, body);
    } else if (type == Type::refusal) {
      if (ballot > ledger_.promised() && own_.role != Role::follower) follow();
    } else if (ballot != ledger_.promised()) {
      return;
    } else if (type == Type::ack && own_.role == Role::leader) {
      if (const auto ack = take<Ack>(body)) leader().on_ack(replica, *ack);
    } else if (type == Type::vote && own_.role == Role::candidate) {
      if (const auto vote = take<Vote>(body)) on_vote(replica, *vote, body);
    } else if (type == Type::promise && own_.role == Role::candidate) {
      const auto promise = take<Promise>(body);
      if (promise && promise->votes == own_.candidacy.votes[replica]) count_promise(replica);
    }
  }

  /// Gives up leading or standing, and waits anew for a leader.
  void follow() {
    if (own_.role == Role::leader) leader().end(likely_leader());
    for (Candidacy::Best& best : own_.candidacy.best) replace(context_, best.batch);
    own_.role = Role::follower;
    own_.ticks_left = kElectionTicks + own_.random.next() % kElectionTicks;
  }

  void raise_promise(Ballot ballot) {
    follow();
    own_.round = 0;
    ledger_.promise(context_, ballot);
  }

  void on_prepare(const Prepare& prepare) {
    if (prepare.ballot == ledger_.promised() || prepare.chosen < ledger_.chosen()) return;
    raise_promise(prepare.ballot);
    own_.owed = prepare;
  }

  void send_promise(const Prepare& prepare) {
    if (prepare.ballot != ledger_.promised() || prepare.chosen < ledger_.chosen()) return;
    const ActorId candidate = consensus_of(leader_of(prepare.ballot));
    Promise promise{prepare.ballot};
    for (Index index = ledger_.last(); index > prepare.chosen; --index, ++promise.votes) {
      const Ledger::Slot& slot = ledger_.slot(context_, index);
      post(context_, candidate, Type::vote, Vote{prepare.ballot, index, slot.ballot},
           context_.bytes(slot.batch));
    }
    post(context_, candidate, Type::promise, promise);
  }

  void on_accept(const Accept& accept, Bytes batch) {
    accept.ballot > ledger_.promised() ? raise_promise(accept.ballot) : follow();
    own_.round = std::max(own_.round, accept.round);
    ledger_.choose(context_, accept.chosen);
    if (accept.index == ledger_.matched() + 1 && accept.index <= ledger_.chosen() + kWindow &&
        batch.size() <= kBatchBytes && ledger_.has_room()) {
      ledger_.accept_next(context_, object_from(context_, batch));
      // The answer follows the sync, unless the slot is chosen and needs none.
      if (accept.index > accept.chosen) return;
      ledger_.choose(context_, accept.chosen);
    }
    if (ledger_.matched() < accept.base && std::exchange(own_.may_catch_up, false)) {
      const std::uint64_t group = leader_of(accept.ballot) + 1;
      hand_over(context_, kTables, Type::catch_up, bytes_in(group));
    }
    acknowledge();
  }

  void acknowledge() {
    const Ballot ballot = ledger_.promised();
    if (leader_of(ballot) == self()) return;
    post(context_, consensus_of(leader_of(ballot)), Type::ack,
         Ack{ballot, ledger_.matched(), ledger_.durable(), own_.round});
  }

  void stand() {
    if (!ledger_.has_room()) return follow();
    raise_promise((std::max(ledger_.promised(), own_.highest_seen) / 256 + 1) * 256 + self());
    own_.role = Role::candidate;
    own_.candidacy = {};
  }

  void on_vote(std::size_t replica, const Vote& vote, Bytes batch) {
    const Index place = vote.index - ledger_.chosen() - 1;
    if (place >= kWindow || batch.size() > kBatchBytes) return;
    ++own_.candidacy.votes[replica];
    Candidacy::Best& best = own_.candidacy.best[place];
    if (vote.accepted_in <= best.ballot || !settings_.adopts_votes) return;
    best.ballot = vote.accepted_in;
    replace(context_, best.batch, object_from(context_, batch));
  }

  void count_promise(std::size_t replica) {
    Candidacy& candidacy = own_.candidacy;
    candidacy.promises |= 1U << replica;
    if (2 * static_cast<std::size_t>(std::popcount(candidacy.promises)) <= settings_.replicas)
      return;
    // Slots are accepted without gaps, so the votes have none.
    for (Candidacy::Best& best : candidacy.best) {
      const Index index = ledger_.matched() + 1;
      const Ledger::Slot own =
          index <= ledger_.last() ? ledger_.slot(context_, index) : Ledger::Slot{};
      if (own.ballot == 0 && best.ballot == 0) break;
      ledger_.accept_next(context_, own.ballot >= best.ballot
                                        ? own.batch
                                        : std::exchange(best.batch, ObjectId::none));
    }
    follow();
    own_.role = Role::leader;
    leader().begin();
  }

  Context& context_;
  const Settings& settings_;
  Standing& own_;
  Ledger& ledger_;
};

struct Consensus {
  using State = Standing;

  void init(Context& context, State& /*own*/) const {
    if (context.self().group > settings.replicas) fail("its group is not one of the replicas'");
    hand_over(context, kTables, Type::ask_flushed, {});
    context.set_alarm(settings.tick);
  }
  void on_message(Context& context, State& own, const Message& message) const {
    Turn(context, settings, own).on_message(message);
  }
  void on_alarm(Context& context, State& own) const {
    context.set_alarm(settings.tick);
    Turn(context, settings, own).on_tick();
  }

  Settings settings;
};

}  // namespace

void spawn_consensus(Runtime& runtime, const Settings& settings, const ActorOptions& options) {
  runtime.spawn<Consensus>(kConsensus, options, settings);
}

}  // namespace offpath::actor::paxos
