#pragma once

#include "actor/directory.h"
#include "actor/signals.h"

namespace offpath::actor {

/// Settles where each actor is when a host and a SoC meet, and what becomes of it when they part.
/// It is for the network thread.
class Roster {
 public:
  explicit Roster(Directory& directory) noexcept : directory_(directory) {}

  [[nodiscard]] bool has_restarting() const noexcept;
  [[nodiscard]] bool has_away() const noexcept;

  /// The SoC says what it holds, the host decides, and the SoC obeys. The last two throw `Error`,
  /// with nothing changed, if the nodes have different actors.
  void say_hello(FrameQueue& queue) const;
  void decide(Bytes hello, FrameQueue& queue, Nanos time);
  void obey(Bytes roster, FrameQueue& queue, Nanos time);

  /// On a host without a SoC.
  void begin_alone(Nanos time);
  void give_up_those_away();
  /// Makes the actors that restart unborn again. False until all their handlers have returned.
  bool withdraw_restarting();

 private:
  [[nodiscard]] std::vector<Claim> read_claims(Bytes bytes) const;

  Directory& directory_;
};

}  // namespace offpath::actor
