#include "agent/sysfs.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

namespace offpath::agent {

namespace fs = std::filesystem;
using nlohmann::json;

json field(const fs::path& file, std::string_view prefix) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    const std::size_t start = line.find_first_not_of(" \t:=\"", prefix.size());
    if (line.starts_with(prefix) && start != std::string::npos) {
      return line.substr(start, line.find_last_not_of(" \t\"") + 1 - start);
    }
  }
  return nullptr;
}

json number(const json& digits, double scale) {
  if (!digits.is_string()) return nullptr;
  const char* start = digits.get_ref<const std::string&>().c_str();
  char* end = nullptr;
  const double value = std::strtod(start, &end);
  return end == start || value < 0 ? json() : json(static_cast<std::uint64_t>(value * scale));
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  std::sort(entries.begin(), entries.end());
  return entries;
}

}  // namespace offpath::agent
