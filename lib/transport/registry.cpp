#include <array>

#include "system/failure.h"
#include "transport/backends.h"

namespace offpath {
namespace {

struct Backend {
  std::string_view name;
  std::unique_ptr<Endpoint> (*open)(const EndpointOptions&);
  std::string (*sdk_release)() = nullptr;
};

constexpr std::array kBackends{
    Backend{"shm", open_shm},
    Backend{"tcp", open_tcp},
#ifdef OFFPATH_HAS_VERBS
    Backend{"rdma", open_rdma},
    Backend{"rdma-ud", open_rdma_ud},
#endif
#ifdef OFFPATH_HAS_DOCA
    Backend{"doca-dma", open_doca_dma, doca_release},
#endif
#ifdef OFFPATH_HAS_DPDK
    Backend{"dpdk-eth", open_dpdk_eth, dpdk_release},
#endif
#ifdef OFFPATH_HAS_EMU
    Backend{"emu-rdma", open_emu_rdma},
    Backend{"emu-dma", open_emu_dma},
#endif
};

}  // namespace

std::vector<std::string> transports() {
  std::vector<std::string> names;
  names.reserve(kBackends.size());
  for (const Backend& backend : kBackends) names.emplace_back(backend.name);
  return names;
}

std::map<std::string, std::string> sdk_releases() {
  std::map<std::string, std::string> releases;
  for (const Backend& backend : kBackends) {
    if (backend.sdk_release != nullptr) releases.emplace(backend.name, backend.sdk_release());
  }
  return releases;
}

std::unique_ptr<Endpoint> open_endpoint(std::string_view transport,
                                        const EndpointOptions& options) {
  require_range("max_peers", options.max_peers, 1, 4096);
  require_range("queue_depth", options.queue_depth, 1, kMaxQueueDepth);
  require_range("receive_depth", options.receive_depth, 1, 65536);
  require_range("inline_bytes", options.inline_bytes, 0, 4096);
  require_range("service_level", options.service_level, 0, 15);
  for (const Backend& backend : kBackends) {
    if (backend.name == transport) return backend.open(options);
  }
  fail("this build has no transport \"{}\". It has: {}", transport, joined(transports(), ", "));
}

const char* describe(Status status) noexcept {
  switch (status) {
    case Status::ok:
      return "ok";
    case Status::invalid:
      return "the transport cannot do this op, or not at this size or alignment";
    case Status::access_denied:
      return "the peer refused access to its memory";
    case Status::too_long:
      return "the message did not fit the receive buffer";
    case Status::flushed:
      return "the connection was closed";
    case Status::peer_lost:
      return "the peer went away or stopped answering";
    case Status::local_error:
      return "the device refused the request";
  }
  return "unknown status";
}

}  // namespace offpath
