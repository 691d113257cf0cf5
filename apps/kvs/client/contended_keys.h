#pragma once

#include <array>
#include <cstdint>

namespace offpath::kvs {

/// Keys that a client has lately found locked on the SoC. One that is written often is nearly
/// always locked, so its Gets may as well start at the host.
class ContendedKeys {
 public:
  void note(std::uint64_t hash) noexcept {
    entries_[hash % entries_.size()] = {mark_of(hash), kGets};
  }

  /// True for so many Gets after each `note`.
  bool take(std::uint64_t hash) noexcept {
    Entry& entry = entries_[hash % entries_.size()];
    if (entry.mark != mark_of(hash) || entry.gets_left == 0) return false;
    --entry.gets_left;
    return true;
  }

 private:
  static constexpr std::uint16_t kGets = 32;

  struct Entry {
    std::uint16_t mark = 0;
    std::uint16_t gets_left = 0;
  };

  static std::uint16_t mark_of(std::uint64_t hash) noexcept { return hash >> 48U; }

  std::array<Entry, 512> entries_{};
};

}  // namespace offpath::kvs
