#pragma once

#include <future>
#include <nlohmann/json_fwd.hpp>

#include "load/measurement.h"
#include "load/team.h"
#include "program/servers.h"

namespace offpath::kvs {

/// What one client thread found in a run.
struct ThreadOutcome {
  Measurement measurement;
  Tally tally;
  std::uint64_t hot_gets = 0;
};

/// Carries out the harness's requests, which docs/extending.md lists.
class AgentCommands {
 public:
  /// Returns the result, or throws.
  nlohmann::json run(const nlohmann::json& request);
  [[nodiscard]] bool has_work() const noexcept { return !running_.empty(); }

 private:
  nlohmann::json start_host(const nlohmann::json& request);
  nlohmann::json start_soc(const nlohmann::json& request);
  nlohmann::json prepare(const nlohmann::json& request);
  /// `Team` says what `held` means. `finish_run` releases it.
  void start_run(const nlohmann::json& request, bool held);
  nlohmann::json finish_run();
  Team& team();
  void await_soc(StoreClient& client) const;

  std::optional<HostServer> host_;
  std::jthread soc_;
  std::vector<std::unique_ptr<StoreClient>> clients_;
  ClientOptions options_;
  Pace pace_;
  bool needs_soc_ = false;
  Mix mix_;
  std::optional<Team> team_;
  std::vector<std::future<ThreadOutcome>> running_;
};

/// `offpath-kvs agent`.
[[noreturn]] void serve_harness();

}  // namespace offpath::kvs
