#pragma once

#include <cstddef>

/// Calls of `new` so far. Linking this replaces the program's `new` and `delete`.
std::size_t allocations() noexcept;
