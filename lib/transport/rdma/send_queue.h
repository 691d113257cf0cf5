#pragma once

#include <endian.h>

#include "system/fifo.h"
#include "transport/op_rules.h"
#include "transport/rdma/queue_pair.h"
#include "transport/rdma/receive_queue.h"

namespace offpath::rdma {

/// Work requests, linked once and refilled for every doorbell.
struct RequestChain {
  static constexpr std::size_t kLength = 256;

  RequestChain() noexcept {
    for (std::size_t i = 0; i < kLength; ++i) {
      requests[i].sg_list = segments[i].data();
      requests[i].next = &requests[i] + 1;
    }
  }
  RequestChain(const RequestChain&) = delete;
  RequestChain& operator=(const RequestChain&) = delete;

  std::array<ibv_send_wr, kLength> requests{};
  std::array<std::array<ibv_sge, 1 + kMaxGather>, kLength> segments{};
};

/// A queue pair's ops in flight.
///
/// mlx5 frees a send slot only when a later completion of that queue is polled, so slots are
/// counted here in the same way, and one op in every half queue is signalled whatever it asks.
class SendQueue {
 public:
  SendQueue(const Device& device, const QueuePairOptions& options, PeerId peer,
            std::uint8_t generation)
      : pair_(device, options),
        tags_(options.depth),
        owner_((std::uint64_t{generation} << 48U) | (std::uint64_t{peer} << 32U)),
        max_unsignalled_(options.depth / 2),
        datagram_(options.type == IBV_QPT_UD) {}

  static PeerId peer_of(std::uint64_t request_id) noexcept {
    return static_cast<PeerId>(request_id >> 32U);
  }

  QueuePair& pair() noexcept { return pair_; }
  [[nodiscard]] std::size_t room() const noexcept { return tags_.room(); }
  [[nodiscard]] bool idle() const noexcept { return tags_.empty(); }

  /// Turns a valid op into `request`, and counts it as in flight.
  void stage(const Op& op, ibv_send_wr& request) noexcept {
    request.wr_id = owner_ | static_cast<std::uint32_t>(tags_.pushed());
    tags_.push(op.tag);

    unsigned flags = op.fence && !datagram_ ? IBV_SEND_FENCE : 0;
    if (!op.lazy || ++unsignalled_ >= max_unsignalled_) {
      flags |= IBV_SEND_SIGNALED;
      unsignalled_ = 0;
    }
    if (describe_source(op, request) <= pair_.inline_bytes() && carries_payload(op.code) &&
        pair_.inline_bytes() > 0) {
      flags |= IBV_SEND_INLINE;
    }
    request.send_flags = flags;
    describe_action(op, request);
  }

  /// How many ops the completion of `request_id` retires, itself included. None if it belongs to
  /// an earlier connection, or was flushed in software.
  [[nodiscard]] std::size_t retired_by(std::uint64_t request_id) const noexcept {
    const auto count = static_cast<std::uint32_t>(request_id + 1 - tags_.popped());
    return (request_id ^ owner_) >> 32U == 0 && count <= tags_.size() ? count : 0;
  }

  /// The tag of the oldest op.
  std::uint64_t retire() noexcept { return tags_.pop(); }

 private:
  static std::size_t describe_source(const Op& op, ibv_send_wr& request) noexcept {
    // To a device, a length of 0 means 2 GiB, so empty segments are left out.
    request.sg_list[0] = to_sge(op.local);
    request.num_sge = op.local.length > 0 ? 1 : 0;
    std::size_t length = op.local.length;
    for (const Segment& segment : op.gather) {
      if (segment.length > 0) request.sg_list[request.num_sge++] = to_sge(segment);
      length += segment.length;
    }
    return length;
  }

  void describe_action(const Op& op, ibv_send_wr& request) const noexcept {
    if (op.code <= OpCode::write) {
      request.opcode = op.code == OpCode::write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
      request.wr.rdma = {op.remote_address, op.remote_key};
    } else if (op.code == OpCode::send) {
      request.opcode = op.immediate != 0 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
      request.imm_data = htobe32(op.immediate);
      if (datagram_) pair_.address_datagram(request);
    } else if (op.code == OpCode::cas) {
      request.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
      request.wr.atomic = {op.remote_address, op.expected, op.operand, op.remote_key};
    } else {
      request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
      request.wr.atomic = {op.remote_address, op.operand, 0, op.remote_key};
    }
  }

  QueuePair pair_;
  Fifo<std::uint64_t> tags_;
  /// The upper half of every `wr_id`; the lower half counts ops.
  std::uint64_t owner_;
  std::uint32_t max_unsignalled_;
  std::uint32_t unsignalled_ = 0;
  bool datagram_;
};

}  // namespace offpath::rdma
