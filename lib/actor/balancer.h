#pragma once

#include "actor/governor.h"

namespace offpath::actor {

/// The SoC's choice of an actor to push to the host, or to pull from it. It reads no clock.
class Balancer {
 public:
  struct Candidate {
    bool is_on_soc = false;
    bool may_move = false;
    Activity on_soc{};
    Activity on_host{};
  };

  Balancer(std::size_t cores, const SchedulerOptions& options) noexcept;

  /// Which of them should change sides now. They come in the same order each time.
  std::optional<std::size_t> choose(Nanos time, double utilization,
                                    std::span<const Candidate> candidates);

  /// How many of the host's cores are idle, as it last said.
  void note_host_room(double cores) noexcept { host_room_ = cores; }
  /// While a move is under way, and so the figures say little.
  void wait(Nanos time) noexcept { calm_since_ = strained_since_ = time; }

 private:
  struct Past {
    Nanos pulled = std::numeric_limits<Nanos>::min();
    Nanos exile = 0;
    Nanos may_return = 0;
  };

  [[nodiscard]] bool suffers(const Candidate& each, double utilization) const noexcept;
  std::optional<std::size_t> push(Nanos time, std::span<const Candidate> candidates);
  std::optional<std::size_t> pull(Nanos time, double utilization,
                                  std::span<const Candidate> candidates);

  double cores_;
  double mean_threshold_;
  double host_room_ = 1;
  std::vector<Past> pasts_;
  Nanos calm_since_ = kNever;
  Nanos strained_since_ = kNever;
};

}  // namespace offpath::actor
