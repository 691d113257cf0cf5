#pragma once

#include "offpath/transport.h"

namespace offpath {

/// Turns an endpoint that can only copy memory, and only from one end, into one that only sends,
/// from both. `dma` was opened with `options`, whose `queue_depth` is at least 4.
std::unique_ptr<Endpoint> with_ring_sends(std::unique_ptr<Endpoint> dma,
                                          const EndpointOptions& options,
                                          std::size_t max_message_bytes);

}  // namespace offpath
