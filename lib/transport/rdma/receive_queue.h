#pragma once

#include <bit>
#include <optional>

#include "transport/rdma/device.h"

namespace offpath::rdma {

/// An endpoint's shared receive queue. On UD it hides the 40 bytes that precede every payload.
class ReceiveQueue {
 public:
  /// Set in the `wr_id` of every receive, since a failed completion has no valid opcode.
  static constexpr std::uint64_t kMark = 1;

  ReceiveQueue(const Device& device, ibv_qp_type type, std::size_t depth);

  [[nodiscard]] ibv_srq* get() const noexcept { return handle_.get(); }

  std::size_t post(std::span<const Receive> receives) noexcept;

  /// The completion, but for its peer, of the receive that `entry` used up.
  Completion finish(const ibv_wc& entry, Status status) noexcept;

 private:
  static constexpr std::size_t kMaxBatch = 64;

  void describe(const Receive& receive, std::uint32_t slot, ibv_recv_wr& request) noexcept;

  /// UD only: takes the headers, and the excess of a message that is too long, which would
  /// otherwise break the queue pair.
  std::optional<Memory> scratch_;
  MemoryRegion scratch_region_;
  std::uint32_t mtu_;
  Handle<ibv_srq, ibv_destroy_srq> handle_;
  /// Receives finish in any order, so each has a slot until then.
  std::vector<Receive> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::array<ibv_recv_wr, kMaxBatch> requests_{};
  std::array<std::array<ibv_sge, 3>, kMaxBatch> segments_{};
};

inline ibv_sge to_sge(const Segment& segment) noexcept {
  static_assert(offsetof(Segment, length) == offsetof(ibv_sge, length) &&
                offsetof(Segment, key) == offsetof(ibv_sge, lkey));
  return std::bit_cast<ibv_sge>(segment);
}

}  // namespace offpath::rdma
