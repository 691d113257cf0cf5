#include "transport/dpdk/port.h"

#include <rte_errno.h>
#include <rte_ring.h>

#include <algorithm>
#include <map>
#include <thread>

#include "system/clock.h"
#include "system/failure.h"
#include "transport/dpdk/frame.h"
#include "transport/dpdk/runtime.h"

namespace offpath::dpdk {
namespace {

constexpr std::uint16_t kMaxSockets = 32;
constexpr std::uint16_t kDescriptors = 512;
constexpr unsigned kCachedPerThread = 256;
/// For the threads' caches, and the rings of a virtual device.
constexpr std::size_t kSpareBuffers = 8192;
constexpr Nanos kLinkTimeout = 8 * kSecond;
constexpr std::uint32_t kFrameOverhead = 64;

}  // namespace

Port& Port::open(const std::string& device) {
  if (device.empty()) fail("dpdk-eth needs a device: a PCI address, or a name such as net_memif0");
  static std::mutex mutex;
  // Never destroyed: the device may use the pool until the process has gone.
  static auto& ports = *new std::map<std::string, Port>;
  const std::scoped_lock lock(mutex);
  return ports.try_emplace(device, device).first->second;
}

Port::Port(const std::string& device) : device_(device), id_(probe_port(device)) {
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(id_, &info), "query it");
  is_virtual_ = is_virtual_port(id_);
  rte_flow_error unsupported{};
  steers_ = rte_flow_isolate(id_, 1, &unsupported) == 0;
  const std::uint16_t queues =
      steers_ ? std::min({kMaxSockets, info.max_rx_queues, info.max_tx_queues}) : 1;
  sockets_.resize(steers_ ? queues : kMaxSockets);
  rte_eth_conf plain{};
  plain.rxmode.mtu = mtu_for(id_);
  check(rte_eth_dev_configure(id_, queues, queues, &plain), "configure it");
  std::uint16_t receive_slots = kDescriptors;
  std::uint16_t send_slots = kDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receive_slots, &send_slots), "size its queues");
  create_pool(std::size_t{queues} * (receive_slots + send_slots) + kSpareBuffers, plain.rxmode.mtu);
  const auto node = static_cast<unsigned>(SOCKET_ID_ANY);
  for (std::uint16_t queue = 0; queue < queues; ++queue) {
    check(rte_eth_rx_queue_setup(id_, queue, receive_slots, node, nullptr, pool_), "make a queue");
    check(rte_eth_tx_queue_setup(id_, queue, send_slots, node, nullptr), "make a queue");
  }
  check(rte_eth_macaddr_get(id_, &mac_), "read its MAC address");
  // A memif client cannot start before its server, so a failure counts only in `activate`.
  try_to_start();
}

void Port::create_pool(std::size_t buffers, std::uint32_t mtu) {
  const std::uint32_t room = RTE_PKTMBUF_HEADROOM + mtu + kFrameOverhead;
  const std::string name = text("offpath{}", id_);
  pool_ = rte_pktmbuf_pool_create(name.c_str(), buffers, kCachedPerThread, 0,
                                  std::max<std::uint32_t>(room, RTE_MBUF_DEFAULT_BUF_SIZE),
                                  SOCKET_ID_ANY);
  if (pool_ == nullptr) check(-rte_errno, "allocate packet buffers");
}

int Port::try_to_start() noexcept {
  const int result = started_ ? 0 : rte_eth_dev_start(id_);
  started_ = result == 0;
  return result;
}

