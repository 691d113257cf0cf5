#pragma once

#include "offpath/router.hpp"
#include "wire/messages.h"

namespace offpath::replication {

/// Picks an alternative for each chunk: by the router if there is a plan, else always the same.
class Routing {
 public:
  /// Throws `Error` if the plan is not one for the workload `replication`.
  Routing(const VolumeOptions& options, const std::optional<Plan>& plan);

  [[nodiscard]] std::size_t chunk_bytes() const noexcept { return chunk_bytes_; }
  [[nodiscard]] bool plans_for_soc() const noexcept {
    return router_ &&
           router_->counters(0, static_cast<unsigned>(Alternative::host_direct)).share < 0.999;
  }
  /// The most that the SoC may fetch that way; 0 for no limit.
  [[nodiscard]] double budget_bytes_per_s(Alternative alternative) const noexcept {
    return budgets_[static_cast<std::size_t>(alternative)];
  }

  /// Bit `i` of `open` is for alternative `i`. That of the host must be set.
  Alternative choose(unsigned open, std::int64_t time) noexcept;

 private:
  std::optional<Alternative> fixed_;
  std::optional<Router> router_;
  std::size_t chunk_bytes_;
  std::array<double, kAlternativeNames.size()> budgets_{};
};

constexpr unsigned bit_of(Alternative alternative) noexcept {
  return 1U << static_cast<unsigned>(alternative);
}

}  // namespace offpath::replication
