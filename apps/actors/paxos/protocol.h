/// What the replicas' consensus actors tell each other. Each message begins with its ballot.
#pragma once

#include "paxos/ledger.h"

namespace offpath::actor::paxos {

/// A replica that knows of more chosen slots than the candidate does not promise. So a promise
/// brings a window of votes at most, and a new leader never has to learn the past.
struct Prepare {
  Ballot ballot = 0;
  Index chosen = 0;
};

/// Its batch follows it.
struct Vote {
  Ballot ballot = 0;
  Index index = 0;
  Ballot accepted_in = 0;
};

/// It comes after its votes, and counts only if they have all arrived.
struct Promise {
  Ballot ballot = 0;
  std::uint64_t votes = 0;
};

/// Its batch follows it. With index 0 it is a heartbeat.
struct Accept {
  Ballot ballot = 0;
  Index index = 0;
  Index chosen = 0;
  /// An `Ack` that repeats it shows that the sender still led after this round began.
  std::uint64_t round = 0;
  /// The leader no longer holds the slots up to here.
  Index base = 0;
};

struct Ack {
  Ballot ballot = 0;
  Index matched = 0;
  Index durable = 0;
  std::uint64_t round = 0;
};

inline ActorId consensus_of(std::size_t replica) noexcept {
  return {static_cast<std::uint16_t>(replica + 1), kConsensus};
}

inline std::uint32_t leader_of(Ballot ballot) noexcept { return ballot % 256; }

/// Calls `visit(replica)` for all but this one.
template <class Visit>
void for_each_other(const Context& context, const Settings& settings, Visit visit) {
  for (std::size_t replica = 0; replica < settings.replicas; ++replica) {
    if (replica + 1 != context.self().group) visit(replica);
  }
}

}  // namespace offpath::actor::paxos
