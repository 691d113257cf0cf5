/// What `offpath doctor` asks about a node's RDMA port.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "offpath/transport.h"

namespace offpath::agent {

/// The port and GID that an endpoint with these options would take.
nlohmann::json locate_port(const EndpointOptions& options);

/// Makes up to `most` queue pairs, since a device may give far fewer than it claims.
nlohmann::json count_queue_pairs(EndpointOptions options, std::size_t most);

}  // namespace offpath::agent
