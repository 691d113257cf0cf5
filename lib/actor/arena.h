#pragma once

#include "offpath/actor.h"
#include "system/handles.h"

namespace offpath::actor {

/// An actor's state and objects, in one mapping that holds offsets and no addresses: to move them
/// is to copy its image. Free blocks merge with their neighbours, and wait in lists by size.
///
/// Every offset is checked as it is used, so a damaged image can reach nothing outside. Calls throw
/// `Error` with what the actor did wrong.
class Arena {
 public:
  static constexpr std::size_t kLeastQuota = std::size_t{4} << 10U;
  static constexpr std::size_t kMostQuota = std::size_t{4} << 30U;

  Arena(ActorId owner, std::size_t quota_bytes, std::size_t state_bytes);

  /// Forgets all objects. `give_back` also frees their pages.
  void clear() noexcept;
  void give_back() noexcept;

  [[nodiscard]] void* state() const noexcept { return start_ + kUnit * kHeaderUnits; }

  ObjectId allocate(std::size_t size);
  void free(ObjectId object);
  [[nodiscard]] std::span<std::byte> bytes(ObjectId object) const {
    const std::uint32_t at = place_of(object);
    return {start_ + kUnit * (at + std::size_t{1}), block_at(at).length};
  }

  /// What is in use, and where another node's image goes. `Stream::kLeadBytes` of the mapping lie
  /// before both.
  [[nodiscard]] std::span<std::byte> image() const noexcept;
  [[nodiscard]] std::span<std::byte> room() const noexcept;

 private:
  static constexpr std::size_t kUnit = 16;
  static constexpr std::size_t kClasses = 112;
  static constexpr unsigned kPlaceBits = 28;
  static constexpr unsigned kGenerationBits = 12;

  /// Places and sizes are in units. Place 0 is no block.
  struct Header {
    std::array<std::byte, kUnit> lead;
    std::uint32_t top;
    std::uint32_t units_before_top;
    std::uint32_t generation;
    std::uint32_t free_blocks;
    std::array<std::uint32_t, kClasses> lists;
  };
  struct Block {
    std::uint32_t units;
    std::uint32_t units_before;
    std::uint32_t length;
    /// 0 if it is free.
    std::uint32_t mark;
    /// Only then are these two there.
    std::uint32_t next;
    std::uint32_t previous;
  };
  static constexpr std::uint32_t kHeaderUnits = sizeof(Header) / kUnit;
  static constexpr std::uint32_t kLeastUnits = 2;

  static std::uint32_t mark_of(std::uint32_t at, std::uint32_t generation) noexcept {
    return ((at * 2654435761U) ^ (generation % (1U << kGenerationBits))) | 1U << 31U;
  }

  [[nodiscard]] Header& header() const noexcept { return *reinterpret_cast<Header*>(start_); }
  [[nodiscard]] Block& block_at(std::uint32_t at) const noexcept {
    return *reinterpret_cast<Block*>(start_ + kUnit * at);
  }
  [[nodiscard]] bool is_inside(std::uint64_t at) const noexcept {
    return at >= first_ && at < header().top && at + kLeastUnits <= units_;
  }

  [[nodiscard]] std::uint32_t place_of(ObjectId object) const {
    const auto bits = static_cast<std::uint64_t>(object);
    const auto at = static_cast<std::uint32_t>(bits % (1U << kPlaceBits));
    if (bits >> (kPlaceBits + kGenerationBits) != owner_ || !is_inside(at) ||
        block_at(at).mark != mark_of(at, bits >> kPlaceBits) ||
        block_at(at).length > kUnit * (units_ - at - 1)) [[unlikely]] {
      refuse(object);
    }
    return at;
  }

  [[noreturn]] void refuse(ObjectId object) const;
  [[nodiscard]] Block& checked_block(std::uint64_t at) const;
  std::uint32_t take_free(std::uint32_t units);
  void enlist(std::uint32_t at, std::uint32_t units);
  void unlist(const Block& block);

  Mapping mapping_;
  std::byte* start_ = nullptr;
  std::uint64_t owner_;
  std::uint32_t units_;
  std::uint32_t first_;
};

}  // namespace offpath::actor
