/// The actor that gives those on the SoC a disk: keyed entries in the durable log.
#pragma once

#include <filesystem>

#include "log/disk.h"
#include "structures/packing.h"

namespace offpath::actor::journal {

enum class Type : std::uint32_t {
  /// A ticket, then entries, which last all together or not at all.
  append = 0x100,
  /// The answer: the last ticket that is on disk. All before it are too.
  synced,
  /// A key. Those below it are no longer needed, except 0.
  trim,
  scan,
  /// The answer: a `Scanned`, then the latest entries of the next keys. They are on disk.
  scanned,
};

/// Its value follows it.
struct Entry {
  std::uint64_t key = 0;
  std::uint64_t length = 0;

  [[nodiscard]] std::size_t following() const noexcept { return length; }
};

struct Scan {
  std::uint64_t from = 0;
  std::uint64_t cookie = 0;
};

struct Scanned {
  std::uint64_t cookie = 0;
  /// Where to go on; 0 if that was all.
  std::uint64_t next = 0;
  /// How often the journal has been opened.
  std::uint64_t lives = 0;
};

struct Settings {
  std::filesystem::path file;
  /// The latest entries may take half of it.
  std::size_t capacity = std::size_t{64} << 20U;
  /// Whose it is, in up to 16 characters. A file of another's is refused.
  std::string owner{};
  SyncCall sync = sync_to_disk;
  /// It can be switched off, to show that the tests fail without it.
  bool acknowledges_only_synced = true;
};

/// Makes the file if there is none. Throws `Error`.
void spawn(Runtime& runtime, std::uint16_t number, const Settings& settings);

}  // namespace offpath::actor::journal
