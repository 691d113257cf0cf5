/// Each transport's one entry point. `registry.cpp` gives them their names.
#pragma once

#include "offpath/transport.h"

namespace offpath {

inline constexpr std::size_t kMaxQueueDepth = 16384;

std::unique_ptr<Endpoint> open_shm(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_tcp(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_rdma(const EndpointOptions& options);
std::unique_ptr<Endpoint> open_rdma_ud(const EndpointOptions& options);

}  // namespace offpath
