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
/// counted here in the same way, and half a queue never goes unsignalled, whatever its ops ask.
class SendQueue {
 public:
  /// The upper half of a `wr_id` counts ops, and wraps by itself.
  static constexpr std::uint64_t kIdStep = std::uint64_t{1} << 32U;

  SendQueue(const Device& device, const QueuePairOptions& options, PeerId peer,
            std::uint8_t generation)
      : pair_(device, options),
        tags_(options.depth),
        owner_((std::uint64_t{generation} << 17U) | (std::uint64_t{peer} << 1U)),
        max_unsignalled_(options.depth / 2 * kIdStep),
        signalled_(owner_ - kIdStep),
        datagram_(options.type == IBV_QPT_UD) {}

  static PeerId peer_of(std::uint64_t request_id) noexcept {
    return static_cast<PeerId>(request_id >> 1U);
  }

  QueuePair& pair() noexcept { return pair_; }
  [[nodiscard]] std::size_t room() const noexcept { return tags_.room(); }
  [[nodiscard]] bool idle() const noexcept { return tags_.empty(); }

  [[nodiscard]] std::uint64_t next_id() const noexcept { return tags_.pushed() * kIdStep + owner_; }
  [[nodiscard]] std::uint64_t last_signalled() const noexcept { return signalled_; }

  /// For a caller that makes its own requests: where their tags go, as far as none of them would
  /// need a signal that it does not ask for. Then it says how many it has made.
  std::span<std::uint64_t> unattended_tags() noexcept {
    const std::uint64_t unsignalled = next_id() - signalled_;
    const std::span<std::uint64_t> tags = tags_.free_run();
    const std::uint64_t left =
        (max_unsignalled_ - std::min(unsignalled, max_unsignalled_)) / kIdStep;
    return tags.first(std::min(tags.size(), left));
  }
  void count_staged(std::size_t count, std::uint64_t last_signalled) noexcept {
    tags_.mark_pushed(count);
    signalled_ = last_signalled;
  }

  /// For the last request before each doorbell.
  void end_batch(ibv_send_wr& last) noexcept {
    if (last.wr_id - signalled_ < max_unsignalled_) [[likely]]
      return;
    last.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = last.wr_id;
  }

  /// Turns a valid op into `request`, and counts it as in flight.
  void stage(const Op& op, ibv_send_wr& request) noexcept {
    request.wr_id = next_id();
    tags_.push(op.tag);

    unsigned flags = op.fence && !datagram_ ? IBV_SEND_FENCE : 0;
    if (!op.lazy) {
      flags |= IBV_SEND_SIGNALED;
      signalled_ = request.wr_id;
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
    const auto count = static_cast<std::uint32_t>(request_id / kIdStep + 1 - tags_.popped());
    return request_id % kIdStep == owner_ && count <= tags_.size() ? count : 0;
  }

  /// Fills `out` with the completions of the oldest ops.
  void retire(std::span<Completion> out, PeerId peer, Status status) noexcept {
    // All that follows the tag, as whole words.
    static_assert(sizeof(Completion) == 24 && offsetof(Completion, peer) == 16 &&
                  offsetof(Completion, status) == 19 && Event::op == Event{});
    using Words [[gnu::vector_size(16)]] = std::uint64_t;
    const Words rest{0, peer | (static_cast<std::uint64_t>(status) << 24U)};
    while (!out.empty()) {
      const std::span<const std::uint64_t> tags = tags_.front_run();
      const std::size_t count = std::min(tags.size(), out.size());
      for (std::size_t i = 0; i < count; ++i) {
        out[i].tag = tags[i];
        std::memcpy(&out[i].length, &rest, sizeof rest);
      }
      tags_.mark_popped(count);
      out = out.subspan(count);
    }
  }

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
  /// The lower half of every `wr_id`, with the bit of `ReceiveQueue::kMark` clear.
  std::uint64_t owner_;
  /// Both in terms of `wr_id`.
  std::uint64_t max_unsignalled_;
  std::uint64_t signalled_;
  bool datagram_;
};

}  // namespace offpath::rdma
