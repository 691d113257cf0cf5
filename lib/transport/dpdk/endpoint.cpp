/// `dpdk-eth`: each send is one UDP datagram, between ends on one Ethernet segment.

#include <arpa/inet.h>

#include "system/random.h"
#include "system/short_copy.h"
#include "transport/backends.h"
#include "transport/blob.h"
#include "transport/dpdk/frame.h"
#include "transport/dpdk/port.h"
#include "transport/dpdk/runtime.h"
#include "transport/op_rules.h"
#include "transport/peer_table.h"
#include "transport/software_queues.h"

namespace offpath::dpdk {
namespace {

constexpr std::uint32_t kPeerMask = 0xfff;
constexpr std::uint8_t kTimeToLive = 64;
constexpr std::size_t kInsideIp = sizeof(FrameHeader) - offsetof(FrameHeader, ip);
constexpr std::size_t kInsideUdp = sizeof(FrameHeader) - offsetof(FrameHeader, udp);

/// Its stamp also versions `FrameHeader`.
struct Address {
  static constexpr Stamp kStamp{"dpdk.a1"};
  static constexpr std::string_view kWhat = "a dpdk-eth address";
  std::uint32_t ip;
  std::uint32_t token;
  std::uint16_t udp_port;
  rte_ether_addr mac;
};
static_assert(sizeof(Address) == 16);

/// A UDP port, held in the kernel so that nothing else on this machine is given it.
struct Reservation {
  FileDescriptor holder{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sockaddr_in name{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};

  explicit Reservation(const std::string& address) {
    if (!address.empty() && inet_pton(AF_INET, address.c_str(), &name.sin_addr) != 1) {
      fail("dpdk-eth needs an IPv4 address, and \"{}\" is none", address);
    }
    socklen_t length = sizeof name;
    if (bind(holder.get(), reinterpret_cast<sockaddr*>(&name), length) != 0 ||
        getsockname(holder.get(), reinterpret_cast<sockaddr*>(&name), &length) != 0) {
      fail("cannot use the address {}: {}. It must be one of this machine's own.", address,
           error_text(errno));
    }
    // Frames need some address, and no kernel answers to a link-local one that it does not have.
    if (address.empty()) name.sin_addr.s_addr = htonl(RTE_IPV4(169, 254, 1, 1));
  }
};

struct Connection {
  std::uint32_t token = 0;
  /// Of what it sends, complete but for lengths, checksum and immediate.
  FrameHeader header{};
  std::uint32_t partial_checksum = 0;

  void address(const Address& from, const Address& to) noexcept {
    header.ethernet = {to.mac, from.mac, rte_cpu_to_be_16(RTE_ETHER_TYPE_IPV4)};
    header.ip.version_ihl = RTE_IPV4_VHL_DEF;
    header.ip.fragment_offset = rte_cpu_to_be_16(RTE_IPV4_HDR_DF_FLAG);
    header.ip.time_to_live = kTimeToLive;
    header.ip.next_proto_id = IPPROTO_UDP;
    header.ip.src_addr = from.ip;
    header.ip.dst_addr = to.ip;
    header.udp = {from.udp_port, to.udp_port, 0, 0};
    header.token = to.token;
    const rte_ipv4_hdr without_length = header.ip;
    partial_checksum = rte_raw_cksum(&without_length, sizeof without_length);
  }

