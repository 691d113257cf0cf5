/// Fills the options of `offpath/actor.h` from a plan. It needs both libraries, and C++20.
/// docs/actors.md says what the plan's workload must look like.
#pragma once

#include <offpath/actor.h>

#include <algorithm>

#include "offpath/router.hpp"

namespace offpath::actor {

/// It starts on the SoC if that has the largest share of the class with its name. An actor without
/// a class keeps its place.
inline ActorOptions planned(const Plan& plan, ActorOptions options) {
  const std::vector<offpath_alternative> ways = plan.alternatives(options.name);
  const auto most = std::ranges::max_element(ways, {}, &offpath_alternative::share);
  if (most != ways.end())
    options.first = std::string_view(most->name) == "soc" ? Place::soc : Place::host;
  return options;
}

/// From the class "channel", by its alternative with the largest share: the transport to the
/// partner, and the thresholds. Waiting on the SoC for longer than the way to the host takes is
/// pointless, so they are that way's latency and p99. Throws `Error` if there is no such class.
inline RuntimeOptions planned(const Plan& plan, RuntimeOptions options) {
  const std::vector<offpath_alternative> ways = plan.alternatives("channel");
  const auto most = std::ranges::max_element(ways, {}, &offpath_alternative::share);
  if (most == ways.end() || most->step_count == 0) throw Error("the plan has no class \"channel\"");
  const auto take = [](double planned_ns, std::chrono::nanoseconds& threshold) {
    if (planned_ns >= 1)
      threshold = std::chrono::nanoseconds(static_cast<std::int64_t>(planned_ns));
  };
  take(most->latency_ns, options.scheduler.mean_threshold);
  take(most->p99_ns, options.scheduler.tail_threshold);
  options.partner_transport = most->steps[most->step_count - 1].transport;
  return options;
}

}  // namespace offpath::actor
