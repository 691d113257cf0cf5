#include "active/flow_switch.h"

#include <arpa/inet.h>
#include <endian.h>
#include <netinet/ether.h>
#include <sys/un.h>

#include "system/bytes.h"
#include "system/failure.h"

namespace offpath::active {
namespace {

constexpr Nanos kRenewEvery = kSecond / 2;
constexpr std::uint16_t kRuleSeconds = 2;
constexpr std::uint16_t kPriority = 40'000;
/// "offpath", by which `ovs-ofctl` can find the rules.
constexpr std::uint64_t kCookie = 0x6f666670617468;

// The layouts and numbers of the OpenFlow Switch Specification 1.0.0, section 5. All is big-endian.
enum MessageType : std::uint8_t { hello = 0, error = 1, echo = 2, echo_reply = 3, flow_mod = 14 };
enum ActionType : std::uint16_t {
  output = 0,
  set_mac = 5,
  set_source = 6,
  set_destination = 7,
  set_source_port = 9,
  set_destination_port = 10
};
constexpr std::uint16_t kAddRule = 0;
constexpr std::uint16_t kDeleteExactRule = 4;
constexpr std::uint16_t kNormalPort = 0xfffa;
constexpr std::uint16_t kNoPort = 0xffff;
/// The ingress port, VLAN, both MACs, the VLAN's priority and the type of service.
constexpr std::uint32_t kNeverMatched = 0xfU | 3U << 20U;
constexpr std::uint32_t kAnyDestinationPort = 1U << 7U;
constexpr std::uint32_t kAnySource = 32U << 8U;
constexpr std::uint32_t kAnyDestination = 32U << 14U;

struct SwitchHeader {
  std::uint8_t version = 1;
  std::uint8_t type = hello;
  std::uint16_t length = htobe16(8);
  std::uint32_t transaction = 0;
};

struct FlowMod {
  SwitchHeader header{.type = flow_mod};
  std::uint32_t wildcards = 0;
  std::array<std::uint8_t, 18> link{};
  std::uint16_t ether_type = htobe16(ETHERTYPE_IP);
  std::array<std::uint8_t, 4> protocol{0, IPPROTO_UDP};
  in_addr source{};
  in_addr destination{};
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  std::uint64_t cookie = htobe64(kCookie);
  std::uint16_t command = htobe16(kAddRule);
  std::uint16_t idle_timeout = 0;
  std::uint16_t hard_timeout = htobe16(kRuleSeconds);
  std::uint16_t priority = htobe16(kPriority);
  std::uint32_t buffer = UINT32_MAX;
  std::uint16_t out_port = kNoPort;
  std::uint16_t flags = 0;
};
static_assert(sizeof(FlowMod) == 72);

using Action = std::pair<ActionType, Bytes>;

Blob blob_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

Blob rule_with(const FlowMod& rule, std::initializer_list<Action> actions) {
  Blob message = blob_of(bytes_in(rule));
  for (const auto& [type, operand] : actions) {
    const std::size_t length = operand.size() > 4 ? 16 : 8;
    message.resize(message.size() + length);
    copy_to(operand,
            copy_to(bytes_in(std::array{htobe16(type), htobe16(length)}), &message.end()[-length]));
  }
  copy_to(bytes_in(htobe16(message.size())), &message[offsetof(SwitchHeader, length)]);
  return message;
}

in_addr ipv4_of(const Address& its) {
  in_addr parsed{};
  if (inet_pton(AF_INET, its.address.c_str(), &parsed) != 1 || parsed.s_addr == 0 ||
      its.port == 0) {
    fail("steering by a switch needs one IPv4 address and a port, not \"{}\" port {}", its.address,
         its.port);
  }
  return parsed;
}

}  // namespace

FlowSwitch::FlowSwitch(const SwitchOptions& options, const Address& own)
    : options_(options),
      service_(ipv4_of(options.service)),
      own_(ipv4_of(own)),
      own_port_(own.port) {
  ether_addr mac{};
  if (ether_aton_r(options.mac.c_str(), &mac) == nullptr)
    fail("\"{}\" is not a MAC address", options.mac);
  std::ranges::copy(mac.ether_addr_octet, mac_.begin());
  require_range("first_source_port", options.first_source_port, 1, UINT16_MAX + 1 - kFlows);
  require_range("the length of the switch's path", options.socket.native().size(), 1,
                sizeof(sockaddr_un::sun_path) - 1);
  connect();
}

FlowSwitch::~FlowSwitch() {
  try {
    for (std::size_t flow = 0; socket_ && flow < kFlows; ++flow) set_rule(flow, false);
  } catch (const Error&) {
    // They expire.
  }
}

void FlowSwitch::connect() {
  sockaddr_un address{AF_UNIX, {}};
  options_.socket.native().copy(address.sun_path, sizeof address.sun_path - 1);
  socket_ = FileDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    fail("cannot reach the switch at {}: {}", address.sun_path, error_text(errno));
  }
  received_.clear();
  send(blob_of(bytes_in(SwitchHeader{})));
}

