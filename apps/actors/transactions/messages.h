/// Transactions over keys that are spread across participants: optimistic concurrency control, and
/// two-phase commit with a coordinator log. Participant `i`, from 0, is in group `i + 1`. The
/// coordinator and its journal are in group 1.
#pragma once

#include "journal/journal.h"

namespace offpath::actor::transactions {

inline constexpr std::uint16_t kParticipant = 1;
inline constexpr std::uint16_t kJournal = 3;
inline constexpr ActorId kCoordinator{1, 2};

inline constexpr std::size_t kMostParticipants = 8;
inline constexpr std::size_t kMostSteps = 16;
inline constexpr std::size_t kLongestValue = 1024;

enum class Type : std::uint32_t {
  /// From a client: a tag, then `Step`s on different keys.
  request,
  /// A `Result`. If it is committed, an `Item` for each step follows, as it was before.
  result,

  /// From the coordinator: an `Order`, then `Item`s. A `Reply` answers each.
  lock,
  validate,
  commit,
  abort,
  /// Starts an epoch with no data, adds some, and adds the last.
  reset,
  load,
  load_last,
  reply,
};

enum class Action : std::uint32_t {
  read,
  write,
  /// Adds the operand to the 64-bit number at the start of the value, which must not go below 0.
  add,
};

/// The value of a write follows it. A key that was never written has version 0, and no bytes.
struct Step {
  static constexpr std::uint64_t kAnyVersion = UINT64_MAX;

  std::uint64_t key = 0;
  Action action = Action::read;
  std::uint32_t length = 0;
  std::int64_t operand = 0;
  std::uint64_t expected_version = kAnyVersion;

  [[nodiscard]] std::size_t following() const noexcept { return length; }
};

/// After any but the first, nothing has changed. With no result, it may have been committed.
enum class Outcome : std::uint64_t {
  committed,
  /// It met another transaction, a participant that is out of reach, or too many others: try again.
  conflict,
  unavailable,
  /// A version or a sum is not as it must be.
  refused,
  invalid,
};

struct Result {
  std::uint64_t tag = 0;
  Outcome outcome = Outcome::committed;
};

/// Its value follows it.
struct Item {
  std::uint64_t key = 0;
  std::uint64_t version = 0;
  std::uint32_t length = 0;
  std::uint32_t is_written = 0;

  [[nodiscard]] std::size_t following() const noexcept { return length; }
};

struct Order {
  std::uint64_t epoch = 0;
  std::uint64_t transaction = 0;
};

enum class Verdict : std::uint32_t { yes, no, other_epoch };

/// To `lock`, the `Item`s follow it.
struct Reply {
  Order order{};
  Type to = Type::lock;
  Verdict verdict = Verdict::yes;
};

struct Settings {
  std::size_t participants = 2;
  /// On the coordinator's host. It is made if there is none.
  std::filesystem::path directory{};
  /// The data, with 24 bytes for each key, may take half of it.
  std::size_t log_bytes = std::size_t{64} << 20U;
  /// A participant that owes an answer for 10 of these is loaded anew.
  std::chrono::nanoseconds tick = std::chrono::milliseconds(200);

  // For tests. The last two can be switched off, to show that the tests fail without them.
  SyncCall sync = sync_to_disk;
  bool acknowledges_only_synced = true;
  bool takes_locks = true;
};

/// On both nodes of a group. Throws `Error`.
void spawn_group(Runtime& runtime, std::uint16_t group, Place place, const Settings& settings,
                 const Placing& placing);

void spawn_participant(Runtime& runtime, const ActorOptions& options);

}  // namespace offpath::actor::transactions
