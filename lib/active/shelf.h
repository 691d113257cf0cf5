#pragma once

#include <atomic>
#include <bitset>
#include <deque>
#include <mutex>

#include "active/program.h"
#include "offpath/active.h"

namespace offpath::active {

/// A `Grant`, with a bit for each region. It travels between nodes.
struct Rights {
  std::uint64_t reads = 0;
  std::uint64_t writes = 0;
  std::uint64_t atomics = 0;
  std::uint32_t steps = 0;
  std::uint32_t runs_on_clients = 0;
};
static_assert(sizeof(Rights) == 32 && kMaxRegion == OFFPATH_MAX_REGION);

inline constexpr std::uint32_t kMostSteps = 65'536;

struct Loaded {
  /// Null on a node that may not have it, or cannot load it.
  std::shared_ptr<const Program> program;
  Rights rights;
  /// The registry's version when it was loaded.
  std::uint32_t generation = 0;
};

/// A bit for each function.
using Changes = std::array<std::uint64_t, (kMaxFunction + 1) / 64>;

/// What a `Registry` holds.
class Shelf {
 public:
  struct OwnRegion {
    RegionId id;
    Memory memory;
    Exposure exposure;
  };

  std::span<std::byte> add_region(RegionId id, std::size_t bytes, Exposure exposure);
  /// None can be added after it.
  const std::deque<OwnRegion>& seal();

  /// With a null `program`, it unloads.
  void put(FunctionId id, std::shared_ptr<const Program> program, const Rights& rights);
  [[nodiscard]] std::shared_ptr<const Loaded> find(FunctionId id) const;

  /// It grows with each `put`.
  [[nodiscard]] std::uint32_t version() const noexcept {
    return version_.load(std::memory_order_acquire);
  }
  [[nodiscard]] Changes changes_after(std::uint32_t version) const;

 private:
  mutable std::mutex mutex_;
  std::deque<OwnRegion> regions_;
  bool is_sealed_ = false;
  std::array<std::shared_ptr<const Loaded>, kMaxFunction + 1> functions_;
  std::array<std::uint32_t, kMaxFunction + 1> changed_in_{};
  std::atomic<std::uint32_t> version_{0};
};

}  // namespace offpath::active
