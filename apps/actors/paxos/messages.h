/// A replicated key-value store. Each replica is a group of five actors:
///
///     client -> consensus -> memtable -> reader      (reader, tables and journal are on the host)
///                  |            |
///               journal       tables
#pragma once

#include "structures/packing.h"

namespace offpath::actor::paxos {

inline constexpr std::uint16_t kConsensus = 1;
inline constexpr std::uint16_t kMemtable = 2;
inline constexpr std::uint16_t kJournal = 3;
inline constexpr std::uint16_t kTables = 4;
inline constexpr std::uint16_t kReader = 5;

inline constexpr std::size_t kMostReplicas = 5;
inline constexpr std::size_t kLongestValue = std::size_t{16} << 10U;
/// A slot of the log holds commands up to this size.
inline constexpr std::size_t kBatchBytes = std::size_t{32} << 10U;

/// A round, then 8 bits of the replica that leads it.
using Ballot = std::uint64_t;
/// Of a slot, from 1.
using Index = std::uint64_t;

enum class Type : std::uint32_t {
  /// From a client to any replica: one `Command`. The `Answer` has the value of a Get after it.
  command,
  answer,

  // Between replicas.
  prepare,
  vote,
  promise,
  accept,
  ack,
  /// The ballot that has been promised.
  refusal,
  fetch,
  snapshot,

  // Within one. The first two are commands; `part` is a `Part`, then `Pair`s; the rest an `Index`.
  apply,
  gets,
  part,
  part_taken,
  flush,
  written,
  flushed,
  ask_flushed,
  installed,
  /// The group to fetch a snapshot from.
  catch_up,
};

enum class Verb : std::uint8_t { get, put, remove };

/// Its key follows it, then its value.
struct Command {
  std::uint64_t tag = 0;
  /// The leader fills it in.
  ActorId client{};
  Verb verb = Verb::get;
  std::uint8_t key_length = 0;
  std::uint16_t value_length = 0;

  [[nodiscard]] std::size_t following() const noexcept { return key_length + value_length; }
};
static_assert(sizeof(Command) == 16);

/// After any but the first two, the command has had no effect. With no answer, it may have.
enum class Outcome : std::uint32_t { done, not_found, not_leader, busy, invalid };

struct Answer {
  std::uint64_t tag = 0;
  Outcome outcome = Outcome::done;
  /// With `not_leader`, the replica to try next.
  std::uint32_t leader = 0;
};

/// A key and its value, which follow it.
struct Pair {
  static constexpr std::uint32_t kRemoved = UINT32_MAX;

  std::uint32_t key_length = 0;
  std::uint32_t value_length = 0;

  [[nodiscard]] std::size_t following() const noexcept {
    return std::size_t{key_length} + (value_length == kRemoved ? 0 : value_length);
  }
};

/// Of a memtable or of a snapshot, as of that index. To fetch one, the last key so far follows.
struct Part {
  Index index = 0;
  std::uint32_t number = 0;
  std::uint32_t is_last = 0;
};

inline void answer(Context& context, const Command& command, Outcome outcome, Bytes value = {},
                   std::uint32_t leader = 0) {
  post(context, command.client, Type::answer, Answer{command.tag, outcome, leader}, value);
}

}  // namespace offpath::actor::paxos
