/// Runs a call for as long as the memory that it needs is here.
#pragma once

#include "active/shelf.h"
#include "system/short_copy.h"

namespace offpath::active {

/// A region, as one node sees it.
struct RegionView {
  /// 0 if it is not known.
  std::uint64_t size = 0;
  /// Null if it is another node's.
  std::byte* local = nullptr;
};
using RegionViews = std::array<RegionView, kMaxRegion + 1>;

/// Why `run_steps` has returned. Where the outcome is `ok`, the frame's order tells more.
struct Halt {
  enum Kind : std::uint8_t { ended, needs_remote, paused };

  Kind kind;
  Outcome outcome = Outcome::ok;
};

/// For a frame's order that has been carried out, so that a step is due.
inline constexpr std::uint8_t kNothingPending = 0x80;

inline std::byte* state_of(offpath_frame& frame) noexcept {
  return reinterpret_cast<std::byte*>(&frame + 1);
}

inline void run_atomic(const offpath_frame& frame, std::byte* in_region, std::byte* old) noexcept {
  const std::atomic_ref word(*reinterpret_cast<std::uint64_t*>(in_region));
  std::uint64_t before = frame.expected;
  if (frame.order.op == OFFPATH_OP_CAS) {
    word.compare_exchange_strong(before, frame.operand);
  } else {
    before = word.fetch_add(frame.operand);
  }
  std::memcpy(old, &before, sizeof before);
}

/// Carries out the frame's order and takes the next step, while `steps` are left. Nothing in the
/// frame is trusted: it may have come from the network, and the function can write all of it.
template <class Step>
Halt run_steps(offpath_frame& frame, std::size_t state_bytes, const Rights& rights,
               const RegionViews& regions, std::uint32_t& steps, Step step) noexcept {
  for (offpath_order order = frame.order;; frame.order = order) {
    if (order.op != kNothingPending) {
      if (order.at + order.length > state_bytes) return {Halt::ended, Outcome::fault};
      const bool is_read = order.op == OFFPATH_OP_READ;
      const bool is_atomic = order.op == OFFPATH_OP_CAS || order.op == OFFPATH_OP_FAA;
      if (!is_read && !is_atomic && order.op != OFFPATH_OP_WRITE) {
        return {Halt::ended, order.op == OFFPATH_OP_RETURN ? Outcome::ok : Outcome::fault};
      }
      const std::uint64_t allowed = is_read     ? rights.reads
                                    : is_atomic ? rights.atomics
                                                : rights.writes;
      if (order.region > kMaxRegion || (allowed >> order.region & 1U) == 0) {
        return {Halt::ended, Outcome::denied};
      }
      const auto [size, local] = regions[order.region];
      const std::uint64_t offset = frame.offset;
      if (size == 0) return {Halt::needs_remote};
      if (offset > size || order.length > size - offset ||
          (is_atomic && (order.length != 8 || offset % 8 != 0))) {
        return {Halt::ended, Outcome::out_of_bounds};
      }
      if (local == nullptr) return {Halt::needs_remote};
      std::byte* part = state_of(frame) + order.at;
      if (is_read) {
        copy_mostly_short(part, local + offset, order.length);
        std::atomic_thread_fence(std::memory_order_acquire);
      } else if (is_atomic) {
        run_atomic(frame, local + offset, part);
      } else {
        std::atomic_thread_fence(std::memory_order_release);
        copy_mostly_short(local + offset, part, order.length);
      }
    }
    if (steps == 0) {
      frame.order.op = kNothingPending;
      return {Halt::paused};
    }
    --steps;
    order = std::bit_cast<offpath_order>(step(&frame));
  }
}

}  // namespace offpath::active
