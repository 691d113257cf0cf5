#pragma once

#include "offpath/channel.h"
#include "system/clock.h"

namespace offpath {

/// The options to open a channel's endpoint with.
EndpointOptions endpoint_options_for(const ChannelOptions& options);

/// A channel on an endpoint that has no connections yet, which may be a decorated one.
std::unique_ptr<Channel> channel_on(std::unique_ptr<Endpoint> endpoint,
                                    const ChannelOptions& options, Clock clock = coarse_now);

}  // namespace offpath
