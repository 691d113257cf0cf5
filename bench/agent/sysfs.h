/// Reading the kernel's text files. What is absent or unreadable is null.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace offpath::agent {

/// What follows `prefix` on the first line that starts with it, without separators and quotes.
nlohmann::json field(const std::filesystem::path& file, std::string_view prefix = "");

/// The number that `digits` starts with, times `scale`. Linux says "unknown" with a negative one.
nlohmann::json number(const nlohmann::json& digits, double scale = 1);

/// Sorted; none if there is no such folder.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

}  // namespace offpath::agent
