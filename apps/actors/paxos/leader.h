#pragma once

#include "paxos/protocol.h"

namespace offpath::actor::paxos {

/// What a replica keeps while it leads.
struct Leadership {
  struct Follower {
    /// 0 until it has answered.
    Index next = 0;
    Index matched = 0;
    Index matched_at_last_tick = 0;
    Index durable = 0;
    std::uint64_t round = 0;
    std::uint64_t silent_ticks = 0;
  };
  /// Commands end to end, in an object.
  struct Queue {
    ObjectId object = ObjectId::none;
    std::size_t size = 0;
  };

  std::array<Follower, kMostReplicas> followers{};
  /// Earlier leaders may have acknowledged the slots up to here.
  Index inherited = 0;
  std::uint64_t round = 0;
  Queue writes{};
  /// Those that wait for the next round, and those of this one.
  Queue gets{};
  Queue confirming{};
};

/// A leader's part in one handler. Writes that come while a slot is open share the next one. A Get
/// is served once a majority has answered a heartbeat that was sent after it came, so no clock
/// matters to what a client sees.
class Leader {
 public:
  Leader(Context& context, const Settings& settings, Ledger& ledger, Leadership& own) noexcept
      : context_(context), settings_(settings), ledger_(ledger), own_(own) {}

  void begin();
  /// Tells the clients whose commands have had no effect to try there.
  void end(std::uint32_t next_leader);

  void on_command(const Command& command, Bytes rest);
  void on_ack(std::size_t replica, const Ack& ack);
  /// False if it has not heard from a majority for that many ticks.
  bool on_tick(std::uint64_t patience);
  /// After any change of the ledger.
  void advance();

 private:
  [[nodiscard]] Bytes commands_in(const Leadership::Queue& queue) const;
  /// The highest value that a majority has reached, given this replica's own.
  [[nodiscard]] std::uint64_t of_majority(std::uint64_t own,
                                          std::uint64_t Leadership::Follower::*field) const;
  bool propose();
  void serve_gets();
  void send(std::size_t replica, Index index);

  Context& context_;
  const Settings& settings_;
  Ledger& ledger_;
  Leadership& own_;
};

}  // namespace offpath::actor::paxos
