#pragma once

#include <atomic>

#include "log/log_file.h"
#include "system/clock.h"

namespace offpath::replication {

/// What the primary's network thread tells the threads that change files.
struct Quorum {
  /// Every live replica has this much on disk, and they are enough. Otherwise 0.
  std::atomic<Position> acknowledged = 0;
  /// 0, or the `errno` for an fsync that is not acknowledged: there have long been too few.
  std::atomic<int> shortage = 0;
  /// 0, or the `errno` for every change from now on.
  std::atomic<int> ban = 0;
};

}  // namespace offpath::replication
