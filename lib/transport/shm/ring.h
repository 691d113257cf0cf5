/// A lock-free queue of messages from one process to another.
///
/// A message is one or more chunks. Each chunk has a 64-byte slot whose sequence number publishes
/// it, so a short message crosses between cores as a single cache line. Longer chunks lie in a
/// second ring of plain bytes. The writer reads the reader's position only when it seems full.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>

#include "system/alignment.h"

namespace offpath::shm {

inline constexpr std::uint32_t kSlots = 1024;
inline constexpr std::uint32_t kSlotPayload = 48;
inline constexpr std::uint32_t kBulkBytes = 256U << 10U;
/// Small enough that the reader copies one chunk out while the writer copies the next in.
inline constexpr std::uint32_t kMaxChunk = 32U << 10U;

struct ChunkHeader {
  std::uint32_t message_length;
  std::uint32_t immediate;
  std::uint32_t length;
};

/// The shared layout; all zeros is an empty ring. The shm address blob carries its version.
struct Ring {
  struct alignas(kCacheLine) Slot {
    std::atomic<std::uint32_t> sequence;
    ChunkHeader header;
    std::array<std::byte, kSlotPayload> payload;
  };

  /// The reader's `Position`, packed.
  alignas(2 * kCacheLine) std::atomic<std::uint64_t> consumed;
  alignas(2 * kCacheLine) std::array<Slot, kSlots> slots;
  /// A chunk that starts near the end runs on into the slack instead of wrapping.
  std::array<std::byte, kBulkBytes + kMaxChunk> bulk;
};
static_assert(sizeof(Ring) == (2 + kSlots) * kCacheLine + kBulkBytes + kMaxChunk);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

/// How far one side has come. Both counts wrap.
struct Position {
  std::uint32_t slots = 0;
  std::uint32_t bulk = 0;

  static std::uint32_t bulk_use(std::uint32_t length) noexcept {
    return length <= kSlotPayload ? 0 : static_cast<std::uint32_t>(round_up(length, kCacheLine));
  }
  void advance(std::uint32_t length) noexcept {
    ++slots;
    bulk += bulk_use(length);
  }
  [[nodiscard]] Ring::Slot& slot(Ring& ring) const noexcept { return ring.slots[slots % kSlots]; }
  [[nodiscard]] std::byte* payload(Ring& ring, std::uint32_t length) const noexcept {
    return length <= kSlotPayload ? slot(ring).payload.data() : &ring.bulk[bulk % kBulkBytes];
  }
};

class RingWriter {
 public:
  explicit RingWriter(Ring* ring = nullptr) noexcept : ring_(ring) {}

  /// Where to put a chunk of up to `kMaxChunk` bytes, or null if the ring is full.
  std::byte* claim(std::uint32_t length) noexcept {
    if (!fits(length)) {
      consumed_ = std::bit_cast<Position>(ring_->consumed.load(std::memory_order_acquire));
      if (!fits(length)) return nullptr;
    }
    return next_.payload(*ring_, length);
  }

  void publish(ChunkHeader header) noexcept {
    Ring::Slot& slot = next_.slot(*ring_);
    slot.header = header;
    next_.advance(header.length);
    slot.sequence.store(next_.slots, std::memory_order_release);
  }

 private:
  [[nodiscard]] bool fits(std::uint32_t length) const noexcept {
    return next_.slots - consumed_.slots < kSlots &&
           next_.bulk - consumed_.bulk + Position::bulk_use(length) <= kBulkBytes;
  }

  Ring* ring_;
  Position next_;
  Position consumed_;
};

class RingReader {
 public:
  explicit RingReader(Ring* ring = nullptr) noexcept : ring_(ring) {}

  /// Copies out the next chunk's header, which is the peer's word and must be checked.
  bool peek(ChunkHeader& header) const noexcept {
    const Ring::Slot& slot = next_.slot(*ring_);
    if (slot.sequence.load(std::memory_order_acquire) != next_.slots + 1) return false;
    header = slot.header;
    return true;
  }

  /// Copies the next chunk, of at most `kMaxChunk` bytes, and moves past it.
  void take(std::byte* to, std::uint32_t length) noexcept {
    if (length > 0) std::memcpy(to, next_.payload(*ring_, length), length);
    next_.advance(length);
    // Telling the writer costs a cache miss, so it is done in strides. What is held back is too
    // little to keep the writer from claiming a whole chunk.
    if (next_.slots - told_.slots >= kSlots / 8 || next_.bulk - told_.bulk >= kMaxChunk) {
      told_ = next_;
      ring_->consumed.store(std::bit_cast<std::uint64_t>(next_), std::memory_order_release);
    }
  }

 private:
  Ring* ring_;
  Position next_;
  Position told_;
};

}  // namespace offpath::shm
