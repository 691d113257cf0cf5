#include "packet/top_ranker.h"
#include "pipelines.h"

namespace offpath::pool {
namespace {

struct Volume {
  std::uint64_t packets;
  std::uint64_t bytes;
};

std::string endpoint_text(std::uint32_t address, std::uint16_t port) {
  return text("{}.{}.{}.{}:{}", address >> 24U, address >> 16U & 255U, address >> 8U & 255U,
              address & 255U, port);
}

Figures top_flows(const Table<Flow, Volume>& table, std::size_t count) {
  std::vector<std::pair<Flow, Volume>> flows;
  table.traverse([&](const Flow& flow, const Volume& its) { flows.emplace_back(flow, its); });
  std::vector<packet::Scored> scores;
  scores.reserve(flows.size());
  for (const auto& each : flows) {
    scores.push_back(
        {static_cast<std::uint32_t>(scores.size()),
         static_cast<std::uint32_t>(std::min<std::uint64_t>(each.second.packets, UINT32_MAX))});
  }
  packet::TopRanker ranker(count);
  ranker.offer(scores);
  // Flows that tie with the last are ranked by their addresses, and not by the table's order.
  const std::uint32_t least = flows.empty() ? 0 : ranker.top().back().score;
  std::erase_if(flows, [&](const auto& each) { return each.second.packets < least; });
  const auto last = flows.begin() + std::ssize(ranker.top());
  std::ranges::partial_sort(flows, last, {}, [](const auto& each) {
    const Flow& its = each.first;
    return std::tuple(~each.second.packets, its.source, its.destination, its.source_port,
                      its.destination_port, its.protocol);
  });
  Figures figures{{"flows", scores.size()}};
  for (const auto& [flow, volume] : std::span(flows.begin(), last)) {
    const std::string name =
        text("{} > {} protocol {}", endpoint_text(flow.source, flow.source_port),
             endpoint_text(flow.destination, flow.destination_port), flow.protocol);
    figures.emplace_back("packets of " + name, volume.packets);
    figures.emplace_back("bytes of " + name, volume.bytes);
  }
  return figures;
}

}  // namespace

void build_flow_monitor(Pipeline& pipeline) {
  const std::size_t top = Words(pipeline, "top", "10").next();
  require_range("top", top, 1, 1000);
  pipeline.limit_state(Words(pipeline, "flows", "65536").next(), std::chrono::seconds(500));
  pipeline.transform("screen", [](Packet& packet) {
    if (packet.flaw() != Flaw::none) packet.pass(reason_for(packet.flaw()));
  });
  const auto volumes = pipeline.transform_flows<Volume>(
      "count",
      [](const Packet& packet, Volume& its) {
        ++its.packets;
        its.bytes += packet.frame().size();
      },
      WhenFull::pass);
  pipeline.report([volumes, top] { return top_flows(volumes, top); });
}

}  // namespace offpath::pool
