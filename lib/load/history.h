#pragma once

#include <optional>
#include <span>
#include <string>

#include "system/clock.h"

namespace offpath {

/// A finished request, as its caller saw it.
struct Operation {
  enum class Verb : std::uint8_t { get, put, remove };

  std::int64_t client = 0;
  Verb verb = Verb::get;
  std::string key;
  /// What a Put wrote, or a Get found.
  std::string value{};
  /// Of a Get or a Delete.
  bool found = false;
  /// All by one clock.
  Nanos called = 0;
  Nanos returned = 0;
};

/// Of one key.
inline constexpr std::size_t kMostOverlapping = 64;

/// Empty if the operations can be put in an order that a single map, empty at first, would agree
/// with, each at a moment between its call and its return. Otherwise it names the first that
/// cannot. Throws `Error` if too many overlap to decide.
std::optional<std::string> find_violation(std::span<const Operation> history);

}  // namespace offpath
