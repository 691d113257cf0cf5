#pragma once

#include <utility>

#include "active/functions.h"
#include "active/links.h"

namespace offpath::active {

/// What tests replace.
struct Wiring : PortWiring {
  bool interprets = false;
  /// If it is set, this node's own calls move after every step, to where it says.
  std::function<Place()> itinerary{};
};

/// What a node has done, for measurements.
struct Counts {
  std::uint64_t steps = 0;
  /// Its calls to other nodes and its one-sided ops, with all their bytes in both directions.
  std::uint64_t round_trips = 0;
  std::uint64_t bytes = 0;
};

/// Takes each call as far as this node can: it runs its steps, fetches its function, reaches remote
/// memory, sends it on to the memory's owner, and answers its origin. No call throws.
class Executor {
 public:
  Executor(const NodeOptions& options, const Wiring& wiring, Invocations& invocations, Links& links,
           Functions& functions, Datagrams* datagrams);

  /// Since the last call.
  Counts take_counts() noexcept { return std::exchange(counts_, {}); }

  /// An own call. False if too many are open there.
  bool call(Place place, FunctionId function, Bytes state, std::uint64_t tag);
  /// A peer's. `sender` is for a datagram.
  void take_call(const Origin& origin, const Header& header, Bytes body,
                 const Datagrams::Sender* sender);

  /// For what was sent on to a server, with its number. Without a header the link has ended.
  void take_answer(Place server, std::uint64_t number, const std::optional<Header>& header,
                   Bytes body);
  void take_completion(const Completion& completion);
  /// The answer to a `fetch`. This one throws `Error` if that is unsound.
  void take_piece(Bytes body, Nanos time);
  void note_loss(Place server);
  /// What found no room on a channel. A request's room is free only once the NIC has told of its
  /// sending, which may be after its answer.
  void send_waiting();

  /// The own calls that have ended since the last time. It frees those that it returned then.
  std::span<const Result> hand_out_results();

 private:
  void advance(Invocation& its, bool may_fetch = true);
  void run(Invocation& its, const Loaded& loaded);
  void reach_remote(Invocation& its);
  void pause(Invocation& its);
  void send_on(Invocation& its, Place server);
  void fetch_next(Piece piece);
  void end(Invocation& its, Outcome outcome);
  void end(Invocation& its, const Result& result);
  void answer(const Origin& origin, const Datagrams::Sender* sender, Bytes message);

  /// Calls that a server has, and those that wait for room there.
  struct Way {
    std::size_t open = 0;
    Fifo<Invocation*> waiting;
  };

  const NodeOptions& options_;
  const Wiring& wiring_;
  Invocations& invocations_;
  Links& links_;
  Functions& functions_;
  Datagrams* datagrams_;
  Draft draft_;
  Counts counts_;
  std::array<Way, 2> ways_;
  std::array<std::size_t, 3> own_open_{};
  /// The first one's function is being fetched, on behalf of the first `covered_`.
  Fifo<Invocation*> lacking_;
  std::size_t covered_ = 0;
  std::optional<Piece> unsent_fetch_;
  /// Those not yet handed out, and those that were last.
  std::array<std::vector<Result>, 2> results_;
  std::array<std::vector<Invocation*>, 2> ended_;
};

}  // namespace offpath::active
