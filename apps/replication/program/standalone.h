/// The servers and promotion as people start them. All throw `Error`.
#pragma once

#include "primary/promotion.h"
#include "program/servers.h"

namespace offpath::replication {

/// Until a signal ends it, or its directory is promoted.
void run_replica(const ReplicaOptions& options, bool spin);

[[noreturn]] void run_soc(const SocOptions& options, std::size_t threads,
                          const std::vector<int>& cpus, bool spin);

/// A replica that runs on the directory stands down, and goes on if the promotion fails.
void run_promotion(const std::filesystem::path& directory, const Promotion& promotion);

}  // namespace offpath::replication
