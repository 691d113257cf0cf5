#pragma once

#include <optional>
#include <span>
#include <vector>

#include "packet/flow.h"

namespace offpath::packet {

/// Matches where the bits under `mask` are those of `value`. The default matches anything.
struct Masked {
  std::uint32_t value = 0;
  std::uint32_t mask = 0;
};

/// Both ends are included.
struct PortRange {
  std::uint16_t low = 0;
  std::uint16_t high = UINT16_MAX;
};

struct Rule {
  Masked source{};
  Masked destination{};
  PortRange source_ports{};
  PortRange destination_ports{};
  Masked protocol{};
};

/// The firewall kernel: wildcard matching as a TCAM does it. Threads may share one.
///
/// Each value of each byte of a flow has a bitmap of the rules that allow it, so a lookup tests 64
/// rules at a time. That takes 416 bytes a rule.
class Firewall {
 public:
  /// Throws `Error` if a port range is reversed.
  explicit Firewall(std::span<const Rule> rules);

  /// The place in `rules` of the first that matches.
  [[nodiscard]] std::optional<std::size_t> match(const Flow& flow) const noexcept;

 private:
  std::vector<Rule> rules_;
  std::size_t words_;
  /// By byte of the flow, then value, then word.
  std::vector<std::uint64_t> bitmaps_;
};

}  // namespace offpath::packet
