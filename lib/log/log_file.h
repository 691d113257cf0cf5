/// A log's file: two copies of a superblock, a seal, then a ring of fixed size.
#pragma once

#include <array>
#include <filesystem>

#include "log/disk.h"
#include "offpath/memory.h"
#include "system/failure.h"
#include "system/handles.h"

namespace offpath {

/// Bytes since a log began. Records start at multiples of 8.
using Position = std::uint64_t;

/// A place between two records. Its digest covers all that came before, so logs that share a mark
/// have the same history up to it.
struct Mark {
  Position position = 0;
  std::uint64_t digest = 0;

  bool operator==(const Mark&) const = default;
};

/// What the log's owner keeps with it.
using LogNote = std::array<std::byte, 128>;

struct Superblock {
  std::uint64_t capacity = 0;
  /// The first record that is still needed.
  Mark tail{};
  /// Goes up when positions start anew, which voids the seal.
  std::uint64_t generation = 0;
  LogNote note{};
};

/// A log that cannot be trusted.
class CorruptLog : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void corrupt(fmt::format_string<Args...> format, Args&&... args) {
  throw CorruptLog(format_text(format, fmt::make_format_args(args...)));
}

/// Every call throws `Error`.
class LogFile {
 public:
  static constexpr std::size_t kRingOffset = 3 * kDiskBlock;

  /// It appears whole or not at all, with all its blocks allocated.
  static void create(const std::filesystem::path& path, const Superblock& first,
                     const SyncCall& sync);

  LogFile(std::filesystem::path path, SyncCall sync);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] const Superblock& superblock() const noexcept { return superblock_; }
  /// Durable when it returns. One thread at a time.
  void save(const Superblock& superblock);

  /// Up to the seal the records have been whole, so damage there is not a torn write. It is written
  /// after their sync, and becomes durable with the next. One thread at a time. Empty if it is
  /// damaged.
  [[nodiscard]] std::optional<Position> sealed(std::uint64_t generation) const;
  void seal(std::uint64_t generation, Position position);

  /// Both take whole, aligned blocks.
  void read_ring(std::span<std::byte> ring) const;
  void write_ring(Bytes blocks, std::uint64_t offset) const;
  void sync() const;

 private:
  void load_superblock();

  std::filesystem::path path_;
  SyncCall sync_;
  FileDescriptor file_;
  Memory blocks_{2 * kDiskBlock};
  Memory seal_block_{kDiskBlock};
  std::uint64_t sequence_ = 0;
  Superblock superblock_;
};

}  // namespace offpath
