#pragma once

#include "load/measurement.h"
#include "load/schedule.h"
#include "primary/primary.h"

namespace offpath::replication {

/// Bytes that deflate to about one part in `ratio`: runs of random bytes between runs of zeros.
std::vector<std::byte> compressible_bytes(std::size_t size, double ratio, std::uint64_t seed);

struct WriteLoad {
  std::size_t write_bytes = 0;
  double compression_ratio = 1;
  /// The file is emptied whenever it has grown to this.
  std::uint64_t file_bytes = 0;
  std::uint64_t seed = 1;
};

/// Appends to a file. In latency mode each write is followed by an fsync. In throughput mode a
/// write counts once every replica has it on disk. The CPU time is that of the whole process.
/// Throws `Error`.
Measurement measure_writes(Primary& primary, const WriteLoad& load, const Schedule& schedule);

}  // namespace offpath::replication
