#pragma once

#include <functional>

#include "log/disk.h"
#include "offpath/transport.h"
#include "system/clock.h"

namespace offpath::replication {

using News = std::function<void(const std::string&)>;

/// What tests and the emulated card replace, to run in one thread, with faults and a clock of their
/// own.
struct Wiring {
  std::function<std::unique_ptr<Endpoint>(std::string_view, const EndpointOptions&)> open =
      open_endpoint;
  Clock clock = now;
  SyncCall sync = sync_to_disk;
  /// With this, a primary starts no thread. It calls this instead of waiting, and must be stepped.
  std::function<void()> pump{};

  /// Each can be switched off, to show that the tests fail without it.
  bool isolates_renames = true;
  bool acknowledges_only_synced = true;
};

}  // namespace offpath::replication
