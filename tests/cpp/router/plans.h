#pragma once

#include <offpath/router.hpp>

#include "system/failure.h"

namespace offpath::test {

enum : std::uint8_t { kSoc, kHost, kSpare };

/// One class, "get". `soc` is the quickest, and `spare` is a standby.
inline std::string plan_text(double soc_share, double planned_per_s = 0, double spill_from = 0) {
  return text(R"({{"format": 1, "source": "emulated", "device": "model", "requests": [
    {{"name": "get", "planned_per_s": {}, "spill_from_per_s": {}, "alternatives": [
      {{"name": "spare", "share": 0, "standby": true, "latency_ns": 9000}},
      {{"name": "soc", "share": {}, "standby": true, "latency_ns": 5000, "steps": [
        {{"path": "client-soc", "op": "send", "transport": "rdma", "batch": 4}}]}},
      {{"name": "host", "share": {}, "standby": true, "latency_ns": 6000}}]}}]}})",
              planned_per_s, spill_from, soc_share, 1 - soc_share);
}

inline Plan parsed(std::string_view json) { return Plan::parse(json, OFFPATH_CALLER_SHOWS_NOTICE); }

inline Router router_for(std::string_view json, const offpath_router_options& options = {}) {
  return {parsed(json), {{"get", {"soc", "host", "spare"}}}, options};
}

}  // namespace offpath::test