  void frame(const Op& op, rte_mbuf& packet) const noexcept {
    const std::size_t length = total_length(op);
    auto* const out = rte_pktmbuf_mtod(&packet, FrameHeader*);
    std::memcpy(out, &header, sizeof header);
    const std::uint16_t ip_length = rte_cpu_to_be_16(kInsideIp + length);
    const std::uint32_t sum = partial_checksum + ip_length;
    out->ip.total_length = ip_length;
    out->ip.hdr_checksum = static_cast<std::uint16_t>(~(sum + (sum >> 16U)));
    out->udp.dgram_len = rte_cpu_to_be_16(kInsideUdp + length);
    out->immediate = op.immediate;
    auto* const payload = reinterpret_cast<std::byte*>(out + 1);
    if (op.gather.empty()) [[likely]] {
      copy_mostly_short(payload, op.local.data, length);
    } else {
      copy_source(payload, op, 0, length);
    }
    packet.pkt_len = packet.data_len = static_cast<std::uint16_t>(sizeof header + length);
  }
};

class EthernetEndpoint final : public Endpoint {
 public:
  explicit EthernetEndpoint(const EndpointOptions& options)
      : port_(Port::open(options.device)),
        reservation_(options.address),
        socket_(port_, reservation_.name.sin_addr.s_addr, reservation_.name.sin_port),
        can_{.lossy = true,
             .max_op_bytes = kMaxPayload,
             .max_gather = kMaxGather,
             .device = port_.is_virtual() ? "virtual" : ""},
        peers_(options.max_peers),
        queues_(options) {}
  ~EthernetEndpoint() override { rte_pktmbuf_free_bulk(unread_.data(), unread_.size()); }

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }

  Handshake offer() override {
    const PeerId peer = peers_.next_id();
    auto connection = std::make_unique<Connection>();
    connection->token = (secret<std::uint32_t>() & ~kPeerMask) | peer;
    Handshake handshake{peer, pack(own_address(*connection))};
    peers_.add(peer, std::move(connection));
    return handshake;
  }

  Handshake accept(std::span<const std::byte> offered) override {
    const auto theirs = unpack<Address>(offered);
    socket_.activate();
    Handshake answer = offer();
    begin(answer.peer, theirs);
    return answer;
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    std::ignore = peers_.require(peer, PeerState::offered);
    const auto theirs = unpack<Address>(answer);
    socket_.activate();
    port_.await_link();
    begin(peer, theirs);
  }

  void disconnect(PeerId peer) noexcept override {
    if (peers_.mark_closed(peer) != nullptr) queues_.finish_connection(peer, Status::flushed);
  }

  /// Messages are copied to and from packet buffers, so any memory will do.
  Region register_region(std::span<std::byte> memory, Access /*access*/) override {
    return {memory, 0, {}};
  }
  void deregister_region(const Region& /*region*/) noexcept override {}
  RemoteRegion import_region(PeerId peer, std::span<const std::byte> /*descriptor*/) override {
    std::ignore = peers_.require(peer, PeerState::connected);
    fail("dpdk-eth can only send");
  }
  void forget_region(PeerId /*peer*/, const RemoteRegion& /*region*/) noexcept override {}

  std::size_t post(std::span<const Op> ops) noexcept override {
    enter_thread();
    std::size_t posted = 0;
    while (posted < ops.size()) {
      const std::size_t taken = post_burst(ops.subspan(posted));
      if (taken == 0) break;
      posted += taken;
    }
    return posted;
  }

  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    return queues_.add_receives(receives);
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    enter_thread();
    const std::size_t count = queues_.drain(out, peers_);
    // Polling a port that has not been started is undefined.
    if (peers_.connected().empty()) return count;
    if (unread_.empty()) unread_ = std::span(burst_).first(socket_.receive(burst_));
    if (unread_.empty()) return count;
    if (!queues_.has_completions() && count < out.size())
      return count + deliver(out.subspan(count));
    // A message neither overtakes the completions that are left, nor is starved by them.
    if (Completion message; deliver({&message, 1}) == 1) queues_.queue_handed_over(message);
    return count;
  }

 private:
  [[nodiscard]] Address own_address(const Connection& connection) const noexcept {
    return {reservation_.name.sin_addr.s_addr, connection.token, reservation_.name.sin_port,
            port_.mac()};
  }

  void begin(PeerId peer, const Address& theirs) noexcept {
    Connection& connection = *peers_.at(peer);
    connection.address(own_address(connection), theirs);
    peers_.mark_connected(peer);
  }

