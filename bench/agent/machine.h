#pragma once

#include <nlohmann/json_fwd.hpp>

namespace offpath::agent {

/// What a result records about this machine, as this process sees it. What is unknown is null.
nlohmann::json describe_machine();

}  // namespace offpath::agent
