#include "agent/card_keeping.h"

#include <nlohmann/json.hpp>

#include "agent/point.h"
#include "control/fields.h"
#include "system/failure.h"
#include "transport/emu/card.h"

namespace offpath::agent {

using nlohmann::json;

#ifdef OFFPATH_HAS_EMU

namespace {

emu::Cpu parse_cpu(const json& cpu) {
  return {cpu.at("cores"), cpu.at("per_op"), cpu.at("per_doorbell"), cpu.at("per_receive")};
}

emu::Machine parse_machine(const json& its) {
  return {parse_cpu(its),         its.at("receive_delay"), its.at("memory_delay"),
          its.at("switch_delay"), its.at("pcie_mtu"),      its.at("banks"),
          its.at("bank_size"),    its.at("bank_read"),     its.at("bank_write")};
}

emu::Anomaly parse_anomaly(const json& fields) {
  emu::Anomaly made{fields.at("cost")};
  if (fields.contains("from")) made.from = emu::place_named(fields["from"].get<std::string>());
  if (fields.contains("to")) made.to = emu::place_named(fields["to"].get<std::string>());
  if (fields.contains("transport")) {
    made.engine = fields["transport"] == "emu-dma" ? emu::Engine::dma : emu::Engine::rdma;
  }
  if (fields.contains("op")) made.op = control::parse_word<OpCode>(fields["op"], kOpNames);
  if (fields.contains("beside")) {
    const auto ends = fields["beside"].get<std::array<std::string, 2>>();
    made.beside = {emu::place_named(ends[0]), emu::place_named(ends[1])};
  }
  made.above_bytes = fields.value("size_above", made.above_bytes);
  made.up_to_bytes = fields.value("size_up_to", made.up_to_bytes);
  made.above_queue_pairs = fields.value("queue_pairs_above", made.above_queue_pairs);
  made.above_batch = fields.value("batch_above", made.above_batch);
  return made;
}

emu::CardSpec parse_card(const json& card) {
  const json& link = card.at("link");
  const json& nic = card.at("nic");
  const json& pcie = card.at("pcie");
  const json& dma = card.at("dma");
  emu::CardSpec spec{
      card.at("slowdown"),
      {link.at("rate"), link.at("delay"), link.at("mtu"), link.at("header"), link.at("window")},
      {nic.at("cores"), nic.at("reserved_cores"), nic.at("per_request"), nic.at("overlap"),
       nic.at("requests_per_fetch"), nic.at("pcie_packets")},
      {pcie.at("rate"), pcie.at("delay"), pcie.at("header")},
      {dma.at("per_request"), dma.at("rate"), dma.at("delay"), dma.at("per_doorbell")},
      parse_cpu(card.at("client")),
      parse_machine(card.at("host")),
      parse_machine(card.at("soc")),
      {}};
  for (const json& each : card.at("anomaly")) spec.anomalies.push_back(parse_anomaly(each));
  return spec;
}

}  // namespace

json keep_card(const json& request) {
  static std::optional<emu::Card> card;
  if (request.contains("card")) card.emplace(parse_card(request["card"]));
  if (!card) fail("this agent keeps no card");
  return {{"locator", card->locator()}, {"left_behind", card->threads_left_behind()}};
}

#else

json keep_card(const json& /*request*/) { fail("this agent was built without the emulated card"); }

#endif

}  // namespace offpath::agent
