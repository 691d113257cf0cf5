#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "micro/settings.h"
#include "system/alignment.h"

namespace offpath::micro {

/// What one thread does while it is timed. It is made once, beforehand, on that thread's CPU.
/// One thread makes them all, so only the alignment keeps them off each other's cache lines, which
/// x86 fetches in pairs.
class alignas(2 * kCacheLine) Workload {
 public:
  struct Step {
    std::size_t ops = 0;
    /// Of each op; 0 where a rate in bytes would mean nothing.
    std::size_t bytes = 0;
  };

  virtual ~Workload() = default;

  /// Enough ops that the call itself costs nothing, and always as many.
  virtual Step step() noexcept = 0;

  /// Whether what it has done came out right. Not timed.
  [[nodiscard]] virtual bool is_right() const = 0;

  /// What a reader of its figures must know. Not timed.
  [[nodiscard]] virtual std::map<std::string, std::string> facts() const { return {}; }
};

struct Benchmark {
  std::string_view name;
  /// Throws `Error`.
  std::unique_ptr<Workload> (*make)(const Settings&);
};

template <class Kind>
std::unique_ptr<Workload> make(const Settings& settings) {
  return std::make_unique<Kind>(settings);
}

std::vector<Benchmark> memory_benchmarks();
std::vector<Benchmark> kernel_benchmarks();
std::vector<Benchmark> accelerator_benchmarks();

}  // namespace offpath::micro
