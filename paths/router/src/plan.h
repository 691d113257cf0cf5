/// What the router reads of `plan.json`.
#pragma once

#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "offpath/router.h"

namespace offpath::router {

inline constexpr std::size_t kMaxPlanBytes = 64U << 20U;

struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Alternative {
  std::string name;
  double share = 0;
  /// Without load. 0 if it is not known.
  double latency_ns = 0;
  /// It may take traffic beyond its share.
  bool standby = false;
  std::vector<offpath_step> steps;
  double p99_ns = 0;
};

struct RequestClass {
  std::string name;
  /// The class's rate that the shares are for, and the rate up to which the quickest alternative
  /// has room for all of it. 0 if not known.
  double planned_per_s = 0;
  double spill_from_per_s = 0;
  std::vector<Alternative> alternatives;
};

struct Advice {
  offpath_objective objective;
  offpath_step step;
};

struct Plan {
  bool smartnic = false;
  bool for_latency = false;
  std::string notice;
  std::vector<RequestClass> classes;
  /// By ascending size.
  std::vector<Advice> advice;
  /// What the steps point to.
  std::deque<std::string> words;
};

/// Throws `Refusal`, which names the field.
std::shared_ptr<const Plan> parse_plan(std::string_view text);

}  // namespace offpath::router
