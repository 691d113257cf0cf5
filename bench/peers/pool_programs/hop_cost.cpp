/// hop_cost pool|bare TRANSPORT FRAME_BYTES CPU CPU prints the median nanoseconds that it takes to
/// send one frame to another core and to get it back.
#include <iostream>

#include "pool/core.h"
#include "system/threads.h"

namespace offpath::pool {
namespace {

constexpr Nanos kRunFor = 300 * kMillisecond;
constexpr const char* kSecret = "a benchmark";

struct Setting {
  std::string transport;
  Frames frames;
  int far_cpu;
};

double median_of(const Histogram& latencies) {
  std::uint64_t below = 0;
  for (const auto [ns, count] : latencies.buckets()) {
    if (2 * (below += count) >= latencies.count()) return static_cast<double>(ns);
  }
  fail("nothing has come back");
}

double latency_with(Core& core, const Setting& setting, const std::vector<Address>& replicas) {
  core.gateway = std::make_unique<Gateway>(core.port(), Workshop(), Recipe(),
                                           TrafficOptions{.input = {.frames = setting.frames},
                                                          .duration = kRunFor,
                                                          .most_bursts = 1,
                                                          .burst_packets = 1});
  core.gateway->place({replicas});
  while (!core.gateway->has_ended()) core.poll();
  if (!replicas.empty() && core.gateway->lanes()[0].run_here() > 0) fail("the replica was lost");
  return median_of(core.gateway->conveyor().tally().latencies);
}

/// What the hop adds to the same stage on the gateway.
double by_pool(const Setting& setting) {
  const Workshop none;
  const CoreOptions options{
      .transport = setting.transport, .secret = kSecret, .patience = 10 * kSecond};
  RunningCore far(options, none, setting.far_cpu, true);
  Core near(options, none);
  const double remote = latency_with(near, setting, {{options.address, far.port().number()}});
  return remote - latency_with(near, setting, {});
}

double by_channel(const Setting& setting) {
  const ChannelOptions terms{kMessageBytes, kParts + 1};
  Port far(setting.transport, terms, Address{"127.0.0.1"}, kSecret, {});
  Port near(setting.transport, terms, std::nullopt, kSecret, {});
  Port::Call call{{{"127.0.0.1", far.number()}}};
  const std::jthread echo([&](const std::stop_token& stop) {
    pin_to(setting.far_cpu);
    while (!stop.stop_requested() && !far.admit(nullptr)) far.poll();
    while (!stop.stop_requested()) {
      for (const Message& each : far.poll()) {
        if (each.kind != Message::Kind::request) continue;
        far.channel().reply(each, each.bytes);
        far.channel().flush();
      }
    }
  });
  std::optional<PeerId> peer;
  while (!(peer = near.dial(call, now()))) near.poll();
  Histogram latencies;
  for (Nanos began = now(), end = began + kRunFor; began < end;) {
    if (near.channel().request(*peer, bytes_of(setting.frames[0])) != Sent::yes) fail("it is gone");
    near.channel().flush();
    while (near.poll().empty()) {
    }
    const Nanos before = std::exchange(began, now());
    latencies.record(began - before);
  }
  return median_of(latencies);
}

double measure(const std::vector<std::string>& words) {
  const Setting setting{words.at(2), generate({.frame_bytes = std::stoul(words.at(3))}, false),
                        std::stoi(words.at(5))};
  pin_to(std::stoi(words[4]));
  return words[1] == "pool" ? by_pool(setting) : by_channel(setting);
}

}  // namespace
}  // namespace offpath::pool

int main(int count, char** arguments) try {
  std::cout << offpath::pool::measure({arguments, arguments + count}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
