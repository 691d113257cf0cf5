#pragma once

#include <nlohmann/json_fwd.hpp>

namespace offpath::agent {

/// Starts the emulated card that `request` describes, if it describes one. Returns where the card
/// is, and how many threads it has left behind. A process keeps one card.
nlohmann::json keep_card(const nlohmann::json& request);

}  // namespace offpath::agent
