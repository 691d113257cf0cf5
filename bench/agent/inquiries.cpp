#include "agent/inquiries.h"

#include <nlohmann/json.hpp>

#include "agent/sysfs.h"
#include "system/failure.h"
#include "transport/rdma/ports.h"

namespace offpath::agent {

nlohmann::json locate_port(const EndpointOptions& options) {
  const auto [port, gid] = rdma::choose_port(rdma::list_ports(), options);
  return {{"device", port.device},
          {"port", port.number},
          {"ethernet", port.ethernet},
          {"mtu_bytes", port.mtu_bytes},
          {"gid_index", gid.index},
          {"gid", rdma::to_text(gid.bytes)},
          {"roce_v2", gid.roce_v2},
          {"interface", field(text("/sys/class/infiniband/{}/ports/{}/gid_attrs/ndevs/{}",
                                   port.device, port.number, gid.index))}};
}

nlohmann::json count_queue_pairs(EndpointOptions options, std::size_t most) {
  options.max_peers = most;
  options.queue_depth = options.receive_depth = 1;
  options.inline_bytes = 0;
  const std::unique_ptr<Endpoint> endpoint = open_endpoint("rdma", options);
  std::size_t made = 0;
  try {
    for (; made < most; ++made) endpoint->offer();
  } catch (const Error& error) {
    return {{"usable", made}, {"refusal", error.what()}};
  }
  return {{"usable", made}, {"refusal", nullptr}};
}

}  // namespace offpath::agent
