/// The rules about ops that all transports share.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>

#include "offpath/transport.h"

namespace offpath {

inline constexpr std::size_t kAtomicBytes = 8;
inline constexpr std::size_t kMaxGather = 3;
inline constexpr std::size_t kMaxOpBytes = std::size_t{1} << 30U;

constexpr bool is_atomic(OpCode code) noexcept { return code >= OpCode::cas; }

constexpr bool carries_payload(OpCode code) noexcept {
  return code == OpCode::write || code == OpCode::send;
}

inline std::size_t total_length(const Op& op) noexcept {
  std::size_t length = op.local.length;
  for (const Segment& segment : op.gather) length += segment.length;
  return length;
}

inline bool is_valid(const Op& op, const Capabilities& can, std::size_t max_bytes) noexcept {
  if (!op.gather.empty() && (!carries_payload(op.code) || op.gather.size() > can.max_gather)) {
    return false;
  }
  if (is_atomic(op.code)) {
    return can.atomics && op.code <= OpCode::faa && op.local.length == kAtomicBytes &&
           op.remote_address % kAtomicBytes == 0;
  }
  return (op.code == OpCode::send ? can.sends : can.one_sided) && total_length(op) <= max_bytes;
}

/// Calls `visit(data, length)` on the pieces of the `length` source bytes that follow `skip`.
template <class Visit>
void visit_source(const Segment& first, std::span<const Segment> rest, std::size_t skip,
                  std::size_t length, Visit&& visit) noexcept {
  for (std::size_t i = 0; i <= rest.size() && length > 0; ++i) {
    const Segment& segment = i == 0 ? first : rest[i - 1];
    if (skip >= segment.length) {
      skip -= segment.length;
      continue;
    }
    const std::size_t piece = std::min(segment.length - skip, length);
    visit(segment.data + skip, piece);
    skip = 0;
    length -= piece;
  }
}

inline void copy_source(std::byte* to, const Op& op, std::size_t skip,
                        std::size_t length) noexcept {
  if (op.gather.empty() && length > 0) {
    std::memcpy(to, op.local.data + skip, length);
    return;
  }
  visit_source(op.local, op.gather, skip, length, [&](const std::byte* data, std::size_t piece) {
    std::memcpy(to, data, piece);
    to += piece;
  });
}

inline bool lies_in(const std::byte* data, std::span<const std::byte> memory) noexcept {
  const auto address = [](const std::byte* byte) { return reinterpret_cast<std::uintptr_t>(byte); };
  return address(data) - address(memory.data()) < memory.size();
}

/// Memory that peers reach through software, at remote addresses that start from `base`.
struct Window {
  std::span<std::byte> bytes;
  Access access;

  /// The offset within its 8-byte word, so that aligned remote addresses are aligned here too.
  [[nodiscard]] std::uint64_t base() const noexcept {
    return reinterpret_cast<std::uintptr_t>(bytes.data()) % kAtomicBytes;
  }

  /// Where the op lands, or null if it may not.
  [[nodiscard]] std::byte* admit(OpCode code, std::uint64_t address,
                                 std::uint64_t length) const noexcept {
    const bool allowed = is_atomic(code)        ? access.atomic && address % kAtomicBytes == 0
                         : code == OpCode::read ? access.read
                                                : access.write;
    const std::uint64_t offset = address - base();
    if (!allowed || offset > bytes.size() || length > bytes.size() - offset) return nullptr;
    return bytes.data() + offset;
  }
};

constexpr bool reaches_peers(Access access) noexcept {
  return access.read || access.write || access.atomic;
}

/// Returns the word's old value.
inline std::uint64_t apply_atomic(OpCode code, std::byte* word, std::uint64_t operand,
                                  std::uint64_t expected) noexcept {
  const std::atomic_ref<std::uint64_t> target(*reinterpret_cast<std::uint64_t*>(word));
  if (code == OpCode::faa) return target.fetch_add(operand, std::memory_order_acq_rel);
  target.compare_exchange_strong(expected, operand, std::memory_order_acq_rel,
                                 std::memory_order_acquire);
  return expected;
}

}  // namespace offpath
