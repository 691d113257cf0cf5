#pragma once

#include <nlohmann/json_fwd.hpp>

#include "program/servers.h"

namespace offpath::kvs {

/// Carries out the harness's requests, which docs/extending.md lists.
class AgentCommands {
 public:
  /// Returns the result, or throws.
  nlohmann::json run(const nlohmann::json& request);
  [[nodiscard]] static bool has_work() noexcept { return false; }

 private:
  nlohmann::json start_host(const nlohmann::json& request);
  nlohmann::json start_soc(const nlohmann::json& request);
  nlohmann::json prepare(const nlohmann::json& request);
  nlohmann::json measure(const nlohmann::json& request);
  void await_soc(StoreClient& client) const;

  std::optional<HostServer> host_;
  std::jthread soc_;
  std::vector<std::unique_ptr<StoreClient>> clients_;
  ClientOptions options_;
  Pace pace_;
  bool needs_soc_ = false;
};

/// `offpath-kvs agent`.
[[noreturn]] void serve_harness();

}  // namespace offpath::kvs
