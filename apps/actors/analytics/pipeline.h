/// The most frequent words in a sliding window: client -> filter -> counter -> ranker -> client.
///
/// Lines come in panes, and a window is the last so many of those. A pane ends when a line of a
/// later one comes. A word is what lies between ASCII white space.
#pragma once

#include "structures/packing.h"

namespace offpath::actor::analytics {

inline constexpr ActorId kFilter{1, 1};
inline constexpr std::size_t kLongestLine = 60'000;

enum class Type : std::uint32_t {
  /// A `Batch`, then `Line`s. When all that it led to has been sent, the answer is its tag.
  lines,
  done,
  /// A pane, then the `Count`s of the window that it ends, from the top. It may go on in the next.
  ranking,
  /// From the counter to the ranker: a `Batch`, then `Change`s.
  changes,
  /// From the counter, which waits until the ranker has sent it back.
  caught_up,
};

struct Batch {
  std::uint64_t tag = 0;
  /// The filter fills it in.
  ActorId client{};
  /// Of changes: whether they are the batch's last.
  std::uint32_t is_last = 0;
};

/// Its text follows it.
struct Line {
  std::uint64_t pane = 0;
  std::uint64_t length = 0;

  [[nodiscard]] std::size_t following() const noexcept { return length; }
};

/// Its word follows it.
struct Count {
  std::uint64_t count = 0;
  std::uint64_t length = 0;

  [[nodiscard]] std::size_t following() const noexcept { return length; }
};

struct Settings {
  /// In RE2's syntax. Only lines in which it is found are counted.
  std::string pattern{};
  std::uint64_t panes = 10;
  /// Of equal counts, the word whose bytes come first ranks first.
  std::size_t top = 10;
};

/// Throws `Error` if it is no pattern.
void require_pattern(const std::string& pattern);

/// On both nodes of group 1. Throws `Error`.
void spawn_pipeline(Runtime& runtime, const Settings& settings, const Placing& placing);

}  // namespace offpath::actor::analytics
