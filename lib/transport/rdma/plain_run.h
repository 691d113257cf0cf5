#pragma once

#include "transport/rdma/send_queue.h"

namespace offpath::rdma {

/// The short way to post: more reads or writes like the last, to the same peer. All that they have
/// in common was checked and worked out once, by `resume`.
class PlainRun {
 public:
  PlainRun() noexcept {
    for (Link& link : links_) {
      link.request.sg_list = &link.segment;
      link.request.num_sge = 1;
      link.request.next = &(&link + 1)->request;
    }
  }
  PlainRun(const PlainRun&) = delete;
  PlainRun& operator=(const PlainRun&) = delete;

  /// Goes on with ops like `model`, which is valid, after any other post.
  void resume(const Op& model, SendQueue& sends) noexcept {
    const bool plain = model.code <= OpCode::write && !model.fence && model.local.length > 0;
    if (!plain) return stop();
    sends_ = &sends;
    pair_ = sends.pair().get();
    renew();
    head_ = head_of(model);
    length_ = model.local.length;
    const bool inlined = model.code == OpCode::write && length_ <= sends.pair().inline_bytes();
    action_ = {model.code == OpCode::write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
               inlined ? unsigned{IBV_SEND_INLINE} : 0};
  }

  /// Looks again at how much room there is. False if it has stopped.
  bool renew() noexcept {
    if (sends_ == nullptr) return false;
    const std::span<std::uint64_t> tags = sends_->unattended_tags();
    room_ = std::min(tags.size(), links_.size());
    next_tag_ = tags.data();
    return true;
  }

  /// Needed when its queue is closed.
  void stop() noexcept {
    sends_ = nullptr;
    room_ = 0;
  }

  /// Posts all of `ops` with one doorbell and returns what `ibv_post_send` did, or else posts none.
  [[gnu::always_inline]] std::optional<int> post(std::span<const Op> ops) noexcept {
    if (ops.size() - 1 >= room_) return std::nullopt;
    const Action lazy = action_;
    std::uint64_t id = sends_->next_id();
    std::uint64_t signalled = sends_->last_signalled();
    std::uint64_t* tag = next_tag_;
    Link* link = links_.data();
    for (const Op *op = ops.data(), *end = op + ops.size(); op != end; ++op, ++link) {
      if (head_of(*op) != head_ || op->local.length != length_ || !op->gather.empty()) {
        return std::nullopt;
      }
      // Whole-word copies, which the compiler would otherwise take apart.
      std::memcpy(&link->segment, &op->local, sizeof link->segment);
      std::memcpy(&link->request.wr.rdma, &op->remote_address, sizeof link->request.wr.rdma);
      std::memcpy(&link->request.opcode, &lazy, sizeof lazy);
      link->request.wr_id = id;
      *tag++ = op->tag;
      if (!op->lazy) [[unlikely]] {
        link->request.send_flags |= IBV_SEND_SIGNALED;
        signalled = id;
      }
      id += SendQueue::kIdStep;
    }
    room_ -= ops.size();
    next_tag_ = tag;
    sends_->count_staged(ops.size(), signalled);
    link[-1].request.next = nullptr;
    const int error = ibv_post_send(pair_, &links_[0].request, &refused_);
    link[-1].request.next = &link->request;
    return error;
  }

 private:
  struct Link {
    ibv_send_wr request;
    ibv_sge segment;
  };
  struct Action {
    ibv_wr_opcode opcode;
    unsigned flags;
  };
  static_assert(offsetof(ibv_send_wr, send_flags) == offsetof(ibv_send_wr, opcode) + 4);
  static_assert(offsetof(Op, remote_key) == offsetof(Op, remote_address) + 8);
  static_assert(offsetof(Op, code) == 0 && offsetof(Op, fence) == 2 && offsetof(Op, peer) == 4);

  /// Its code, fence and peer, as one word.
  static std::uint64_t head_of(const Op& op) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, &op, sizeof word);
    return word & 0x0000'ffff'00ff'00ff;
  }

  std::size_t room_ = 0;
  std::uint64_t head_ = 0;
  std::uint32_t length_ = 0;
  Action action_{};
  std::uint64_t* next_tag_ = nullptr;
  SendQueue* sends_ = nullptr;
  ibv_qp* pair_ = nullptr;
  ibv_send_wr* refused_ = nullptr;
  std::array<Link, RequestChain::kLength> links_{};
};

}  // namespace offpath::rdma
