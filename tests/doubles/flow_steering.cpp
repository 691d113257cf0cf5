/// Gives DPDK's loopback device what mlx5 has: flow isolation, and rules that steer to queues.
/// Linking it in takes the place of DPDK's three calls.

#include <rte_ethdev.h>
#include <rte_flow.h>

#include <algorithm>
#include <deque>
#include <list>
#include <map>
#include <span>
#include <utility>

#include "doubles/referee.h"

using namespace offpath::doubles;

struct rte_flow {
  std::uint32_t address = 0;
  std::uint16_t udp_port = 0;
  std::uint16_t queue = 0;
};

namespace {

std::list<rte_flow> rules;
/// Never destroyed, since their packets belong to DPDK.
auto& queues = *new std::map<std::uint16_t, std::deque<rte_mbuf*>>;

/// The loopback device returns a packet on the queue that sent it, which is nobody's business on
/// a NIC. This takes them from all queues, and steers them.
std::uint16_t steer(std::uint16_t port, std::uint16_t queue, rte_mbuf** packets,
                    std::uint16_t count, std::uint16_t room, void* /*unused*/) {
  const Call call;
  for (rte_mbuf* packet : std::span(packets, count)) {
    const auto* ip = rte_pktmbuf_mtod_offset(packet, const rte_ipv4_hdr*, sizeof(rte_ether_hdr));
    rte_ipv4_hdr header{};
    std::memcpy(&header, static_cast<const void*>(ip), sizeof header);
    if (rte_raw_cksum(&header, sizeof header) != 0xffff) broken("a wrong IP checksum");
    const std::uint16_t to = reinterpret_cast<const rte_udp_hdr*>(ip + 1)->dst_port;
    const auto rule = std::find_if(rules.begin(), rules.end(), [&](const rte_flow& each) {
      return each.address == header.dst_addr && each.udp_port == to;
    });
    rule == rules.end() ? rte_pktmbuf_free(packet) : queues[rule->queue].push_back(packet);
  }
  static bool sweeping = false;
  if (std::exchange(sweeping, true)) return 0;
  for (std::uint16_t other = 0; other < RTE_PMD_RING_MAX_RX_RINGS; ++other) {
    if (other != queue) rte_eth_rx_burst(port, other, packets, room);
  }
  sweeping = false;
  std::deque<rte_mbuf*>& own = queues[queue];
  // As a vectorized driver does.
  count = std::min<std::size_t>(own.size(), room / 4 * 4);
  std::copy_n(own.begin(), count, packets);
  own.erase(own.begin(), own.begin() + count);
  return count;
}

}  // namespace

int rte_flow_isolate(std::uint16_t /*port_id*/, int /*set*/, rte_flow_error* /*error*/) {
  return 0;
}

rte_flow* rte_flow_create(std::uint16_t port_id, const rte_flow_attr* attr,
                          const rte_flow_item* pattern, const rte_flow_action* actions,
                          rte_flow_error* /*error*/) {
  const Call call;
  for (static std::uint16_t hooked = 0; hooked < RTE_PMD_RING_MAX_RX_RINGS; ++hooked) {
    rte_eth_add_rx_callback(port_id, hooked, steer, nullptr);
  }
  if (attr->ingress == 0 || actions[0].type != RTE_FLOW_ACTION_TYPE_QUEUE) {
    return broken("a rule that does not steer what comes in", nullptr);
  }
  rte_flow& rule = rules.emplace_back();
  rule.address = static_cast<const rte_flow_item_ipv4*>(pattern[1].spec)->hdr.dst_addr &
                 static_cast<const rte_flow_item_ipv4*>(pattern[1].mask)->hdr.dst_addr;
  rule.udp_port = static_cast<const rte_flow_item_udp*>(pattern[2].spec)->hdr.dst_port &
                  static_cast<const rte_flow_item_udp*>(pattern[2].mask)->hdr.dst_port;
  rule.queue = static_cast<const rte_flow_action_queue*>(actions[0].conf)->index;
  return &rule;
}

int rte_flow_destroy(std::uint16_t /*port_id*/, rte_flow* flow, rte_flow_error* /*error*/) {
  const Call call;
  return rules.remove_if([&](const rte_flow& each) { return &each == flow; }) == 1 ? 0 : -ENOENT;
}
