#pragma once

#include "accel/engine.h"

namespace offpath::accel {

/// Seeded jobs of `max_bytes` plain bytes each, for probes and benchmarks. The plain bytes are
/// made-up words, some much more common than others, so that they compress as text does.
class SampleJobs {
 public:
  /// Its nonces count from 0, so what it encrypts under a real key must go nowhere.
  SampleJobs(const Options& options, std::size_t count, std::uint64_t seed);
  SampleJobs(SampleJobs&&) = default;

  [[nodiscard]] std::span<Job> jobs() noexcept { return jobs_; }
  [[nodiscard]] std::span<const Job> jobs() const noexcept { return jobs_; }

  /// Whether every job has run, and has a result that the CPU library gives too or, for a
  /// compressed or encrypted one, turns into the same plain bytes.
  [[nodiscard]] bool are_right() const;

 private:
  using Bytes = std::vector<std::byte>;

  Options options_;
  Bytes associated_;
  std::vector<Bytes> plain_;
  /// Where the op undoes another.
  std::vector<Bytes> inputs_;
  std::vector<Bytes> outputs_;
  std::vector<Job> jobs_;
};

}  // namespace offpath::accel
