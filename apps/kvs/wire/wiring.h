#pragma once

#include <functional>

#include "system/clock.h"
#include "transport/link.h"

namespace offpath::kvs {

/// What tests replace, to run a whole store in one thread, with faults and a clock of their own.
struct Wiring {
  std::function<std::unique_ptr<Endpoint>(std::string_view, const EndpointOptions&)> open =
      open_endpoint;
  Clock clock = time_since_boot;

  /// Each can be switched off, to show that the tests fail without it.
  bool checks_checksums = true;
  bool checks_versions = true;
  bool checks_fills = true;
  bool checks_leases = true;
  bool waits_out_leases = true;
  bool awaits_locks = true;
  /// Off, the host recycles memory at once, which tries the safeguards harder.
  bool spares_readers = true;
};

}  // namespace offpath::kvs
