#include "transport/rdma/receive_queue.h"

#include <endian.h>

#include <algorithm>
#include <cerrno>
#include <numeric>

#include "system/alignment.h"
#include "system/failure.h"

namespace offpath::rdma {
namespace {

constexpr std::uint32_t kRoutingHeaderBytes = 40;
/// Headers land on many cache lines, since a NIC serializes its writes to one.
constexpr std::size_t kHeaderLines = 256;

}  // namespace

ReceiveQueue::ReceiveQueue(const Device& device, ibv_qp_type type, std::size_t depth)
    : mtu_(static_cast<std::uint32_t>(mtu_bytes(device.link().active_mtu))),
      slots_(depth),
      free_slots_(depth) {
  if (depth > static_cast<std::size_t>(device.limits().max_srq_wr)) {
    fail("{} takes at most {} posted receives, and {} are needed. Lower the depth.",
         device.port().device, device.limits().max_srq_wr, depth);
  }
  if (type == IBV_QPT_UD) {
    scratch_.emplace(kHeaderLines * kCacheLine + mtu_);
    scratch_region_ = device.register_memory(scratch_->bytes(), {});
  }
  ibv_srq_init_attr wanted{};
  wanted.attr.max_wr = static_cast<std::uint32_t>(depth);
  wanted.attr.max_sge = scratch_ ? 3 : 1;
  handle_.reset(ibv_create_srq(device.domain(), &wanted));
  if (!handle_) device.fail_to("create a shared receive queue", errno);
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0U);
  for (std::size_t i = 0; i < kMaxBatch; ++i) requests_[i].sg_list = segments_[i].data();
}

void ReceiveQueue::describe(const Receive& receive, std::uint32_t slot,
                            ibv_recv_wr& request) noexcept {
  request.wr_id = kMark | (std::uint64_t{slot} << 1U);
  request.next = &request + 1;
  request.num_sge = 0;
  const auto add = [&](const Segment& segment) {
    // To a device, a length of 0 means 2 GiB.
    if (segment.length > 0) request.sg_list[request.num_sge++] = to_sge(segment);
  };
  if (!scratch_) {
    add(receive.buffer);
    return;
  }
  std::byte* scratch = scratch_->bytes().data();
  const std::uint32_t key = scratch_region_->lkey;
  add({scratch + slot % kHeaderLines * kCacheLine, kRoutingHeaderBytes, key});
  add(receive.buffer);
  add({scratch + kHeaderLines * kCacheLine, mtu_ - std::min(mtu_, receive.buffer.length), key});
}

std::size_t ReceiveQueue::post(std::span<const Receive> receives) noexcept {
  std::size_t posted = 0;
  while (const std::size_t count =
             std::min({receives.size() - posted, free_slots_.size(), kMaxBatch})) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t slot = free_slots_[free_slots_.size() - 1 - i];
      slots_[slot] = receives[posted + i];
      describe(slots_[slot], slot, requests_[i]);
    }
    requests_[count - 1].next = nullptr;
    ibv_recv_wr* refused = requests_.data();
    const bool all = ibv_post_srq_recv(get(), requests_.data(), &refused) == 0;
    const std::size_t taken = all ? count : static_cast<std::size_t>(refused - requests_.data());
    free_slots_.resize(free_slots_.size() - taken);
    posted += taken;
    if (!all) break;
  }
  return posted;
}

Completion ReceiveQueue::finish(const ibv_wc& entry, Status status) noexcept {
  const auto slot = static_cast<std::uint32_t>(entry.wr_id >> 1U);
  free_slots_.push_back(slot);
  Completion completion{.tag = slots_[slot].tag, .event = Event::receive, .status = status};
  if (status != Status::ok) return completion;
  const std::uint32_t length = entry.byte_len - (scratch_ ? kRoutingHeaderBytes : 0);
  if (length > slots_[slot].buffer.length) {
    completion.status = Status::too_long;
    return completion;
  }
  completion.length = length;
  if ((entry.wc_flags & IBV_WC_WITH_IMM) != 0) completion.immediate = be32toh(entry.imm_data);
  return completion;
}

}  // namespace offpath::rdma
