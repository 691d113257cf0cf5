#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "agent/link.h"

namespace offpath::agent {

/// Carries out the harness's requests, which docs/extending.md lists.
class Commands {
 public:
  /// Returns the result, or throws.
  nlohmann::json run(const nlohmann::json& request);

  /// Whether a point is under way, so that the harness expects heartbeats.
  [[nodiscard]] bool has_work() const noexcept { return points_under_way_ > 0; }

 private:
  nlohmann::json open(int id, const nlohmann::json& request);
  nlohmann::json run_on(Link& link, const std::string& verb, const nlohmann::json& request);

  std::map<int, std::unique_ptr<Link>> links_;
  int points_under_way_ = 0;
};

}  // namespace offpath::agent
