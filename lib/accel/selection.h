/// Finds an engine for an op. Cards differ, and drivers claim more than their cards have, so none
/// is used before it has given right answers and, unless the input is trusted, refused bad input.
#pragma once

#include "accel/candidate.h"

namespace offpath::accel {

/// What is tried before the CPU's libraries.
enum class Preference : std::uint8_t {
  cpu,
  /// DPDK's hardware devices.
  hardware,
  /// Those, then DPDK's software drivers.
  dpdk,
};

inline constexpr std::array<std::string_view, 3> kPreferenceNames{"cpu", "hardware", "dpdk"};

struct Selected {
  std::unique_ptr<Engine> engine;
  /// As in `Candidate`.
  std::string name;
  bool hardware = false;
  /// Why each that was preferred is not used.
  std::vector<std::string> passed_over;
};

/// `cards` are mlx5 devices as DPDK names them, such as `0000:03:00.0`. DPDK starts only if there
/// is one or its software drivers are wanted. Any thread may call this. Throws `Error` if the
/// options are wrong, or if not even the CPU can do the op.
Selected open(const Options& options, Preference preference = Preference::hardware,
              std::span<const std::string> cards = {});

/// The first of these that passes the probe, or else the CPU's library.
Selected open_first(const Options& options, std::vector<Candidate> preferred);

}  // namespace offpath::accel
