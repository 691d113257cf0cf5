#pragma once

#include <vector>

#include "store/layout.h"

namespace offpath::kvs {

/// Gives out runs of granules, in constant time. Free neighbours merge at once, so memory that held
/// small values can hold large ones. It keeps its lists in the free runs themselves.
class Heap {
 public:
  /// `memory` is up to `kMaxHeapBytes`, aligned to a granule.
  explicit Heap(std::span<std::byte> memory);

  /// The first granule of the run.
  std::optional<std::uint32_t> allocate(std::uint32_t granules) noexcept;
  void free(std::uint32_t first, std::uint32_t granules) noexcept;

  [[nodiscard]] std::span<std::byte> bytes_of(Slot slot) const noexcept {
    return {memory_.data() + slot.offset(), slot.bytes()};
  }
  [[nodiscard]] std::size_t used_bytes() const noexcept { return used_ * kGranule; }

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;
  static constexpr std::size_t kClasses = 512;

  /// A free run has its size in its first and its last granule, and its links in the first.
  struct Edge {
    std::uint32_t granules, next, previous, unused;
  };

  [[nodiscard]] Edge& edge(std::uint32_t granule) const noexcept {
    return reinterpret_cast<Edge*>(memory_.data())[granule];
  }
  [[nodiscard]] std::uint32_t find_run(std::uint32_t granules) const noexcept;
  void link(std::uint32_t first, std::uint32_t granules) noexcept;
  /// Returns its size.
  std::uint32_t unlink(std::uint32_t first) noexcept;

  std::span<std::byte> memory_;
  std::vector<bool> is_free_edge_;
  std::array<std::uint32_t, kClasses> lists_{};
  std::array<std::uint64_t, kClasses / 64> filled_lists_{};
  std::size_t used_ = 0;
};

}  // namespace offpath::kvs
