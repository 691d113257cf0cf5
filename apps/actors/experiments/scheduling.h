/// iPipe's experiment on its scheduler: Poisson arrivals at many actors, on one node.
#pragma once

#include "load/measurement.h"
#include "offpath/actor.h"

namespace offpath::actor {

/// Without a `long_time`, they are exponential with a mean of `usual`.
struct ServiceTimes {
  Nanos usual = 0;
  Nanos long_time = 0;
  /// Of all requests, those that are long; and of all actors, those that get them.
  double long_share = 0;
  double long_actor_share = 0;

  [[nodiscard]] double mean() const noexcept {
    return static_cast<double>(usual) + static_cast<double>(long_time - usual) * long_share;
  }
};

struct SchedulingTrial {
  SchedulerOptions scheduler{};
  /// There are eight actors for each, and requests are spread evenly over them.
  std::size_t cores = 2;
  ServiceTimes times{};
  /// The share of all the cores' time that the handlers need.
  double load = 0;
  Nanos warmup = 0;
  Nanos duration = 0;
  std::uint64_t seed = 1;
};

struct SchedulingResult {
  /// From when a request was due until its handler ended.
  Measurement all;
  /// Those of the actors that get no long requests.
  Histogram short_actors;
  /// At the end.
  std::size_t drr_actors = 0;
  std::size_t drr_cores = 0;
};

/// The runtime's scheduler and governor, on cores where only handlers take time.
SchedulingResult schedule_virtually(const SchedulingTrial& trial);
/// A whole node, on threads. Between handlers they take requests in, as they would from a NIC.
SchedulingResult schedule_really(const SchedulingTrial& trial, const std::vector<int>& cpus);

}  // namespace offpath::actor
