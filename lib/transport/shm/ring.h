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
#include <utility>

#include "offpath/transport.h"
#include "system/alignment.h"
#include "system/short_copy.h"

namespace offpath::shm {

inline constexpr std::uint32_t kSlots = 1024;
inline constexpr std::uint32_t kSlotPayload = 48;
static_assert(kSlotPayload <= kShortCopyBytes);
inline constexpr std::uint32_t kBulkBytes = 256U << 10U;
/// Small enough that the reader copies one chunk out while the writer copies the next in.
inline constexpr std::uint32_t kMaxChunk = 32U << 10U;
inline constexpr std::uint32_t kPrefetchAhead = 8;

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

  /// How many it has published. The count wraps.
  [[nodiscard]] std::uint32_t chunks() const noexcept { return next_.slots; }

  /// Starts to take the next slot's cache line from the reader, which hides the time spent on
  /// making the answer.
  void prepare_answer() noexcept {
    __builtin_prefetch(&next_.slot(*ring_), 1);
    answering_ = true;
  }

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

  /// Writes the leading ops that send one slot's worth to `peer`, with a completion for each in
  /// `done`, and returns how many.
  std::size_t write_short_sends(PeerId peer, std::span<const Op> ops,
                                std::span<Completion> done) noexcept {
    Ring::Slot* const slots = ring_->slots.data();
    // In a conversation the reader would miss on a slot taken early, before it could answer.
    const bool streaming = !std::exchange(answering_, false);
    std::uint32_t next = next_.slots;
    const std::size_t room = kSlots - (next - consumed_.slots);
    const std::size_t limit = std::min(std::min(ops.size(), done.size()), room);
    std::size_t count = 0;
    for (; count < limit; ++count) {
      const Op& op = ops[count];
      const std::uint32_t length = op.local.length;
      if (op.code != OpCode::send || op.peer != peer || length > kSlotPayload ||
          !op.gather.empty()) {
        break;
      }
      Ring::Slot& slot = slots[next % kSlots];
      const std::uint64_t tag = op.tag;
      const std::uint32_t immediate = op.immediate;
      copy_short(slot.payload.data(), op.local.data, length);
      slot.header = {length, immediate, length};
      slot.sequence.store(++next, std::memory_order_release);
      done[count] = {tag, 0, 0, peer, Event::op, Status::ok};
      if (streaming) __builtin_prefetch(&slots[(next + kPrefetchAhead) % kSlots], 1);
    }
    next_.slots = next;
    return count;
  }

 private:
  [[nodiscard]] bool fits(std::uint32_t length) const noexcept {
    return next_.slots - consumed_.slots < kSlots &&
           next_.bulk - consumed_.bulk + Position::bulk_use(length) <= kBulkBytes;
  }

  Ring* ring_;
  Position next_;
  Position consumed_;
  bool answering_ = false;
};

class RingReader {
 public:
  explicit RingReader(Ring* ring = nullptr) noexcept : ring_(ring) {}

  [[nodiscard]] bool has_chunk() const noexcept {
    return next_.slot(*ring_).sequence.load(std::memory_order_acquire) == next_.slots + 1;
  }

  /// Copies out the next chunk's header, which is the peer's word and must be checked.
  bool peek(ChunkHeader& header) const noexcept {
    if (!has_chunk()) return false;
    header = next_.slot(*ring_).header;
    return true;
  }

  /// Copies the next chunk, of at most `kMaxChunk` bytes, and moves past it.
  void take(std::byte* to, std::uint32_t length) noexcept {
    if (length > 0) std::memcpy(to, next_.payload(*ring_, length), length);
    next_.advance(length);
    tell_writer();
  }

  /// Delivers the leading one-slot messages to `receives`, with a completion for each in `done`,
  /// and returns how many. The last message must have been taken whole.
  std::size_t read_short_messages(PeerId peer, std::span<const Receive> receives,
                                  std::span<Completion> done) noexcept {
    const Ring::Slot* const slots = ring_->slots.data();
    std::uint32_t next = next_.slots;
    const std::size_t limit = std::min(receives.size(), done.size());
    std::size_t count = 0;
    for (; count < limit; ++count, ++next) {
      const Ring::Slot& slot = slots[next % kSlots];
      if (slot.sequence.load(std::memory_order_acquire) != next + 1) break;
      const ChunkHeader header = slot.header;
      const Receive receive = receives[count];
      if (header.length != header.message_length ||
          header.length > std::min(kSlotPayload, receive.buffer.length)) {
        break;
      }
      copy_short(receive.buffer.data, slot.payload.data(), header.length);
      done[count] = {receive.tag, header.length,  header.immediate,
                     peer,        Event::receive, Status::ok};
    }
    next_.slots = next;
    tell_writer();
    return count;
  }

 private:
  /// That costs a cache miss, so it is done in strides. What is held back is too little to keep
  /// the writer from claiming a whole chunk.
  void tell_writer() noexcept {
    if (next_.slots - told_.slots >= kSlots / 8 || next_.bulk - told_.bulk >= kMaxChunk) {
      told_ = next_;
      ring_->consumed.store(std::bit_cast<std::uint64_t>(next_), std::memory_order_release);
    }
  }

  Ring* ring_;
  Position next_;
  Position told_;
};

}  // namespace offpath::shm
