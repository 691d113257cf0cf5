#pragma once

#include "pool/conveyor.h"
#include "pool/lane.h"
#include "system/lease.h"

namespace offpath::pool {

/// For each stage, where its replicas listen. With none, the gateway runs it.
using Placement = std::vector<std::vector<Address>>;

/// The core at which an application's packets enter and leave. It takes each burst through the
/// stages, and keeps a copy of all state, so that it can replace any replica by itself.
class Gateway {
 public:
  static constexpr std::size_t kMostReplicas = 63;
  static constexpr Nanos kCheckpointEvery = 20 * kMillisecond;

  /// It uses the port only from `place` on, on that one's thread, and until `leave`. Throws
  /// `Error`.
  Gateway(Port& port, const Workshop& workshop, Recipe recipe, const TrafficOptions& traffic);

  [[nodiscard]] Blueprint& blueprint() noexcept { return blueprint_; }
  [[nodiscard]] Conveyor& conveyor() noexcept { return conveyor_; }
  [[nodiscard]] const std::vector<Lane>& lanes() const noexcept { return lanes_; }
  [[nodiscard]] bool is_settled() const noexcept;
  /// All packets are out and all state is in, or it has failed.
  [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }
  [[nodiscard]] const std::string& failure() const noexcept {
    return failure_.empty() ? conveyor_.failure() : failure_;
  }

  /// Input waits for the first placement's replicas, for up to 30 s. Throws `Error`.
  void place(const Placement& placement);
  void take_answer(const Message& answer, Nanos time) noexcept;
  /// Returns whether it has had work.
  bool step(Nanos time) noexcept;
  /// Lets all replicas go, at once.
  void leave() noexcept;

 private:
  template <class Visit>
  void for_each_delegate(Visit visit) const;
  void take_news(Lane& lane, Delegate& delegate, const Message& answer, Nanos time);
  void spread(const Change& change, std::uint32_t from);
  void tend(Nanos time);
  bool carry_bursts();
  void give_up(const char* why) noexcept;

  Port& port_;
  Blueprint blueprint_;
  Conveyor conveyor_;
  std::vector<Lane> lanes_;
  Draft draft_;
  std::vector<Change> changes_;
  Heartbeat dials_{kMillisecond};
  Heartbeat checkpoints_{kCheckpointEvery};
  std::optional<Nanos> waits_until_;
  bool has_begun_ = false;
  bool has_ended_ = false;
  std::string failure_;
};

}  // namespace offpath::pool
