#pragma once

#include "offpath/transport.h"
#include "system/clock.h"

namespace offpath::kvs {

/// Makes the sends of a transport that loses them arrive, once and in order. A send completes when
/// the peer has acknowledged it, and a peer that leaves one unacknowledged for about a minute is
/// lost. Both ends need it. Of an immediate it carries only the lowest bit.
std::unique_ptr<Endpoint> with_resending(std::unique_ptr<Endpoint> inner,
                                         const EndpointOptions& options, Clock clock);

}  // namespace offpath::kvs
