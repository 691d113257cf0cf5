#include "transport/rdma/queue_pair.h"

#include <algorithm>
#include <cerrno>

#include "system/locked_memory.h"
#include "system/random.h"
#include "transport/blob.h"
#include "transport/op_rules.h"

namespace offpath::rdma {
namespace {

constexpr std::uint32_t kPacketNumberMask = 0xffffff;
/// A Q_Key with its top bit set is privileged.
constexpr std::uint32_t kQkeyMask = 0x7fffffff;
/// 67 ms for each of seven retries.
constexpr std::uint8_t kAckTimeout = 14;
constexpr std::uint8_t kRetries = 7;
/// A send waits for a receive without limit, trying every 10 us. The usual 0.64 ms would set the
/// pace of a stream to a slower receiver, since a shared receive queue gives senders no credits.
constexpr std::uint8_t kRetryForever = 7;
constexpr std::uint8_t kNotReadyTimer = 1;
constexpr std::uint8_t kHopLimit = 255;
constexpr std::size_t kSubnetPrefixBytes = 8;

std::uint8_t as_count(int limit) { return static_cast<std::uint8_t>(std::clamp(limit, 0, 255)); }

}  // namespace

struct QueuePair::Address {
  static constexpr Stamp kStamp{"rdma.a1"};
  static constexpr std::string_view kWhat = "an RDMA address";
  GidBytes gid;
  std::uint32_t number;
  std::uint32_t first_packet;
  std::uint32_t qkey;
  std::uint32_t max_op_bytes;
  std::uint16_t lid;
  std::uint8_t type;
  std::uint8_t mtu;
  /// How many reads and atomics it serves at once.
  std::uint8_t responder_resources;
  std::uint8_t ethernet;
  std::uint8_t roce_v2;
  std::uint8_t needs_global_route;
};

std::size_t max_op_bytes(const Device& device, ibv_qp_type type) noexcept {
  return type == IBV_QPT_UD ? mtu_bytes(device.link().active_mtu)
                            : std::min<std::size_t>(device.link().max_msg_sz, kMaxOpBytes);
}

QueuePair::QueuePair(const Device& device, const QueuePairOptions& options)
    : device_(device),
      options_(options),
      first_packet_(secret<std::uint32_t>() & kPacketNumberMask),
      qkey_(secret<std::uint32_t>() & kQkeyMask) {
  for (;;) {
    ibv_qp_init_attr wanted{};
    wanted.qp_type = options.type;
    wanted.send_cq = wanted.recv_cq = options.completions;
    wanted.srq = options.receives;
    wanted.cap.max_send_wr = options.depth;
    wanted.cap.max_send_sge = options.max_segments;
    wanted.cap.max_inline_data = options_.inline_bytes;
    handle_.reset(ibv_create_qp(device.domain(), &wanted));
    const int error = errno;
    if (handle_) break;
    if (error == ENOMEM && !lock_limit_hit(0)) {
      fail(
          "{}: cannot create another queue pair: {}. Some devices, such as a BlueField's scalable "
          "functions, have only a few. Use fewer threads or connections.",
          device.port().device, error_text(error));
    }
    if (error != EINVAL || options_.inline_bytes == 0) {
      device.fail_to(text("create a queue pair of depth {}", options.depth), error);
    }
    options_.inline_bytes -= std::min(options_.inline_bytes, 32U);
  }

  ibv_qp_attr attributes{};
  attributes.port_num = static_cast<std::uint8_t>(device.port().number);
  attributes.qkey = qkey_;
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  if (device.limits().atomic_cap != IBV_ATOMIC_NONE) {
    attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  }
  const int by_type = options.type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  move_to(IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | by_type,
          "initialize a queue pair");
}

QueuePair::Address QueuePair::local_address() const {
  static_assert(sizeof(Address) == 40);
  const ibv_port_attr& link = device_.link();
  const bool ethernet = device_.port().ethernet;
  return {.gid = device_.gid().bytes,
          .number = handle_->qp_num,
          .first_packet = first_packet_,
          .qkey = qkey_,
          .max_op_bytes = static_cast<std::uint32_t>(rdma::max_op_bytes(device_, options_.type)),
          .lid = link.lid,
          .type = static_cast<std::uint8_t>(options_.type),
          .mtu = static_cast<std::uint8_t>(link.active_mtu),
          .responder_resources = as_count(device_.limits().max_qp_rd_atom),
          .ethernet = static_cast<std::uint8_t>(ethernet),
          .roce_v2 = static_cast<std::uint8_t>(device_.gid().roce_v2),
          .needs_global_route =
              static_cast<std::uint8_t>(ethernet || (link.flags & IBV_QPF_GRH_REQUIRED) != 0)};
}

Blob QueuePair::address() const { return pack(local_address()); }

ibv_ah_attr QueuePair::route_to(const Address& peer) const {
  const Address local = local_address();
  ibv_ah_attr route{};
  route.port_num = static_cast<std::uint8_t>(device_.port().number);
  route.sl = options_.service_level;
  route.dlid = peer.lid;
  if (local.needs_global_route != 0 || peer.needs_global_route != 0 ||
      std::memcmp(local.gid.data(), peer.gid.data(), kSubnetPrefixBytes) != 0) {
    route.is_global = 1;
    std::memcpy(route.grh.dgid.raw, peer.gid.data(), peer.gid.size());
    route.grh.sgid_index = static_cast<std::uint8_t>(device_.gid().index);
    route.grh.hop_limit = kHopLimit;
    route.grh.traffic_class = options_.traffic_class;
  }
  return route;
}

void QueuePair::connect(std::span<const std::byte> peer_address) {
  const Address local = local_address();
  const auto peer = unpack<Address>(peer_address);
  if (peer.type != local.type) fail("one end is rdma and the other rdma-ud");
  if (peer.mtu < IBV_MTU_256 || peer.mtu > IBV_MTU_4096) fail("the peer's address is damaged");
  if (peer.ethernet != local.ethernet) fail("one end is on InfiniBand and the other on Ethernet");
  if (peer.roce_v2 != local.roce_v2) {
    fail("GIDs {} and {} are of different RoCE versions. Leave gid_index unset at both ends.",
         to_text(local.gid), to_text(peer.gid));
  }
  max_op_bytes_ = std::min(local.max_op_bytes, peer.max_op_bytes);
  peer_number_ = peer.number;
  peer_qkey_ = peer.qkey;

  ibv_qp_attr attributes{};
  attributes.ah_attr = route_to(peer);
  attributes.sq_psn = first_packet_;
  const std::string reach = text("reach {} from {}", to_text(peer.gid), to_text(local.gid));
  if (options_.type == IBV_QPT_UD) {
    route_.reset(ibv_create_ah(device_.domain(), &attributes.ah_attr));
    if (!route_) device_.fail_to(reach, errno);
    move_to(IBV_QPS_RTR, {}, 0, "make a queue pair ready to receive");
    move_to(IBV_QPS_RTS, attributes, IBV_QP_SQ_PSN, "make a queue pair ready to send");
    return;
  }
  attributes.path_mtu = static_cast<ibv_mtu>(std::min(local.mtu, peer.mtu));
  attributes.dest_qp_num = peer.number;
  attributes.rq_psn = peer.first_packet & kPacketNumberMask;
  attributes.max_dest_rd_atomic = local.responder_resources;
  attributes.min_rnr_timer = kNotReadyTimer;
  move_to(IBV_QPS_RTR, attributes,
          IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
          reach.c_str());
  attributes.timeout = kAckTimeout;
  attributes.retry_cnt = kRetries;
  attributes.rnr_retry = kRetryForever;
  attributes.max_rd_atomic =
      std::min(as_count(device_.limits().max_qp_init_rd_atom), peer.responder_resources);
  move_to(IBV_QPS_RTS, attributes,
          IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
              IBV_QP_MAX_QP_RD_ATOMIC,
          "make a queue pair ready to send");
}

void QueuePair::move_to(ibv_qp_state state, ibv_qp_attr attributes, int mask, const char* action) {
  attributes.qp_state = state;
  if (const int error = ibv_modify_qp(get(), &attributes, IBV_QP_STATE | mask)) {
    device_.fail_to(action, error);
  }
}

void QueuePair::stop() noexcept {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  ibv_modify_qp(get(), &attributes, IBV_QP_STATE);
}

}  // namespace offpath::rdma
