/// The parts of the harness's messages that every program reads and writes alike.
#pragma once

#include <nlohmann/json.hpp>

#include "load/measurement.h"
#include "load/schedule.h"
#include "system/failure.h"
#include "transport/link.h"

namespace offpath::control {

using nlohmann::json;

template <class Enum>
Enum parse_word(const std::string& word, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) fail("\"{}\" is not a word that this agent knows", word);
  return static_cast<Enum>(found - names.begin());
}

inline EndpointOptions parse_endpoint(const json& fields) {
  EndpointOptions endpoint;
  endpoint.inline_bytes = fields.value("inline_bytes", endpoint.inline_bytes);
  endpoint.address = fields.value("address", "");
  endpoint.device = fields.value("device", "");
  if (fields.contains("port")) endpoint.port = fields["port"].get<int>();
  if (fields.contains("gid_index")) endpoint.gid_index = fields["gid_index"].get<int>();
  endpoint.traffic_class = fields.value("traffic_class", endpoint.traffic_class);
  endpoint.service_level = fields.value("service_level", endpoint.service_level);
  return endpoint;
}

inline Link parse_link(const json& fields) {
  return {fields.at("transport"), parse_endpoint(fields.at("endpoint"))};
}

inline std::optional<Link> parse_dma(const json& fields) {
  return fields.contains("dma") ? std::optional(parse_link(fields["dma"])) : std::nullopt;
}

inline json describe(const std::vector<Measurement>& measurements) {
  json result{{"threads", json::array()}};
  Histogram latencies;
  for (const Measurement& each : measurements) {
    latencies.merge(each.latencies);
    result["threads"].push_back({{"ops", each.ops},
                                 {"window_ns", each.window},
                                 {"cpu_ns", each.cpu},
                                 {"unserved", each.unserved},
                                 {"issued", each.issued},
                                 {"unanswered", each.unanswered}});
  }
  if (latencies.count() == 0) return result;
  json& summary = result["latencies"] = {
      {"mean_ns", latencies.mean()}, {"min_ns", latencies.min()}, {"max_ns", latencies.max()}};
  for (const Histogram::Bucket& bucket : latencies.buckets()) {
    summary["ns"].push_back(bucket.middle);
    summary["counts"].push_back(bucket.count);
  }
  return result;
}

}  // namespace offpath::control
