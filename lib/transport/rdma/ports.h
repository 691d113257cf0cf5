/// Which RDMA ports a machine has, and which one an endpoint's options mean.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "offpath/transport.h"

namespace offpath::rdma {

using GidBytes = std::array<std::uint8_t, 16>;

struct Gid {
  int index = 0;
  GidBytes bytes{};
  bool roce_v2 = false;
};

struct Port {
  std::string device{};
  int number = 1;
  /// One of the `device` words: "bluefield-2", "connectx-6", "rxe", "unknown".
  std::string model{};
  std::string firmware{};
  bool active = false;
  bool ethernet = true;
  std::size_t mtu_bytes = 0;
  /// The valid entries only.
  std::vector<Gid> gids{};
};

struct Attachment {
  Port port;
  Gid gid;
};

/// Every port of every device that can be opened; none in a build without rdma-core.
std::vector<Port> list_ports();

/// Never takes "the first": throws `Error`, listing the candidates, unless exactly one port fits.
Attachment choose_port(const std::vector<Port>& ports, const EndpointOptions& options);

std::string model_name(std::uint32_t vendor, std::uint32_t part, std::string_view device);

/// As an IP address.
std::string to_text(const GidBytes& gid);

}  // namespace offpath::rdma
