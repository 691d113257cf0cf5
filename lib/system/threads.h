/// Teams of pinned threads, and what a polling process needs of its limits.
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include <cerrno>
#include <future>
#include <optional>
#include <vector>

#include "system/failure.h"

namespace offpath {

inline void pin_to(int cpu) {
  cpu_set_t only{};
  if (cpu >= 0 && cpu < CPU_SETSIZE) CPU_SET(cpu, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) {
    fail("cannot pin a thread to CPU {}: {}", cpu, error_text(errno));
  }
}

/// Runs `work(i)` for each `i` below `count` on a thread of its own, pinned if there are `cpus`.
template <class Work>
auto launch(std::size_t count, const std::vector<int>& cpus, Work work) {
  std::vector<std::future<decltype(work(0))>> running;
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<int> cpu =
        cpus.empty() ? std::nullopt : std::optional(cpus[i % cpus.size()]);
    running.push_back(std::async(std::launch::async, [=] {
      if (cpu) pin_to(*cpu);
      return work(i);
    }));
  }
  return running;
}

template <class Result>
std::vector<Result> collect(std::vector<std::future<Result>> running) {
  std::vector<Result> results;
  results.reserve(running.size());
  for (std::future<Result>& each : running) results.push_back(each.get());
  return results;
}

/// On locked memory and open files.
inline void raise_soft_limits() noexcept {
  for (const auto resource : {RLIMIT_MEMLOCK, RLIMIT_NOFILE}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

}  // namespace offpath
