// Compiled in here, so that neither the agent nor a user's program needs libfmt.
#define FMT_HEADER_ONLY

#include "system/failure.h"

#include <fmt/ranges.h>

#include <system_error>

namespace offpath {

std::string format_text(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string error_text(int number) { return std::generic_category().message(number); }

std::string size_text(std::size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (bytes >= (1U << 20U)) return text("{:.5g} MiB", size / (1U << 20U));
  if (bytes >= (1U << 10U)) return text("{:.4g} KiB", size / (1U << 10U));
  return text("{} B", bytes);
}

}  // namespace offpath
