/// The applications by name, made from the settings that the harness sends. All throw.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "driver/script.h"
#include "experiments/surge.h"

namespace offpath::actor {

void spawn_application(Runtime& runtime, const RuntimeOptions& options,
                       const nlohmann::json& settings, const std::filesystem::path& directory,
                       const Placing& placing);
std::unique_ptr<Script> script_for(const nlohmann::json& settings);
Surge surge_for(const nlohmann::json& settings);

}  // namespace offpath::actor
