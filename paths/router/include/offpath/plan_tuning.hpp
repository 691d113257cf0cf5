/// Fills the options of `offpath/tuned.h` from a plan. It needs both libraries, and C++20.
#pragma once

#include <offpath/error.h>
#include <offpath/tuned.h>

#include "offpath/router.hpp"

namespace offpath {

/// The plan's rules for reads and writes on that path. A rate budget is cut to `traffic_share`.
/// Throws `Error` if there are none.
inline std::vector<TransferRule> rules_for(const Plan& plan, const std::string& path,
                                           offpath_objective objective = OFFPATH_THROUGHPUT,
                                           double traffic_share = 1) {
  std::vector<TransferRule> rules;
  for (const auto& [code, op] : {std::pair(OpCode::read, "read"), {OpCode::write, "write"}}) {
    for (std::uint64_t size = 1;;) {
      const offpath_step* its = offpath_plan_advice(plan.get(), path.c_str(), op, size, objective);
      if (its == nullptr || its->size_bytes < size) break;
      rules.push_back({.op = code,
                       .up_to_bytes = its->size_bytes,
                       .transport = its->transport,
                       .segment_bytes = its->segment_bytes,
                       .batch = its->batch,
                       .depth = its->depth,
                       .budget_bytes_per_s = its->budget_bytes_per_s * traffic_share});
      size = its->size_bytes + 1;
    }
  }
  if (rules.empty()) throw Error("the plan has no advice on reads or writes for \"" + path + '"');
  return rules;
}

}  // namespace offpath
