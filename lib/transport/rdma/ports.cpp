#include "transport/rdma/ports.h"

#include <arpa/inet.h>

#include <algorithm>
#include <tuple>

#include "system/failure.h"

namespace offpath::rdma {
namespace {

constexpr GidBytes kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr std::size_t kIpv4Offset = 12;

bool is_ipv4(const GidBytes& gid) {
  return std::equal(gid.begin(), gid.begin() + kIpv4Offset, kIpv4Prefix.begin());
}

GidBytes gid_of(const std::string& address) {
  GidBytes gid = kIpv4Prefix;
  if (inet_pton(AF_INET, address.c_str(), &gid[kIpv4Offset]) != 1 &&
      inet_pton(AF_INET6, address.c_str(), gid.data()) != 1) {
    fail("\"{}\" is not a numeric IP address", address);
  }
  return gid;
}

std::string summary(const Port& port) {
  std::vector<std::string> addresses;
  for (const Gid& gid : port.gids) {
    if (gid.roce_v2) addresses.push_back(to_text(gid.bytes));
  }
  return text("{} port {} ({}, {}{}{})", port.device, port.number, port.active ? "active" : "down",
              port.ethernet ? "RoCE" : "InfiniBand", addresses.empty() ? "" : ": ",
              joined(addresses, ", "));
}

std::string summary(const std::vector<Port>& ports) {
  std::vector<std::string> parts;
  parts.reserve(ports.size());
  for (const Port& port : ports) parts.push_back(summary(port));
  return joined(parts, "; ");
}

/// An InfiniBand port is addressed by LID, so an IP address says nothing about its GID.
std::optional<Gid> choose_gid(const Port& port, const EndpointOptions& options) {
  std::vector<Gid> gids = port.gids;
  std::erase_if(gids, [&](const Gid& gid) {
    if (gid.bytes == GidBytes{}) return true;
    if (options.gid_index) return gid.index != *options.gid_index;
    return port.ethernet && !options.address.empty() && gid.bytes != gid_of(options.address);
  });
  const auto rank = [](const Gid& gid) {
    const bool link_local = gid.bytes[0] == 0xfe && gid.bytes[1] == 0x80;
    return std::tuple(!gid.roce_v2, !is_ipv4(gid.bytes), gid.roce_v2 && link_local, gid.index);
  };
  const auto best = std::min_element(gids.begin(), gids.end(),
                                     [&](const Gid& a, const Gid& b) { return rank(a) < rank(b); });
  return best == gids.end() ? std::nullopt : std::optional(*best);
}

bool holds(const Port& port, const std::string& address) {
  return port.ethernet && !address.empty() &&
         std::any_of(port.gids.begin(), port.gids.end(),
                     [&](const Gid& gid) { return gid.bytes == gid_of(address); });
}

std::string wish(const EndpointOptions& options) {
  std::vector<std::string> parts;
  if (!options.address.empty()) parts.push_back("address " + options.address);
  if (!options.device.empty()) parts.push_back("device " + options.device);
  if (options.port) parts.push_back(text("port {}", *options.port));
  if (options.gid_index) parts.push_back(text("GID index {}", *options.gid_index));
  return parts.empty() ? "" : text(" for {}", joined(parts, ", "));
}

}  // namespace

Attachment choose_port(const std::vector<Port>& ports, const EndpointOptions& options) {
  if (ports.empty()) fail("this machine has no RDMA device. Check with \"ibv_devinfo\".");
  const bool address_is_roce = std::any_of(
      ports.begin(), ports.end(), [&](const Port& port) { return holds(port, options.address); });
  std::vector<Port> fitting = ports;
  std::erase_if(fitting, [&](const Port& port) {
    return !port.active || (!options.device.empty() && port.device != options.device) ||
           port.number != options.port.value_or(port.number) ||
           (address_is_roce && options.device.empty() && !holds(port, options.address)) ||
           !choose_gid(port, options);
  });
  if (fitting.empty()) {
    fail("there is no active RDMA port{}. This machine has {}.", wish(options), summary(ports));
  }
  if (fitting.size() > 1) {
    fail("several RDMA ports would do{}: {}. Give the data-path address, or the device and port.",
         wish(options), summary(fitting));
  }
  return {fitting.front(), choose_gid(fitting.front(), options).value()};
}

std::string model_name(std::uint32_t vendor, std::uint32_t part, std::string_view device) {
  static constexpr std::array<std::pair<std::uint32_t, std::string_view>, 14> kParts{{
      {0xa2d2, "bluefield-1"},
      {0xa2d3, "bluefield-1"},
      {0xa2d6, "bluefield-2"},
      {0xa2dc, "bluefield-3"},
      {0x1013, "connectx-4"},
      {0x1015, "connectx-4-lx"},
      {0x1017, "connectx-5"},
      {0x1019, "connectx-5-ex"},
      {0x101b, "connectx-6"},
      {0x101c, "connectx-6"},
      {0x101d, "connectx-6-dx"},
      {0x101f, "connectx-6-lx"},
      {0x1021, "connectx-7"},
      {0x1023, "connectx-8"},
  }};
  // Verbs reports Mellanox by its IEEE id, or on some drivers by its PCI id.
  if (vendor == 0x02c9 || vendor == 0x15b3) {
    for (const auto& [id, name] : kParts) {
      if (id == part) return std::string(name);
    }
  }
  constexpr std::uint32_t kRxeVendor = 0xffffff;
  return vendor == kRxeVendor || device.starts_with("rxe") ? "rxe" : "unknown";
}

std::string to_text(const GidBytes& gid) {
  std::array<char, INET6_ADDRSTRLEN> address{};
  const bool ipv4 = is_ipv4(gid);
  inet_ntop(ipv4 ? AF_INET : AF_INET6, &gid[ipv4 ? kIpv4Offset : 0], address.data(),
            address.size());
  return address.data();
}

#ifndef OFFPATH_HAS_VERBS
std::vector<Port> list_ports() { return {}; }
#endif

}  // namespace offpath::rdma
