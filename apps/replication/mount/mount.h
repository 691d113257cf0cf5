#pragma once

#include "offpath/replication.h"

namespace offpath::replication {

/// Throws `Error` if a volume in `directory` could not be mounted there.
void require_mount_point(const std::filesystem::path& point,
                         const std::filesystem::path& directory);

/// Serves the volume through FUSE until it is unmounted, or a signal ends it. Throws `Error`.
void run_mount(const VolumeOptions& options, const std::filesystem::path& point,
               bool allows_others);

}  // namespace offpath::replication
