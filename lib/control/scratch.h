#pragma once

#include <filesystem>

#include "system/handles.h"

namespace offpath::control {

/// Directories that are removed when this process ends, however it does. Make it before any thread.
class Scratch {
 public:
  /// Both throw `Error`.
  Scratch();
  std::filesystem::path make_in(const std::filesystem::path& parent);

 private:
  /// To a child that waits for it to close.
  FileDescriptor pipe_;
};

}  // namespace offpath::control
