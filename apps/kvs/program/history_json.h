/// A history as JSON, one object for each operation.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "load/history.h"

namespace offpath::kvs {

nlohmann::json to_json_list(std::span<const Operation> history);

/// One on each line. Throws `Error`, which names the line.
std::vector<Operation> read_history(const std::filesystem::path& file);

}  // namespace offpath::kvs
