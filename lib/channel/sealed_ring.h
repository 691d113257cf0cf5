/// A queue of messages whose reader sees it through DMA, as in iPipe. Unlike shm's ring it cannot
/// rely on the order in which bytes become visible, so nothing publishes a record: it is there once
/// its checksum is right. The checksum covers its position, so an earlier lap cannot pass for it.
#pragma once

#include <bit>
#include <optional>

#include "system/alignment.h"
#include "transport/op_rules.h"

namespace offpath::channel {

inline std::uint64_t checksum(std::uint64_t seed, std::span<const std::byte> bytes) noexcept {
  const auto mix = [&](std::uint64_t word) {
    seed = (seed ^ word) * 0x9e3779b97f4a7c15;
    seed ^= seed >> 29U;
  };
  mix(bytes.size());
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    mix(word);
  }
  for (const std::byte last : bytes) mix(static_cast<std::uint64_t>(last));
  return seed;
}

struct RecordHeader {
  /// Mixed with the ring's salt.
  std::uint64_t position;
  std::uint64_t checksum;
  std::uint32_t length;
  std::uint32_t immediate;
};
static_assert(sizeof(RecordHeader) == 24);

constexpr std::size_t record_bytes(std::size_t length) noexcept {
  return round_up(sizeof(RecordHeader) + length, kCacheLine);
}

/// One end's copy of a ring. Positions count bytes and never wrap. A record that starts near the
/// end runs on into slack, so each lies in one piece.
class SealedRing {
 public:
  SealedRing(std::byte* start, std::size_t max_length, std::uint64_t salt) noexcept
      : start_(start), max_length_(max_length), capacity_(capacity_for(max_length)), salt_(salt) {}

  static std::size_t capacity_for(std::size_t max_length) noexcept {
    return std::bit_ceil(std::max<std::size_t>(4 * record_bytes(max_length), 64U << 10U));
  }
  static std::size_t extent_for(std::size_t max_length) noexcept {
    return capacity_for(max_length) + record_bytes(max_length);
  }

  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] std::size_t offset(std::uint64_t position) const noexcept {
    return position & (capacity_ - 1);
  }
  [[nodiscard]] std::byte* at(std::uint64_t position) const noexcept {
    return start_ + offset(position);
  }

  void write(std::uint64_t position, const Op& op, std::uint32_t length) const noexcept {
    std::byte* payload = at(position) + sizeof(RecordHeader);
    copy_source(payload, op, 0, length);
    RecordHeader header{position ^ salt_, 0, length, op.immediate};
    header.checksum = seal(header, payload);
    std::memcpy(at(position), &header, sizeof header);
  }

  /// The header there, if it claims that position. The rest of its record may still be on the way.
  [[nodiscard]] std::optional<RecordHeader> peek(std::uint64_t position) const noexcept {
    RecordHeader header{};
    std::atomic_thread_fence(std::memory_order_acquire);
    std::memcpy(&header, at(position), sizeof header);
    if (header.position != (position ^ salt_) || header.length > max_length_) return std::nullopt;
    return header;
  }

  /// Whether the record is whole. If it fits `to` it is copied there, and the copy is what counts.
  [[nodiscard]] bool read(std::uint64_t position, const RecordHeader& header,
                          const Segment& to) const noexcept {
    const std::byte* payload = at(position) + sizeof header;
    if (header.length <= to.length) {
      std::copy_n(payload, header.length, to.data);
      payload = to.data;
    }
    return seal(header, payload) == header.checksum;
  }

 private:
  static std::uint64_t seal(const RecordHeader& header, const std::byte* payload) noexcept {
    return checksum(header.position + (std::uint64_t{header.immediate} << 32U),
                    {payload, header.length});
  }

  std::byte* start_;
  std::size_t max_length_;
  std::size_t capacity_;
  std::uint64_t salt_;
};

/// How far a reader has come. It is told lazily, and may be seen half written.
struct SealedHead {
  std::uint64_t position = 0;
  std::uint64_t closed = 0;
  std::uint64_t checksum = 0;

  [[nodiscard]] std::uint64_t seal() const noexcept {
    return channel::checksum(~closed, std::as_bytes(std::span(&position, 1)));
  }

  static void store(std::byte* to, std::uint64_t position, bool closed) noexcept {
    SealedHead head{position, closed ? 1U : 0U};
    head.checksum = head.seal();
    // The records that it frees were read before.
    std::atomic_thread_fence(std::memory_order_release);
    std::memcpy(to, &head, sizeof head);
  }

  static std::optional<SealedHead> load(const std::byte* from) noexcept {
    SealedHead head;
    std::memcpy(&head, from, sizeof head);
    std::atomic_thread_fence(std::memory_order_acquire);
    return head.checksum == head.seal() ? std::optional(head) : std::nullopt;
  }
};
static_assert(sizeof(SealedHead) == 24);

}  // namespace offpath::channel
