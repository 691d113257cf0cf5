/// A primary's or a replica's directory: `log`, and `files` as of some record of it.
#pragma once

#include "log/durable_log.h"
#include "store/tree.h"

namespace offpath::replication {

/// A count of promotions, above 32 random bits that tell two promotions apart.
using Epoch = std::uint64_t;

Epoch epoch_after(Epoch epoch);

enum class Phase : std::uint8_t {
  settled,
  /// The log leads to `incoming`, and `files` stays as it was.
  copying,
  /// `incoming` is whole, and is taking the place of `files`.
  swapping,
};

/// The log's note.
struct Identity {
  /// Of this layout and of the changes in the log.
  static constexpr std::uint32_t kFormat = 1;

  std::uint32_t format = kFormat;
  Phase phase = Phase::settled;
  /// Its files cannot be trusted to match its log.
  std::uint8_t is_stale = 0;
  std::uint8_t is_primary = 0;
  /// How many replicas its primary has.
  std::uint8_t replicas = 0;
  /// 0 for a replica that has never had a primary.
  std::uint64_t volume = 0;
  /// The highest that it has heard of. It follows no lower one.
  Epoch promised = 0;
  /// That of the history in `files`.
  Epoch history = 0;
  /// While it is copying, how far that history goes.
  Mark before_copy{};

  static Identity from(const LogNote& note);
  [[nodiscard]] LogNote note() const noexcept;
};
static_assert(sizeof(Identity) == 48);

/// What a change is taken to need of a disk, beside its data.
inline constexpr std::uint64_t kDiskPerChange = 2 * kDiskBlock;

/// Somebody else has the directory.
class InUse : public Error {
 public:
  using Error::Error;
};

/// Every call throws `Error`.
class Directory {
 public:
  /// Takes it for this process alone, and sets it up if it is new.
  Directory(const std::filesystem::path& path, std::size_t log_bytes, SyncCall sync);

  static bool is_set_up(const std::filesystem::path& path);
  /// Without taking it.
  static Identity identity_of(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::filesystem::path log() const { return path_ / "log"; }
  [[nodiscard]] std::filesystem::path files() const { return path_ / "files"; }

  /// What changes may take of its disk, and the size beyond which its file system has no file.
  [[nodiscard]] std::uint64_t room() const noexcept;
  [[nodiscard]] std::uint64_t largest_file() const noexcept;

  /// Returns its path.
  [[nodiscard]] std::filesystem::path make_incoming() const;
  /// If it is cut short, calling it again finishes it.
  void swap_in() const;
  void remove_leftovers() const;
  void sync() const;

 private:
  std::filesystem::path path_;
  SyncCall sync_;
  Tree top_;
  FileDescriptor lock_;
};

}  // namespace offpath::replication
