#pragma once

#include "pool/delegate.h"

namespace offpath::pool {

/// One stage at its gateway: which cores run it, and which of them gets each packet. It uses those
/// of the wanted replicas that are ready, and while there is none the gateway itself.
class Lane {
 public:
  Lane(Blueprint& blueprint, std::size_t stage) : blueprint_(&blueprint), stage_(stage) {}

  /// Those that are wanted, and those that still have packets or state.
  [[nodiscard]] const std::vector<std::unique_ptr<Delegate>>& delegates() const noexcept {
    return delegates_;
  }
  [[nodiscard]] std::span<Delegate* const> active() const noexcept { return active_; }
  /// All the wanted replicas work, and no others.
  [[nodiscard]] bool is_settled() const noexcept;
  /// Packets that went to another replica than their flow's, and those that the gateway ran.
  [[nodiscard]] std::uint64_t spilled() const noexcept { return spilled_; }
  [[nodiscard]] std::uint64_t run_here() const noexcept { return run_here_; }
  /// The fewest replicas that any burst has found active, and at most `kBuckets`.
  [[nodiscard]] std::size_t fewest() const noexcept { return fewest_; }

  void want(const std::vector<Address>& addresses,
            const std::function<std::unique_ptr<Delegate>(const Address&)>& make);
  void note_loss(const Delegate& delegate) noexcept;
  void dismiss() noexcept;
  /// Moves flows and lets replicas go, when that is due.
  void tend();
  /// Whether that one's changes are waited for.
  [[nodiscard]] bool waits_for(const Delegate& delegate) const noexcept;

  /// Lets the burst in if it is the next, and runs or sends what it can. True once it is through.
  bool carry(Burst& burst, Draft& draft);

 private:
  [[nodiscard]] std::optional<std::uint32_t> flows() const noexcept {
    return blueprint_->stages()[stage_].flows;
  }
  void deal(std::vector<Delegate*> ready);
  void send(Burst& burst, Draft& draft) noexcept;

  Blueprint* blueprint_;
  std::size_t stage_;
  std::vector<std::unique_ptr<Delegate>> delegates_;
  std::vector<Delegate*> wanted_;
  std::vector<Delegate*> active_;
  /// Null for a bucket whose replica has been lost, and for all while there is none.
  std::array<Delegate*, kBuckets> owners_{};
  /// The buckets are to be dealt anew, and until then packets wait.
  bool is_held_ = false;
  std::uint64_t next_burst_ = 0;
  std::uint64_t spilled_ = 0;
  std::uint64_t run_here_ = 0;
  std::size_t fewest_ = kBuckets;
};

}  // namespace offpath::pool
