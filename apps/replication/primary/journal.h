#pragma once

#include <unordered_map>

#include "primary/quorum.h"
#include "store/store.h"
#include "system/lease.h"

namespace offpath::replication {

/// Why a call on a volume fails, as an `errno`.
struct Refused {
  int number;
};

/// A lock that is given in the order asked, so that neither a writer nor a copy starves the other.
class Turns {
 public:
  void lock() noexcept {
    const std::uint32_t ticket = next_.fetch_add(1);
    for (std::uint32_t seen = serving_; seen != ticket; seen = serving_) serving_.wait(seen);
  }
  bool try_lock() noexcept {
    std::uint32_t free = serving_;
    return next_.compare_exchange_strong(free, free + 1);
  }
  void unlock() noexcept {
    if (++serving_ != next_) serving_.notify_all();
  }

 private:
  std::atomic<std::uint32_t> next_ = 0;
  std::atomic<std::uint32_t> serving_ = 0;
};

/// The primary's files as they will be once the log is published, and the adding of changes to it.
/// Callers hold `turns`, except for `fsync` and `publish_through`. It throws `Refused` and `Error`.
class Journal {
 public:
  Journal(Store& store, const Quorum& quorum, const Wiring& wiring);

  [[nodiscard]] Store& store() const noexcept { return store_; }

  Attributes attributes(std::string_view path);
  /// The end of the last change to that path that may be unpublished, and of the last of all.
  [[nodiscard]] Position last_change(std::string_view path) const;
  [[nodiscard]] Position last_change() const noexcept { return last_change_; }

  /// `after` is what the path then is. It waits while the log is full.
  void record(const Change& change, const Attributes& after);
  /// For the directory of the last change, whose time the disk will set by itself.
  void note_modified(std::string_view directory, std::chrono::nanoseconds time);
  /// For what changes nothing here.
  void append(const Change& change);
  /// After recording one. A rename moves whole trees, so nothing is looked up before it is done.
  void await_rename();

  void publish_through(Position position);
  void fsync();

  Turns turns;

 private:
  struct Known {
    Attributes attributes;
    Position changed_until = 0;
  };
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void remember(std::string_view path, const Known& known);
  void spend_disk(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t free_disk() const;
  void require_writable() const;
  template <class Ready>
  void pause_until(Ready ready);

  Store& store_;
  const Quorum& quorum_;
  std::function<void()> pump_;
  /// Every path with unpublished changes, and some others.
  std::unordered_map<std::string, Known, TextHash, std::equal_to<>> known_;
  std::size_t sweep_at_ = 0;
  Position last_change_ = 0;
  Position last_rename_ = 0;
  /// What changes may still take of the disk.
  std::uint64_t disk_credit_ = 0;
  Heartbeat disk_looks_;
};

}  // namespace offpath::replication