void FlowSwitch::send(const Blob& message) {
  if (::send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL) != std::ssize(message)) {
    fail("the switch takes no more rules");
  }
}

void FlowSwitch::listen() {
  std::array<std::byte, 4096> buffer{};
  const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (count == 0 || (count < 0 && errno != EAGAIN)) fail("the switch has hung up");
  received_.insert(received_.end(), buffer.begin(), buffer.begin() + std::max<ssize_t>(count, 0));
  for (Bytes rest = received_; const auto header = take<SwitchHeader>(rest); rest = received_) {
    const std::size_t length = std::max<std::size_t>(be16toh(header->length), sizeof *header);
    if (length > received_.size()) return;
    if (header->type == error) {
      const auto [type, code] =
          take<std::array<std::uint16_t, 2>>(rest).value_or(std::array<std::uint16_t, 2>{});
      fail("the switch refuses with OpenFlow 1.0's error {}, code {}", be16toh(type),
           be16toh(code));
    }
    if (header->type == hello) problem_.clear();
    if (header->type == echo) {
      received_[offsetof(SwitchHeader, type)] = std::byte{echo_reply};
      send(blob_of(Bytes(received_).first(length)));
    }
    received_.erase(received_.begin(), received_.begin() + static_cast<std::ptrdiff_t>(length));
  }
}

void FlowSwitch::set_rule(std::size_t flow, bool is_wanted) {
  const FlowMod rule{.wildcards = htobe32(kNeverMatched | kAnySource),
                     .destination = service_,
                     .source_port = htobe16(options_.first_source_port + flow),
                     .destination_port = htobe16(options_.service.port),
                     .command = htobe16(is_wanted ? kAddRule : kDeleteExactRule)};
  send(!is_wanted ? rule_with(rule, {})
                  : rule_with(rule, {{set_mac, bytes_in(mac_)},
                                     {set_destination, bytes_in(own_)},
                                     {set_destination_port, bytes_in(htobe16(own_port_))},
                                     {output, bytes_in(htobe16(kNormalPort))}}));
  has_rule_[flow] = is_wanted;
}

void FlowSwitch::set_rule_for_replies() {
  send(rule_with({.wildcards = htobe32(kNeverMatched | kAnyDestination | kAnyDestinationPort),
                  .source = own_,
                  .source_port = htobe16(own_port_)},
                 {{set_source, bytes_in(service_)},
                  {set_source_port, bytes_in(htobe16(options_.service.port))},
                  {output, bytes_in(htobe16(kNormalPort))}}));
}

void FlowSwitch::follow(const Steering& steering, Nanos time) try {
  const bool renews = time >= next_renewal_;
  if (renews) {
    next_renewal_ = time + kRenewEvery;
    if (!socket_) connect();
    set_rule_for_replies();
  }
  if (!socket_) return;
  listen();
  for (std::size_t flow = 0; flow < kFlows; ++flow) {
    const bool is_wanted = steering.place_for(flow) == Place::soc;
    if (is_wanted != has_rule_[flow] || (is_wanted && renews)) set_rule(flow, is_wanted);
  }
} catch (const Error& failure) {
  problem_ = failure.what();
  socket_ = {};
}

}  // namespace offpath::active
