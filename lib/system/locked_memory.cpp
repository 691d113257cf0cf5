#include "system/locked_memory.h"

#include <linux/capability.h>
#include <sys/resource.h>

#include <fstream>
#include <limits>

#include "system/failure.h"

namespace offpath {
namespace {

std::size_t process_status(std::string_view name, std::ios_base& (*base)(std::ios_base&)) {
  std::ifstream status("/proc/self/status");
  std::size_t value = 0;
  for (std::string word; status >> word;) {
    if (word == name && status >> base >> value) break;
  }
  return value;
}

/// The root of a container's user namespace has the capability in name only.
bool is_exempt() {
  std::uint32_t first = 0;
  std::uint32_t mapped_users = 0;
  std::ifstream("/proc/self/uid_map") >> first >> first >> mapped_users;
  return ((process_status("CapEff:", std::hex) >> CAP_IPC_LOCK) & 1U) != 0 &&
         mapped_users == std::numeric_limits<std::uint32_t>::max();
}

}  // namespace

std::optional<std::size_t> lock_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY || is_exempt()) return std::nullopt;
  return limit.rlim_cur;
}

std::optional<std::string> lock_limit_hit(std::size_t bytes) {
  // Queues pin memory too, in amounts that only the provider knows.
  constexpr std::size_t kUnknownOverhead = std::size_t{1} << 20U;
  const std::optional<std::size_t> limit = lock_limit();
  const std::size_t pinned = process_status("VmPin:", std::dec) << 10U;
  if (!limit || pinned + bytes + kUnknownOverhead <= *limit) return std::nullopt;
  return text(
      "locked memory is limited to {}, with {} in use. Raise it with \"ulimit -l\" on that node.",
      size_text(*limit), size_text(pinned));
}

}  // namespace offpath
