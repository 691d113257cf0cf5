#pragma once

#include <atomic>

#include "log/log_file.h"
#include "system/clock.h"

namespace offpath::replication {

/// What the primary's network thread tells the threads that change files.
struct Quorum {
  /// Every live replica has this much on disk, and they are enough. Otherwise 0.
  std::atomic<Position> acknowledged = 0;
  /// The room on the disks of as many replicas as are needed, and how far they had published then.
  /// If none is needed, or too few are live, there is no limit.
  std::atomic<std::uint64_t> room = UINT64_MAX;
  std::atomic<Position> published = UINT64_MAX;
  /// 0, or the `errno` for an fsync that is not acknowledged: there have long been too few.
  std::atomic<int> shortage = 0;
  /// 0, or the `errno` for every change from now on.
  std::atomic<int> ban = 0;
};

}  // namespace offpath::replication
