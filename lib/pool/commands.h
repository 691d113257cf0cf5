/// A node's end of the harness's protocol. docs/extending.md lists the commands.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "pool/core.h"

namespace offpath::pool {

/// Answers the commands that a node does not know.
using MoreCommands = std::function<nlohmann::json(const nlohmann::json&, const Workshop&)>;

int serve_with(std::span<char*> arguments, const Catalogue& catalogue, const MoreCommands& more);

Recipe recipe_in(const nlohmann::json& request);
TrafficOptions traffic_in(const nlohmann::json& request);
nlohmann::json describe(const Tally& tally, const Blueprint& blueprint, bool in_full);

}  // namespace offpath::pool
