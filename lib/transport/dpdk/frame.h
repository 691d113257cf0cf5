/// What `dpdk-eth` puts on the wire: one message per UDP datagram.
#pragma once

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

namespace offpath::dpdk {

struct [[gnu::packed, gnu::aligned(2)]] FrameHeader {
  rte_ether_hdr ethernet;
  rte_ipv4_hdr ip;
  rte_udp_hdr udp;
  /// The receiver's name for the connection: its `PeerId`, below bits that a stranger must guess.
  std::uint32_t token;
  std::uint32_t immediate;
};
static_assert(sizeof(FrameHeader) == 50);

/// The standard MTU, less the headers inside it.
inline constexpr std::size_t kMaxPayload =
    RTE_ETHER_MTU - (sizeof(FrameHeader) - sizeof(rte_ether_hdr));

}  // namespace offpath::dpdk
