/// Messages, and the throwing of them. Only `failure.cpp` compiles fmt's formatting code.
#pragma once

#include <fmt/core.h>

#include <span>
#include <string>

#include "offpath/error.h"

namespace offpath {

std::string format_text(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
std::string text(fmt::format_string<Args...> format, Args&&... args) {
  return format_text(format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(format_text(format, fmt::make_format_args(args...)));
}

inline void require_range(std::string_view name, std::size_t value, std::size_t low,
                          std::size_t high) {
  if (value < low || value > high) fail("{} is {}, and must be {} to {}", name, value, low, high);
}

std::string joined(std::span<const std::string> parts, std::string_view separator);

/// For a value of `errno`.
std::string error_text(int number);

std::string size_text(std::size_t bytes);

}  // namespace offpath
