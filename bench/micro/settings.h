#pragma once

#include <span>
#include <string>
#include <vector>

namespace offpath::micro {

/// A command line, less Google Benchmark's flags.
struct Settings {
  std::string benchmark;
  std::size_t size_bytes = 1024;
  std::size_t working_set_bytes = std::size_t{64} << 20U;
  std::size_t batch = 1;
  /// It is killed by then, even if nobody is left to do it.
  std::size_t deadline_s = 600;
  std::string prefer = "hardware";
  std::vector<std::string> cards;
  /// One for each thread. With none, there is one thread, which is not pinned.
  std::vector<int> cpus;

  [[nodiscard]] std::size_t threads() const { return cpus.empty() ? 1 : cpus.size(); }
};

/// From a benchmark's name and words like `size_bytes=64`. Throws `Error`.
Settings parse_settings(std::span<char* const> words);

}  // namespace offpath::micro
