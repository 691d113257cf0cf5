/// Each transport's one entry point. `registry.cpp` gives them their names.
#pragma once

#include <map>

#include "offpath/transport.h"

namespace offpath {

inline constexpr std::size_t kMaxQueueDepth = 16384;

std::unique_ptr<Endpoint> open_shm(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_tcp(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_rdma(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_rdma_ud(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_doca_dma(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_dpdk_eth(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_emu_rdma(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_emu_dma(const EndpointOptions& options);

std::string doca_release();
std::string dpdk_release();

/// The release of each SDK in this build, by its transport.
std::map<std::string, std::string> sdk_releases();

}  // namespace offpath
