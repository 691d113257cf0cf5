/// The durable log: checksummed records in a ring of memory that a transport can register, and
/// that is mirrored to a file.
///
///     tail <= synced <= head <= limit
///
/// One thread at a time adds records, one syncs and one saves. Any may read what is held.
#pragma once

#include <mutex>

#include "log/log_file.h"

namespace offpath {

class DurableLog {
 public:
  static constexpr std::size_t kLeastCapacity = std::size_t{1} << 20U;
  static constexpr std::size_t kMostCapacity = std::size_t{1} << 30U;
  static constexpr std::size_t kLongestPayload = std::size_t{160} << 10U;
  /// So many bytes lie side by side in memory, from any position.
  static constexpr std::size_t kLongestRun = std::size_t{512} << 10U;

  struct Record {
    Bytes payload;
    Mark end;
  };

  /// Both throw `Error`. The first returns the capacity.
  static std::size_t require_possible(std::size_t capacity);
  static void create(const std::filesystem::path& path, std::size_t capacity, const LogNote& note,
                     const SyncCall& sync);

  /// Drops a torn last record. Throws `CorruptLog` for any other damage, and names its offset.
  DurableLog(const std::filesystem::path& path, Memory::Sharing sharing, const SyncCall& sync);

  /// Where in the file the record was that opening dropped.
  [[nodiscard]] std::optional<std::uint64_t> torn_offset() const noexcept { return torn_offset_; }
  /// Then it is not known that no record is missing from the end.
  [[nodiscard]] bool had_damaged_seal() const noexcept { return had_damaged_seal_; }

  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] Mark tail() const;
  [[nodiscard]] Mark synced() const;
  [[nodiscard]] Mark head() const;
  [[nodiscard]] Position limit() const;
  [[nodiscard]] bool has_room_for(std::size_t payload_bytes) const;

  /// A position's byte is at that position modulo the capacity.
  [[nodiscard]] std::span<std::byte> memory() const noexcept { return memory_.bytes(); }
  [[nodiscard]] Record record_at(Position position) const noexcept;

  /// Adds one record made of the parts, unless there is no room.
  bool append(std::initializer_list<Bytes> parts);

  /// To follow another log: `place` its bytes, in any order and below `limit`, then call `accept`
  /// until it returns false. `end` is how far they have no gap. It throws `Error` for damage, and
  /// `inspect` may throw to keep a record out.
  void place(Position position, Bytes bytes) noexcept;
  bool accept(Position end, const std::function<void(Bytes payload)>& inspect);

  /// Writes and syncs the next records, up to about `most` bytes. Throws `Error`.
  void sync(std::size_t most = kMostCapacity);
  /// After `sync`, by its thread: from now on damage to those records is corruption, not a tear.
  void seal();

  [[nodiscard]] const LogNote& note() const noexcept { return file_.superblock().note; }
  /// Stores the note and gives up the records before `tail`, as one durable step. Throws `Error`.
  void save(Mark tail, const LogNote& note);
  /// The same, but it becomes an empty log at that mark. Nothing else may be under way.
  void restart_at(Mark mark, const LogNote& note);

  /// Keeps what follows that position, beyond the tail too, in place of any earlier hold. False,
  /// with no change, if it has been overwritten.
  bool hold_from(Position position);
  void release();
  /// Whether its synced history goes through that mark, which must be held.
  [[nodiscard]] bool contains(Mark mark) const;

 private:
  enum class Soundness { whole, absent, cut_off, damaged };

  [[nodiscard]] std::byte* at(Position position) const noexcept;
  [[nodiscard]] Position limit_locked() const noexcept;
  [[nodiscard]] Soundness examine(Mark start, Position end) const noexcept;
  void mirror(Position position, std::size_t length) noexcept;
  void recover();
  void write_out(Position from, Position to);

  LogFile file_;
  std::size_t capacity_;
  std::uint64_t generation_;
  /// The ring, then a copy of its start.
  Memory memory_;
  Memory last_block_{kDiskBlock};
  std::optional<std::uint64_t> torn_offset_;
  bool had_damaged_seal_ = false;

  mutable std::mutex mutex_;
  Mark tail_;
  Mark synced_;
  Mark head_;
  /// The end of the record that is being added, or of the last.
  Position claimed_ = 0;
  Position hold_ = UINT64_MAX;
};

}  // namespace offpath
