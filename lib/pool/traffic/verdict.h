#pragma once

#include <cstdint>

namespace offpath::pool {

/// What a socket stage has decided, as a packet's `note`.
struct Verdict {
  enum Action : std::uint16_t { wait, forward, answer };

  /// In network byte order.
  std::uint32_t address = 0;
  std::uint16_t port = 0;
  Action action = wait;
};

}  // namespace offpath::pool
