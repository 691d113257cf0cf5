/// port_loop pool|hand firewall|flow-monitor FRAME_BYTES FOLDER prints packets per second, from a
/// DPDK port that repeats a capture and back to it. FOLDER/rules has the firewall's setting.
#include <rte_ethdev.h>

#include <fstream>
#include <iostream>

#include "packet/firewall.h"
#include "packet/frame.h"
#include "pipelines.h"
#include "pool/core.h"
#include "transport/dpdk/runtime.h"

namespace offpath::pool {
namespace {

constexpr Nanos kRunFor = 500 * kMillisecond;

void write_traffic(const std::string& path, std::size_t frame_bytes) {
  const std::unique_ptr<Sink> sink = write_capture(path, false);
  Burst burst;
  for (const std::string& frame : generate({.frame_bytes = frame_bytes}, false)) {
    burst.clear();
    burst.add(bytes_of(frame));
    sink->send(burst);
  }
}

double by_pool(const Recipe& recipe, const std::string& device) {
  const Workshop workshop{applications()};
  Core core({.transport = "shm", .secret = "a benchmark"}, workshop);
  core.gateway = std::make_unique<Gateway>(core.port(), workshop, recipe,
                                           TrafficOptions{.input = {Input::Kind::port, device},
                                                          .output = {Output::Kind::port, device},
                                                          .duration = kRunFor});
  while (!core.gateway->has_ended()) core.poll();
  if (!core.gateway->failure().empty()) fail("{}", core.gateway->failure());
  const Tally& tally = core.gateway->conveyor().tally();
  return static_cast<double>(tally.received) * 1e9 / static_cast<double>(tally.elapsed);
}

/// `keeps(parsed, size)` is the stages.
template <class Keeps>
double by_hand(const std::string& device, Keeps keeps) {
  const std::uint16_t port = dpdk::probe_port(device);
  dpdk::enter_thread();
  const rte_eth_conf plain{};
  rte_mempool* pool = rte_pktmbuf_pool_create("hand", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
  if (rte_eth_dev_configure(port, 1, 1, &plain) != 0 ||
      rte_eth_rx_queue_setup(port, 0, 1024, 0, nullptr, pool) != 0 ||
      rte_eth_tx_queue_setup(port, 0, 1024, 0, nullptr) != 0 || rte_eth_dev_start(port) != 0) {
    fail("cannot start {}", device);
  }
  std::array<rte_mbuf*, Burst::kPackets> buffers{};
  std::array<packet::Parsed, Burst::kPackets> parsed{};
  std::uint64_t received = 0;
  const Nanos began = now();
  while (coarse_now() < began + kRunFor) {
    const std::size_t count = rte_eth_rx_burst(port, 0, buffers.data(), buffers.size());
    for (std::size_t i = 0; i < count; ++i) {
      parsed[i] = packet::parse({rte_pktmbuf_mtod(buffers[i], std::byte*), buffers[i]->data_len});
    }
    std::size_t kept = 0;
    for (std::size_t i = 0; i < count; ++i) {
      rte_mbuf* its = buffers[i];
      keeps(parsed[i], its->data_len) ? void(buffers[kept++] = its) : rte_pktmbuf_free(its);
    }
    const std::size_t sent = rte_eth_tx_burst(port, 0, buffers.data(), kept);
    rte_pktmbuf_free_bulk(buffers.data() + sent, kept - sent);
    received += count;
  }
  return static_cast<double>(received) * 1e9 / static_cast<double>(now() - began);
}

double firewall_by_hand(const std::string& device, const std::string& setting) {
  std::vector<packet::Rule> rules;
  std::vector<bool> allows;
  std::istringstream words(setting);
  packet::Rule its;
  for (bool allowed = false; words >> allowed >> its.source.value >> its.source.mask >>
                             its.destination.value >> its.destination.mask >>
                             its.source_ports.low >> its.source_ports.high >>
                             its.destination_ports.low >> its.destination_ports.high >>
                             its.protocol.value >> its.protocol.mask;) {
    rules.push_back(its);
    allows.push_back(allowed);
  }
  const packet::Firewall firewall(rules);
  return by_hand(device, [&](const packet::Parsed& parsed, std::size_t) {
    const auto rule = parsed.flaw == Flaw::none ? firewall.match(parsed.flow) : std::nullopt;
    return rule && allows[*rule];
  });
}

double monitor_by_hand(const std::string& device) {
  packet::HashTable<Flow, std::array<std::uint64_t, 2>> volumes(65'536, 1);
  // With so few flows, prefetching would slow it.
  return by_hand(device, [&](const packet::Parsed& parsed, std::size_t size) {
    if (auto* its = parsed.flaw == Flaw::none ? volumes.find_or_add(parsed.flow) : nullptr) {
      ++(*its)[0];
      (*its)[1] += size;
    }
    return true;
  });
}

double measure(const std::vector<std::string>& words) {
  const std::string& folder = words.at(4);
  write_traffic(folder + "/traffic.pcap", std::stoul(words[3]));
  const std::string device = text("net_pcap0,rx_pcap={}/traffic.pcap,infinite_rx=1", folder);
  Recipe recipe{words[2]};
  const bool is_firewall = recipe.name == "firewall";
  if (is_firewall) std::getline(std::ifstream(folder + "/rules"), recipe.settings["rules"], '\0');
  if (words[1] == "pool") return by_pool(recipe, device);
  return is_firewall ? firewall_by_hand(device, recipe.settings["rules"]) : monitor_by_hand(device);
}

}  // namespace
}  // namespace offpath::pool

int main(int count, char** arguments) try {
  std::cout << offpath::pool::measure({arguments, arguments + count}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
