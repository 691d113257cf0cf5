/// The servers and the gateway as people start them. They run until the process is ended.
#pragma once

#include "gateway/gateway.h"
#include "program/servers.h"

namespace offpath::kvs {

/// A gateway, and the client through which it goes.
struct GatewaySetUp {
  GatewayOptions gateway{};
  ClientOptions client{};
};

/// With a gateway, that shares the first shard's thread. All three throw `Error`.
[[noreturn]] void run_host(const HostOptions& options, const Pace& pace,
                           std::optional<GatewaySetUp> gateway);
void run_soc(const SocOptions& options, const Pace& pace);
[[noreturn]] void run_gateway(const GatewaySetUp& set_up, const Pace& pace);

}  // namespace offpath::kvs
