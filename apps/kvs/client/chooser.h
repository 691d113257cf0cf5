#pragma once

#include "offpath/router.hpp"
#include "store/alternatives.h"
#include "system/clock.h"

namespace offpath::kvs {

/// Picks an alternative for each Get: by the router if there is a plan, else always the same.
class Chooser {
 public:
  struct Situation {
    bool has_soc = false;
    bool has_dma = false;
    bool is_hot = false;
    bool is_contended = false;
  };

  /// Throws `Error` if the plan is not one for the workload `kvs`.
  Chooser(const ClientOptions& options, const std::optional<Plan>& plan);

  [[nodiscard]] bool has_plan() const noexcept { return router_.has_value(); }
  [[nodiscard]] bool may_use_soc() const noexcept { return router_ || needs_soc(fixed_); }
  [[nodiscard]] bool may_use_cache() const noexcept { return router_ || needs_cache(fixed_); }

  /// `choice` is for `report`.
  Alternative choose(Situation situation, Nanos time, offpath_choice& choice) noexcept {
    std::uint64_t open = situation.has_soc ? kAll : kOfHost;
    if (!situation.has_dma) open &= ~kWithDma;
    if (situation.is_contended) open = bit(Alternative::host_read);
    if (!router_) return (open & bit(fixed_)) != 0 ? fixed_ : Alternative::host_read;
    choice = router_->route(situation.is_hot || situation.is_contended ? 0 : 1, time, open);
    return choice.alternative == OFFPATH_NONE ? Alternative::host_read
                                              : static_cast<Alternative>(choice.alternative);
  }

  void report(offpath_choice choice, bool served, Nanos time) noexcept {
    if (router_) router_->report(choice, served, time);
  }

 private:
  static constexpr auto bit = [](Alternative each) { return 1U << static_cast<unsigned>(each); };
  static constexpr std::uint64_t kAll = (1U << kAlternativeNames.size()) - 1;
  static constexpr std::uint64_t kOfHost =
      bit(Alternative::host_read) | bit(Alternative::host_send);
  static constexpr std::uint64_t kWithDma =
      bit(Alternative::soc_proxy_dma) | bit(Alternative::soc_index_proxy_dma);

  Alternative fixed_;
  std::optional<Router> router_;
};

}  // namespace offpath::kvs
