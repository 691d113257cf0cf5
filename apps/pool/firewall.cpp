#include "packet/firewall.h"

#include "pipelines.h"

namespace offpath::pool {

void build_firewall(Pipeline& pipeline) {
  std::vector<packet::Rule> rules;
  std::vector<bool> allows;
  for (Words words(pipeline, "rules"); words.has_more();) {
    const auto masked = [&] { return packet::Masked{words.next(), words.next()}; };
    const auto ports = [&] {
      return packet::PortRange{words.next<std::uint16_t>(), words.next<std::uint16_t>()};
    };
    allows.push_back(words.next<bool>());
    rules.push_back({masked(), masked(), ports(), ports(), masked()});
  }
  pipeline.transform(
      "match", [firewall = packet::Firewall(rules), allows, denied = pipeline.reason("denied"),
                unmatched = pipeline.reason("no_rule")](Packet& packet) {
        if (packet.flaw() != Flaw::none) return packet.drop(reason_for(packet.flaw()));
        const std::optional<std::size_t> rule = firewall.match(packet.flow);
        if (!rule || !allows[*rule]) packet.drop(rule ? denied : unmatched);
      });
}

}  // namespace offpath::pool
