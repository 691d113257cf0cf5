#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace offpath {

/// How much this process may register with devices. Empty if there is no limit, or it is exempt.
std::optional<std::size_t> lock_limit();

/// What to tell the user, if the limit may be why `bytes` more could not be registered.
std::optional<std::string> lock_limit_hit(std::size_t bytes);

}  // namespace offpath
