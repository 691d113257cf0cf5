#pragma once

#include "channel/port.h"
#include "offpath/actor.h"

namespace offpath::actor {

/// What tests replace, to run many nodes in one thread, with faults and a clock of their own.
struct Wiring : PortWiring {
  /// Each can be switched off, to show that the tests fail without it.
  bool holds_back_on_arrival = true;
  bool heeds_leases = true;
};

}  // namespace offpath::actor
