#pragma once

#include "offpath/actor.h"
#include "pool/blueprint.h"
#include "pool/conveyor.h"

namespace offpath::pool {

/// A whole pipeline as one actor, as in iPipe. The host's program numbers the packets, and
/// feeds it.
class PipelineActor {
 public:
  /// On the host and, with the same recipe, on its SoC. Throws `Error` if the pipeline has state.
  PipelineActor(const actor::RuntimeOptions& options, const Workshop& workshop,
                const Recipe& recipe, actor::Place place);

  [[nodiscard]] std::uint16_t partner_port() const noexcept { return runtime_.partner_port(); }
  [[nodiscard]] const Blueprint& blueprint() const noexcept { return *blueprint_; }

  /// On the host, until the input ends. Throws `Error`, also if the actor is not in its place.
  void feed(Conveyor& conveyor);

 private:
  std::shared_ptr<Blueprint> blueprint_;
  std::chrono::nanoseconds patience_;
  actor::Place place_;
  actor::Runtime runtime_;
  actor::ActorId id_;
};

}  // namespace offpath::pool
