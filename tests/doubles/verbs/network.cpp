/// What becomes of a request on its way, and at the responder.

#include <algorithm>
#include <bit>
#include <cstring>

#include "doubles/verbs/objects.h"

namespace offpath::doubles::verbs {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::size_t kRoutingHeaderBytes = 40;

/// Null unless a region of that domain has the key, the range and the rights.
std::byte* admit(const ibv_pd* domain, std::uint32_t local_key, std::uint64_t address,
                 std::size_t length, unsigned rights) {
  const auto found = fabric().memory.find(local_key);
  if (found == fabric().memory.end()) return nullptr;
  const Memory& memory = *found->second;
  const std::uint64_t offset = address - std::bit_cast<std::uint64_t>(memory.addr);
  const bool allowed = memory.pd == domain && (memory.access & rights) == rights &&
                       offset <= memory.length && length <= memory.length - offset;
  return allowed ? std::bit_cast<std::byte*>(address) : nullptr;
}

std::size_t length_of(const std::vector<ibv_sge>& segments) {
  std::size_t length = 0;
  for (const ibv_sge& segment : segments) length += segment.length;
  return length;
}

std::optional<Bytes> gather(const QueuePair& pair, const SendRequest& send) {
  if (send.inlined) return send.inlined;
  Bytes bytes;
  for (const ibv_sge& segment : send.segments) {
    const std::byte* data = admit(pair.pd, segment.lkey, segment.addr, segment.length, 0);
    if (data == nullptr) return std::nullopt;
    bytes.insert(bytes.end(), data, data + segment.length);
  }
  return bytes;
}

ibv_wc_status scatter(const ibv_pd* domain, const std::vector<ibv_sge>& segments,
                      const std::byte* bytes, std::size_t length) {
  if (length > length_of(segments)) return IBV_WC_LOC_LEN_ERR;
  for (const ibv_sge& segment : segments) {
    const std::size_t piece = std::min<std::size_t>(length, segment.length);
    std::byte* to = admit(domain, segment.lkey, segment.addr, piece, IBV_ACCESS_LOCAL_WRITE);
    if (to == nullptr) return IBV_WC_LOC_PROT_ERR;
    if (piece > 0) std::memcpy(to, bytes, piece);
    bytes += piece;
    length -= piece;
  }
  return IBV_WC_SUCCESS;
}

/// RoCE finds a port by a GID of the sender's RoCE version, and InfiniBand by LID.
bool leads_to(const Device& from, const ibv_ah_attr& route, const Device& to) {
  if (!from.card.active || !to.card.active || from.ethernet() != to.ethernet()) return false;
  const bool has_gid = std::any_of(to.gids.begin(), to.gids.end(), [&](const ibv_gid_entry& entry) {
    return route.is_global != 0 &&
           std::memcmp(&entry.gid, &route.grh.dgid, sizeof entry.gid) == 0 &&
           entry.gid_type == from.gids[route.grh.sgid_index].gid_type;
  });
  if (from.ethernet()) return has_gid && route.grh.hop_limit > 0;
  return route.dlid == to.card.lid &&
         (has_gid || !(route.is_global != 0 || to.card.needs_global_route));
}

/// The pair that a packet of that size reaches, if any.
QueuePair* reach(const QueuePair& from, const ibv_ah_attr& route, std::uint32_t number,
                 std::size_t packet) {
  const auto found = fabric().queue_pairs.find(number);
  if (found == fabric().queue_pairs.end()) return nullptr;
  QueuePair& to = *found->second;
  const Device& near = device_of(&from);
  const Device& far = device_of(&to);
  const int wire = std::min({near.card.wire_mtu, far.card.wire_mtu, far.card.mtu});
  const bool listening = to.state == IBV_QPS_RTR || to.state == IBV_QPS_RTS;
  return listening && to.qp_type == from.qp_type && packet <= std::size_t(wire) &&
                 leads_to(near, route, far)
             ? &to
             : nullptr;
}

/// Uses up a receive.
ibv_wc_status receive(QueuePair& to, const ibv_send_wr& request, const Bytes& bytes) {
  auto& queue = *static_cast<ReceiveQueue*>(to.srq);
  ibv_wc completion{};
  completion.wr_id = queue.posted.front().id;
  completion.status = scatter(queue.pd, queue.posted.front().segments, bytes.data(), bytes.size());
  completion.opcode = IBV_WC_RECV;
  completion.qp_num = to.qp_num;
  completion.byte_len = bytes.size();
  completion.imm_data = request.opcode == IBV_WR_SEND_WITH_IMM ? request.imm_data : ~0U;
  completion.wc_flags = request.opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_WITH_IMM : 0;
  queue.posted.pop_front();
  report(to.recv_cq, completion, 0);
  if (completion.status != IBV_WC_SUCCESS) to.state = IBV_QPS_ERR;
  return completion.status;
}

bool has_receive(const QueuePair& pair) {
  return !static_cast<ReceiveQueue*>(pair.srq)->posted.empty();
}

ibv_wc_status send_datagram(const QueuePair& from, const ibv_send_wr& request, Bytes bytes) {
  if (bytes.size() > std::size_t(device_of(&from).card.mtu)) {
    return broken("a datagram above the MTU", IBV_WC_LOC_LEN_ERR);
  }
  const ibv_ah_attr& route = static_cast<Route*>(request.wr.ud.ah)->to;
  QueuePair* to = reach(from, route, request.wr.ud.remote_qpn, bytes.size());
  if (to != nullptr && to->attributes.qkey == request.wr.ud.remote_qkey && has_receive(*to)) {
    bytes.insert(bytes.begin(), kRoutingHeaderBytes, std::byte{0xa5});
    receive(*to, request, bytes);
  }
  return IBV_WC_SUCCESS;
}

ibv_wc_status access_memory(const QueuePair& from, const QueuePair& to, const SendRequest& send,
                            const Bytes& source) {
  const ibv_send_wr& request = send.request;
  const bool writes = request.opcode == IBV_WR_RDMA_WRITE;
  const bool atomic = !writes && request.opcode != IBV_WR_RDMA_READ;
  if (!writes && (from.attributes.max_rd_atomic == 0 ||
                  from.attributes.max_rd_atomic > to.attributes.max_dest_rd_atomic)) {
    return broken("the ends disagree on outstanding reads", IBV_WC_REM_INV_REQ_ERR);
  }
  const std::size_t length = length_of(send.segments);
  const std::uint64_t address =
      atomic ? request.wr.atomic.remote_addr : request.wr.rdma.remote_addr;
  if (atomic && (length != 8 || address % 8 != 0)) {
    return broken("an atomic that is not 8 aligned bytes", IBV_WC_REM_INV_REQ_ERR);
  }
  const unsigned right = atomic   ? IBV_ACCESS_REMOTE_ATOMIC
                         : writes ? IBV_ACCESS_REMOTE_WRITE
                                  : IBV_ACCESS_REMOTE_READ;
  if (length == 0) return IBV_WC_SUCCESS;
  const std::uint32_t key = atomic ? request.wr.atomic.rkey : request.wr.rdma.rkey;
  std::byte* remote = admit(to.pd, key ^ kRemoteKeyBit, address, length, right);
  if (remote == nullptr || (to.attributes.qp_access_flags & right) == 0) {
    return IBV_WC_REM_ACCESS_ERR;
  }
  if (writes) {
    std::memcpy(remote, source.data(), length);
    return IBV_WC_SUCCESS;
  }
  const ibv_wc_status status = scatter(from.pd, send.segments, remote, length);
  if (atomic) {
    auto& word = *reinterpret_cast<std::uint64_t*>(remote);
    if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      word += request.wr.atomic.compare_add;
    } else if (word == request.wr.atomic.compare_add) {
      word = request.wr.atomic.swap;
    }
  }
  return status;
}

}  // namespace

