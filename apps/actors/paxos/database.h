#pragma once

#include <leveldb/db.h>
#include <leveldb/filter_policy.h>
#include <leveldb/write_batch.h>

#include <mutex>

#include "paxos/replica.h"

namespace offpath::actor::paxos {

/// The store as of one index of the log, in LevelDB. One thread may `get` while another makes the
/// other calls. All throw `Error`, and what they write is synced.
///
/// Keys lie under one of two prefixes. A snapshot is put together under the other, and one write
/// then changes sides.
class Database {
 public:
  struct Snapshot {
    Index index;
    char side;
    std::unique_ptr<leveldb::Iterator> iterator;
  };

  explicit Database(const Settings& settings);

  [[nodiscard]] Index index() const noexcept { return head_.index; }
  bool get(Bytes key, std::string& value);

  /// Writes the `Pair`s, which last all together or not at all.
  void update(Bytes pairs, Index index);

  [[nodiscard]] Snapshot snapshot() const;
  /// The `Pair`s after that key, as far as they fit. True if those were the last.
  static bool read(const Snapshot& snapshot, Bytes after, Packer& pairs);

  void begin_install();
  void install(Bytes pairs);
  void finish_install(Index index);

 private:
  struct Head {
    std::uint64_t format = 1;
    Index index = 0;
    std::uint64_t side = 0;
  };

  [[nodiscard]] char prefix(bool is_spare) const noexcept;
  void write(Bytes pairs, bool is_spare, const Head* head);
  void write(leveldb::WriteBatch& batch);

  std::unique_ptr<const leveldb::FilterPolicy> filter_;
  std::unique_ptr<leveldb::DB> tables_;
  /// Guards the side against `get`.
  std::mutex mutex_;
  Head head_;
};

}  // namespace offpath::actor::paxos
