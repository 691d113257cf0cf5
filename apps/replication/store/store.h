#pragma once

#include <atomic>
#include <thread>

#include "store/directory.h"
#include "store/tree_writer.h"
#include "system/bell.h"
#include "wire/wiring.h"

namespace offpath::replication {

/// A log, and the files that it is published to. A primary and a replica each have one.
///
/// Records are added by one thread at a time. They are synced, then published, and given up at a
/// checkpoint, which makes the files durable. After a crash all since the last checkpoint is
/// published again. That is harmless, as every change but a rename can be repeated, and a rename
/// has a checkpoint on either side.
class Store {
 public:
  struct Options {
    std::filesystem::path directory;
    std::size_t log_bytes = 0;
    Memory::Sharing sharing = Memory::Sharing::none;
    News news;
  };

  /// Recovers. Throws `Error`.
  Store(const Options& options, const Wiring& wiring);

  [[nodiscard]] const Directory& directory() const noexcept { return directory_; }
  [[nodiscard]] DurableLog& log() noexcept { return log_; }
  /// A primary's, which is never replaced.
  [[nodiscard]] const Tree& tree() const noexcept { return writer_->tree(); }

  [[nodiscard]] Identity identity() const;
  /// Durable when it returns. Throws `Error`.
  void amend(const std::function<void(Identity&)>& change);

  /// That of the last record.
  [[nodiscard]] Epoch epoch() const noexcept { return epoch_; }
  [[nodiscard]] Position published() const noexcept { return published_position_; }
  [[nodiscard]] bool is_whole() const noexcept { return is_whole_; }
  /// `Directory::room` as of what is published.
  [[nodiscard]] std::uint64_t room() const noexcept { return room_; }
  /// Publishing waits for room on the disk.
  [[nodiscard]] bool is_full() const noexcept { return is_full_; }
  /// For good. `failure` then says why.
  [[nodiscard]] bool has_failed() const noexcept { return has_failed_; }
  [[nodiscard]] const std::string& failure() const noexcept { return failure_; }

  /// False if the log has no room.
  bool append(const Change& change);
  /// Takes in the records that have been placed in the log up to there. Throws `Error`.
  void accept(Position end);

  /// Any thread may call these, and each says whether it got further.
  bool sync();
  bool publish();
  bool step();
  /// Both return false if the disk is full or has failed.
  bool publish_through(Position position);
  bool drain();

  /// Syncs and publishes in the background from now on.
  void start_threads();

  /// For a replica. It starts again from nothing at that mark, and is whole once the tree has been
  /// restated. Until then its files stay as they were. Both throw `Error`.
  void begin_copy(Mark mark);
  void abandon_copy();
  /// For a stale store that is to be the primary's all the same: no other log then matches its
  /// own, so every replica takes a copy. It must be drained. Throws `Error`.
  void disown_history();

  /// Rung when more is synced, and when more is published or reclaimed.
  Bell synced_more;
  Bell progress;

 private:
  [[nodiscard]] std::size_t batch_bytes() const noexcept { return log_.capacity() / 16; }
  [[nodiscard]] std::size_t unsynced() const;
  void note_added(std::size_t bytes);
  bool publish_batch();
  void publish_record(Mark start, const DurableLog::Record& record);
  void apply(const Change& change, Mark end);
  void finish_copy(Mark end, Epoch epoch);
  void finish_swap();
  void checkpoint(Mark mark);
  void restart_at(Mark mark, const Identity& identity, const std::filesystem::path& root);
  void save(Mark tail, const Identity& identity);
  void mark_published(Mark mark) noexcept;
  void break_down(const std::string& why) noexcept;
  void mark_stale() noexcept;

  Wiring wiring_;
  News news_;
  Directory directory_;
  DurableLog log_;
  std::atomic<Epoch> epoch_ = 0;
  std::atomic<Position> published_position_ = 0;
  std::atomic<std::uint64_t> room_ = 0;
  std::atomic<bool> is_whole_ = false;
  std::atomic<bool> is_full_ = false;
  std::atomic<bool> has_failed_ = false;
  std::once_flag failed_once_;
  std::string failure_;

  std::mutex syncing_;
  Bell added_;

  /// Guards all that follows.
  mutable std::mutex publishing_;
  Identity identity_;
  std::unique_ptr<TreeWriter> writer_;
  Mark published_;
  Epoch published_epoch_ = 0;
  Nanos published_at_ = 0;
  /// Up to here the files may be ahead of the records.
  Position repeats_until_ = 0;
  Position copy_start_ = 0;

  std::vector<std::jthread> threads_;
};

}  // namespace offpath::replication
