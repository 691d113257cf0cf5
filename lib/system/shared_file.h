/// Memory that two processes share. It is an anonymous file, opened through the owner's entry in
/// /proc, so it has no name to leave behind, and only the owner's user can reach it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "system/handles.h"

namespace offpath {

/// Where another process of this machine finds some shared bytes.
struct SharedLocation {
  std::int32_t process;
  std::int32_t file;
  std::uint64_t inode;
  std::uint64_t offset;
  std::uint64_t size;
};
static_assert(sizeof(SharedLocation) == 32);

struct SharedFile {
  FileDescriptor file;
  Mapping mapping;
  /// The part of the mapping that was asked for.
  std::span<std::byte> bytes;
};

/// The mapping is empty, with `errno` set, on failure.
SharedFile create_shared_file(std::size_t size, unsigned memfd_flags = 0);

/// `bytes` must lie in `shared`.
SharedLocation locate(const SharedFile& shared, std::span<const std::byte> bytes);

/// Throws unless `location` names a file of ours that cannot shrink under the mapping.
SharedFile open_shared_file(const SharedLocation& location, bool writable);

/// The location of `bytes`, if they lie in a `Memory` that is shared between processes.
std::optional<SharedLocation> locate_in_shared_memory(std::span<const std::byte> bytes);

}  // namespace offpath