std::optional<ibv_wc_status> deliver(QueuePair& from, const SendRequest& send) {
  const ibv_send_wr& request = send.request;
  const bool is_send = request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_SEND_WITH_IMM;
  const std::optional<Bytes> source =
      is_send || request.opcode == IBV_WR_RDMA_WRITE ? gather(from, send) : Bytes{};
  if (!source) return IBV_WC_LOC_PROT_ERR;
  if (from.qp_type == IBV_QPT_UD) return send_datagram(from, request, *source);

  const ibv_qp_attr& own = from.attributes;
  const std::size_t length = length_of(send.segments);
  const std::size_t packet = std::min<std::size_t>(length, bytes_of(own.path_mtu));
  QueuePair* to = reach(from, own.ah_attr, own.dest_qp_num, packet);
  if (to == nullptr || to->attributes.dest_qp_num != from.qp_num ||
      to->attributes.rq_psn != own.sq_psn ||
      !leads_to(device_of(to), to->attributes.ah_attr, device_of(&from))) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  if (own.path_mtu != to->attributes.path_mtu &&
      length > std::size_t(bytes_of(std::min(own.path_mtu, to->attributes.path_mtu)))) {
    return broken("the ends disagree on the path MTU", IBV_WC_REM_INV_REQ_ERR);
  }
  if (!is_send) {
    const ibv_wc_status status = access_memory(from, *to, send, *source);
    if (status == IBV_WC_REM_ACCESS_ERR) to->state = IBV_QPS_ERR;
    return status;
  }
  if (!has_receive(*to)) {
    return own.rnr_retry == 7 ? std::nullopt : std::optional(IBV_WC_RNR_RETRY_EXC_ERR);
  }
  const ibv_wc_status status = receive(*to, request, *source);
  if (status == IBV_WC_SUCCESS) return status;
  return status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

}  // namespace offpath::doubles::verbs