  /// Sends the leading ops that can be sent, or else refuses the first.
  std::size_t post_burst(std::span<const Op> ops) noexcept {
    const std::span<Completion> done = queues_.room_for_finished_ops();
    const std::size_t limit = std::min({ops.size(), done.size(), std::size_t{kBurst}});
    std::uint16_t count = 0;
    while (count < limit && peers_.find(ops[count].peer) != nullptr &&
           is_valid(ops[count], can_, kMaxPayload)) {
      ++count;
    }
    if (count == 0) {
      if (limit == 0) return 0;
      queues_.begin_op();
      queues_.finish_op(ops[0].peer, ops[0].tag,
                        peers_.find(ops[0].peer) != nullptr ? Status::invalid : Status::flushed);
      return 1;
    }
    std::array<rte_mbuf*, kBurst> packets;
    if (rte_pktmbuf_alloc_bulk(port_.pool(), packets.data(), count) != 0) return 0;
    for (std::size_t i = 0; i < count; ++i) {
      peers_.at(ops[i].peer)->frame(ops[i], *packets[i]);
      done[i] = {ops[i].tag, 0, 0, ops[i].peer, Event::op, Status::ok};
    }
    const std::uint16_t sent = socket_.send(packets.data(), count);
    if (sent < count) rte_pktmbuf_free_bulk(&packets[sent], count - sent);
    queues_.add_finished_ops(sent);
    return sent;
  }

  /// Packets for which there is no receive wait, and behind them the device's queue overflows.
  std::size_t deliver(std::span<Completion> out) noexcept {
    const std::span<const Receive> receives = queues_.next_receives();
    const std::size_t limit = std::min(out.size(), receives.size());
    std::size_t count = 0;
    std::size_t used = 0;
    for (; used < unread_.size() && count < limit; ++used) {
      if (unpack_frame(*unread_[used], receives[count], out[count])) ++count;
    }
    rte_pktmbuf_free_bulk(unread_.data(), used);
    unread_ = unread_.subspan(used);
    queues_.hand_over_receives(count);
    return count;
  }

  /// False unless it is a whole message of a connected peer.
  bool unpack_frame(const rte_mbuf& packet, const Receive& receive,
                    Completion& out) const noexcept {
    if (packet.data_len < sizeof(FrameHeader)) return false;
    const auto& header = *rte_pktmbuf_mtod(&packet, const FrameHeader*);
    const auto peer = static_cast<PeerId>(header.token & kPeerMask);
    const Connection* connection = peers_.find(peer);
    const auto length =
        static_cast<std::uint32_t>(rte_be_to_cpu_16(header.udp.dgram_len) - kInsideUdp);
    if (connection == nullptr || header.token != connection->token ||
        header.ethernet.ether_type != rte_cpu_to_be_16(RTE_ETHER_TYPE_IPV4) ||
        header.udp.src_port != connection->header.udp.dst_port ||
        length > packet.data_len - sizeof header) {
      return false;
    }
    if (length > receive.buffer.length) [[unlikely]] {
      out = {receive.tag, 0, 0, peer, Event::receive, Status::too_long};
      return true;
    }
    copy_mostly_short(receive.buffer.data, reinterpret_cast<const std::byte*>(&header + 1), length);
    out = {receive.tag, length, header.immediate, peer, Event::receive, Status::ok};
    return true;
  }

  Port& port_;
  Reservation reservation_;
  Port::Socket socket_;
  Capabilities can_;
  PeerTable<Connection> peers_;
  SoftwareQueues queues_;
  std::array<rte_mbuf*, kBurst> burst_{};
  std::span<rte_mbuf*> unread_;
};

}  // namespace
}  // namespace offpath::dpdk

std::unique_ptr<offpath::Endpoint> offpath::open_dpdk_eth(const EndpointOptions& options) {
  return std::make_unique<dpdk::EthernetEndpoint>(options);
}
