#pragma once

#include <nlohmann/json_fwd.hpp>

namespace offpath::agent {

/// The raw counters of the request's `device` and `port`, of its `interface`, of TCP if it has
/// `tcp`, and of a BlueField's PCIe blocks. Those that the node lacks are left out.
nlohmann::json read_counters(const nlohmann::json& request);

}  // namespace offpath::agent