void Port::await_link() const {
  const Nanos deadline = now() + kLinkTimeout;
  for (rte_eth_link link{}; rte_eth_link_get_nowait(id_, &link) != 0 || link.link_status == 0;) {
    if (now() > deadline) fail("{}: its link is down", device_);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Port::seat(Socket*& place, Socket* socket) noexcept {
  socket != nullptr ? ++users_ : --users_;
  sending_.set_users(users_, [] {});
  receiving_.set_users(users_, [&] { place = socket; });
}

void Port::check(int result, std::string_view action) const {
  // Drivers return -1 for any failure, which is not EPERM.
  if (result == -1)
    fail("{}: cannot {}: its driver refused. Check its arguments.", device_, action);
  if (result != 0) fail("{}: cannot {}: {}", device_, action, rte_strerror(std::abs(result)));
}

Port::Socket::Socket(Port& port, std::uint32_t address, std::uint16_t udp_port)
    : port_(port), address_(address), udp_port_(udp_port) {
  const std::scoped_lock lock(port.set_up_);
  const auto place = std::find(port.sockets_.begin(), port.sockets_.end(), nullptr);
  if (place == port.sockets_.end()) {
    fail("{} takes at most {} endpoints, one per thread", port.device_, port.sockets_.size());
  }
  const auto index = static_cast<std::uint16_t>(place - port.sockets_.begin());
  if (port.steers_) {
    queue_ = index;
  } else {
    handed_over_.reset(rte_ring_create(text("offpath{}.{}", port.id_, index).c_str(), kDescriptors,
                                       SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ));
    if (!handed_over_) port.check(rte_errno, "make a ring");
  }
  port.seat(*place, this);
}

Port::Socket::~Socket() {
  const std::scoped_lock lock(port_.set_up_);
  rte_flow_error ignored{};
  if (rule_ != nullptr) rte_flow_destroy(port_.id_, rule_, &ignored);
  port_.seat(*std::find(port_.sockets_.begin(), port_.sockets_.end(), this), nullptr);
  for (void* packet = nullptr;
       handed_over_ && rte_ring_dequeue(handed_over_.get(), &packet) == 0;) {
    rte_pktmbuf_free(static_cast<rte_mbuf*>(packet));
  }
}

void Port::Socket::activate() {
  const std::scoped_lock lock(port_.set_up_);
  port_.check(port_.try_to_start(), "start it");
  if (!port_.steers_ || rule_ != nullptr) return;
  rte_flow_item_ipv4 ip{};
  rte_flow_item_ipv4 ip_mask{};
  ip.hdr.dst_addr = address_;
  ip_mask.hdr.dst_addr = ~0U;
  rte_flow_item_udp udp{};
  rte_flow_item_udp udp_mask{};
  udp.hdr.dst_port = udp_port_;
  udp_mask.hdr.dst_port = 0xffff;
  const std::array<rte_flow_item, 4> pattern{{{RTE_FLOW_ITEM_TYPE_ETH, nullptr, nullptr, nullptr},
                                              {RTE_FLOW_ITEM_TYPE_IPV4, &ip, nullptr, &ip_mask},
                                              {RTE_FLOW_ITEM_TYPE_UDP, &udp, nullptr, &udp_mask},
                                              {RTE_FLOW_ITEM_TYPE_END, nullptr, nullptr, nullptr}}};
  const rte_flow_action_queue queue{queue_};
  const std::array<rte_flow_action, 2> actions{
      {{RTE_FLOW_ACTION_TYPE_QUEUE, &queue}, {RTE_FLOW_ACTION_TYPE_END, nullptr}}};
  rte_flow_attr incoming{};
  incoming.ingress = 1;
  rte_flow_error error{};
  rule_ = rte_flow_create(port_.id_, &incoming, pattern.data(), actions.data(), &error);
  if (rule_ == nullptr) {
    fail("{}: cannot steer a UDP port to a queue: {}", port_.device_,
         error.message != nullptr ? error.message : rte_strerror(rte_errno));
  }
}

std::uint16_t Port::Socket::send(rte_mbuf** packets, std::uint16_t count) noexcept {
  if (port_.steers_) return rte_eth_tx_burst(port_.id_, queue_, packets, count);
  const Turns::Turn turn = port_.sending_.take();
  return turn ? rte_eth_tx_burst(port_.id_, 0, packets, count) : 0;
}

std::uint16_t Port::Socket::receive(std::span<rte_mbuf*, kBurst> packets) noexcept {
  if (port_.steers_) return rte_eth_rx_burst(port_.id_, queue_, packets.data(), kBurst);
  // With the turn in hand nothing more is handed over, so packets keep their order.
  const Turns::Turn turn = port_.receiving_.take();
  const unsigned waiting = rte_ring_sc_dequeue_burst(
      handed_over_.get(), reinterpret_cast<void**>(packets.data()), kBurst, nullptr);
  if (waiting > 0 || !turn) return static_cast<std::uint16_t>(waiting);
  return keep_own(packets.first(rte_eth_rx_burst(port_.id_, 0, packets.data(), kBurst)));
}

std::uint16_t Port::Socket::keep_own(std::span<rte_mbuf*> packets) noexcept {
  std::uint16_t kept = 0;
  for (rte_mbuf* packet : packets) {
    // Whoever gets it checks that this is a UDP header at all.
    const std::uint16_t to = rte_pktmbuf_mtod(packet, const FrameHeader*)->udp.dst_port;
    if (to == udp_port_) [[likely]] {
      packets[kept++] = packet;
      continue;
    }
    const auto owner = std::find_if(port_.sockets_.begin(), port_.sockets_.end(),
                                    [&](Socket* each) { return each && each->udp_port_ == to; });
    if (owner == port_.sockets_.end() ||
        rte_ring_sp_enqueue((*owner)->handed_over_.get(), packet) != 0) {
      rte_pktmbuf_free(packet);
    }
  }
  return kept;
}

}  // namespace offpath::dpdk
