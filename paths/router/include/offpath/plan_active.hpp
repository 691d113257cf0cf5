/// Lets `offpath/active.h` follow a plan. It needs both libraries, and C++20. The class's
/// alternatives are among `host`, `soc`, `soc-dma` and `client`.
#pragma once

#include <offpath/active.h>

#include "offpath/router.hpp"

namespace offpath::active {

/// Says where each call of one thread runs.
class FlowRouter {
 public:
  /// Throws `PlanError` if the plan lacks the class, or gives a share to another alternative.
  FlowRouter(const Plan& plan, const std::string& request_class)
      : router_(plan, {{request_class.c_str(), {"host", "soc", "client", "soc-dma"}}}) {}

  /// Where the node steers that flow. Until it has noticed that this cannot be reached, the plan
  /// divides the calls among the other places.
  Place route(const Node& node, std::size_t flow) noexcept {
    std::uint64_t open = bits_of(node, node.place_for(flow));
    if (open == 0)
      open = bits_of(node, Place::host) | bits_of(node, Place::soc) | bits_of(node, Place::client);
    const std::int32_t chosen = router_.route(0, 0, open).alternative;
    return chosen == OFFPATH_NONE ? Place::host
           : chosen == kSocByDma  ? Place::soc
                                  : static_cast<Place>(chosen);
  }

 private:
  static constexpr int kSocByDma = 3;

  static std::uint64_t bits_of(const Node& node, Place place) noexcept {
    if (!node.can_run_on(place)) return 0;
    return 1U << static_cast<unsigned>(place) | (place == Place::soc ? 1U << kSocByDma : 0U);
  }

  Router router_;
};

/// With the shares of that class. Throws as `FlowRouter` does.
inline SteeringOptions planned(const Plan& plan, const std::string& request_class,
                               SteeringOptions options) {
  const FlowRouter checked(plan, request_class);
  options.shares = {};
  for (const offpath_alternative& each : plan.alternatives(request_class)) {
    const std::string_view name = each.name;
    options.shares[name == "host" ? 0 : name == "client" ? 2 : 1] += each.share;
  }
  return options;
}

}  // namespace offpath::active
