/// What a record of the log holds.
#pragma once

#include "offpath/replication.h"
#include "system/bytes.h"
#include "system/clock.h"

namespace offpath::replication {

/// Longer writes are several changes.
inline constexpr std::size_t kLongestWrite = std::size_t{128} << 10U;
/// Renaming a directory can make a path longer than any that a caller may give.
inline constexpr std::size_t kLongestLoggedPath = std::size_t{16} << 10U;
inline constexpr unsigned kModeBits = 01777;

enum class Action : std::uint8_t {
  /// A file of `number` zeros, in place of any that is there.
  create = 1,
  /// `data` at the offset `number`.
  write,
  /// To the size `number`.
  truncate,
  set_attributes,
  make_directory,
  /// `data` is the target.
  make_link,
  unlink,
  remove_directory,
  /// `data` is the new path.
  rename,
  /// A new primary's first record. `data` is its epoch.
  begin_epoch,
  /// The whole tree has been restated since the position `number`. `data` is the epoch.
  end_copy,
};

struct Change {
  Action action{};
  std::string_view path{};
  /// The mode and the time are those that the entry has afterwards.
  unsigned mode = 0;
  Nanos modified = 0;
  std::uint64_t number = 0;
  Bytes data{};
  /// It says what is already so, for a replica that is taking a copy.
  bool restates = false;

  [[nodiscard]] bool is_of_tree() const noexcept { return action < Action::begin_epoch; }
  /// 0 if it is of the tree.
  [[nodiscard]] std::uint64_t epoch() const noexcept;
};

/// In a record it is followed by the path, then the data.
struct ChangeHead {
  Action action;
  std::uint8_t restates;
  std::uint16_t mode;
  std::uint32_t path_bytes;
  std::uint64_t number;
  std::int64_t modified;
};
static_assert(sizeof(ChangeHead) == 24);

ChangeHead head_of(const Change& change) noexcept;

/// Throws `Error` if it is malformed, or if a path could lead out of the tree.
Change parse_change(Bytes payload);

/// 0 if it names something below a root, or else an `errno`.
int objection_to(std::string_view path, std::size_t longest) noexcept;

inline std::string_view parent_of(std::string_view path) noexcept {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

inline std::string child_of(std::string_view path, std::string_view name) {
  return path.empty() ? std::string(name) : std::string(path).append("/").append(name);
}

}  // namespace offpath::replication
