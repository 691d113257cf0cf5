#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace offpath::packet {

struct Route {
  /// Bits beyond `length` are ignored.
  std::uint32_t prefix = 0;
  std::uint8_t length = 0;
  /// Below 2^31 - 1.
  std::uint32_t next_hop = 0;
};

/// The router kernel: the longest matching IPv4 prefix, in at most three reads of a trie with
/// strides of 16, 8 and 8 bits. Threads may share one.
class PrefixTrie {
 public:
  /// Of two routes for one prefix, the later holds. Throws `Error` if one is out of range.
  explicit PrefixTrie(std::span<const Route> routes);

  [[nodiscard]] std::optional<std::uint32_t> next_hop(std::uint32_t address) const noexcept {
    std::uint32_t entry = entries_[address >> 16U];
    if (entry >= kChild) entry = entries_[entry - kChild + (address >> 8U & 0xffU)];
    if (entry >= kChild) entry = entries_[entry - kChild + (address & 0xffU)];
    return entry == kNoRoute ? std::nullopt : std::optional(entry);
  }

 private:
  /// Added to the place of a node.
  static constexpr std::uint32_t kChild = 1U << 31U;
  static constexpr std::uint32_t kNoRoute = kChild - 1;

  void add(const Route& route);

  std::vector<std::uint32_t> entries_;
};

}  // namespace offpath::packet
