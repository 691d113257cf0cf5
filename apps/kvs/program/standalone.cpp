#include "program/standalone.h"

#include <iostream>

#include "program/lasting_client.h"
#include "system/threads.h"

namespace offpath::kvs {
namespace {

constexpr Nanos kGatewayNap = kMillisecond;

void announce(const char* who, const std::string& address, std::uint16_t port) {
  std::cout << text("{}: listening on {} port {}", who, address, port) << std::endl;
}

/// Runs `beside()`, which says whether it did anything, between the gateway's steps.
template <class Beside>
[[noreturn]] void serve_gateway(const GatewaySetUp& set_up, const Pace& pace,
                                const Exchange* served, Beside beside) {
  auto first = std::make_unique<StoreClient>(set_up.client);
  while (!first->advance_connecting()) {
    if (!beside()) Idler::nap();
  }
  Idler idler(served != nullptr ? *served : first->exchange(), pace.spin);
  LastingClient client(set_up.client, std::move(first));
  Gateway gateway(client, set_up.gateway);
  announce("gateway", set_up.gateway.address, gateway.port());
  for (bool naps = false;;) {
    const bool was_busy = gateway.step(naps ? kGatewayNap : 0);
    naps = idler.after_step(served != nullptr ? *served : client.exchange(), beside() || was_busy);
  }
}

}  // namespace

void run_host(const HostOptions& options, const Pace& pace, std::optional<GatewaySetUp> gateway) {
  HostServer server(options, pace);
  HostShard& first = server.first_shard();
  announce("host", options.listen.address, first.port());
  server.start(gateway ? 1 : 0);
  while (!gateway) pause();
  if (!pace.cpus.empty()) pin_to(pace.cpus.front());
  gateway->client.host = options.listen;
  gateway->client.host.port = first.port();
  serve_gateway(*gateway, pace, &first.exchange(), [&] { return first.step(); });
}

void run_soc(const SocOptions& options, const Pace& pace) {
  std::string last_problem;
  const auto serving = [&](const std::string&) {
    last_problem.clear();
    std::cout << "soc: serving" << std::endl;
  };
  const auto problem = [&](const std::string& what) {
    if (std::exchange(last_problem, what) != what) std::cerr << "soc: trying again: " + what + '\n';
  };
  run_soc(options, pace, {serving, problem}, {});
}

void run_gateway(const GatewaySetUp& set_up, const Pace& pace) {
  if (!pace.cpus.empty()) pin_to(pace.cpus.front());
  serve_gateway(set_up, pace, nullptr, [] { return false; });
}

}  // namespace offpath::kvs
