#pragma once

#include "offpath/transport.h"

namespace offpath::test {

/// How to open the two ends of a transport in one process. The ops of a test start at `near`.
struct SetUp {
  std::string transport;
  EndpointOptions near{};
  EndpointOptions far{};
  /// Sends go through a channel's rings.
  bool rings = false;
  bool notices_vanished_peer = true;

  [[nodiscard]] std::unique_ptr<Endpoint> open(bool is_near, std::size_t max_peers,
                                               std::size_t depth) const;
};

/// A transport's name, perhaps with a variant after a colon. It arranges the doubles to match.
SetUp set_up(const std::string& name);

}  // namespace offpath::test
