#pragma once

#include <mutex>

#include "actor/cell.h"

namespace offpath::actor {

/// A node's actors, and the delivery of their mail. Any thread may call it, once all are added.
class Directory {
 public:
  /// With this much in a mailbox, the group takes no more from outside.
  static constexpr std::size_t kCrowdedBytes = std::size_t{1} << 20U;
  /// With this much in a mailbox or on the way to a group, sends to it are refused.
  static constexpr std::size_t kFullBytes = std::size_t{64} << 20U;

  enum class Origin : std::uint8_t { here, outside, partner };

  Directory(std::uint16_t group, Place place, Scheduler& scheduler);

  [[nodiscard]] std::uint16_t group() const noexcept { return group_; }
  [[nodiscard]] Place place() const noexcept { return place_; }

  /// Throws `Error`.
  Cell& add(std::uint16_t number, const ActorOptions& options, std::size_t state_bytes);
  /// In the order of adding. The program's own is not among them.
  [[nodiscard]] std::span<Cell* const> cells() const noexcept { return actors_; }
  [[nodiscard]] Cell* find(std::uint16_t number) const noexcept {
    return number <= kMaxNumber ? by_number_[number].get() : nullptr;
  }

  /// Into a mailbox, with its actor in that core's queue, or else into the outbox.
  bool deliver(const Frame& frame, Bytes first, Bytes second, Origin origin, std::size_t core);
  void count_undelivered() noexcept { undelivered_.fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t undelivered() const noexcept { return undelivered_; }

  /// Swaps what must leave this node for an empty queue.
  void take_outbox(FrameQueue& empty);
  [[nodiscard]] bool has_outgoing() const noexcept {
    return has_outgoing_.load(std::memory_order_relaxed);
  }
  /// For this node's own group, it is about the way to the partner; for 0, about all.
  void set_backed_up(std::uint16_t group, bool is_backed_up) noexcept {
    is_backed_up_[group].store(is_backed_up, std::memory_order_relaxed);
  }
  /// The highest `Cell::level`.
  [[nodiscard]] std::uint8_t level() const noexcept;
  void report_crowded();

  /// A runner's turn. `claim` says whether there is mail in `reading`; if so, `release` follows.
  bool claim(Cell& cell) noexcept;
  void release(Cell& cell, std::size_t core) noexcept;

  /// These are the network thread's. `begin` is for an idle actor, and has `init` run first.
  void begin(Cell& cell, Nanos time);
  void resume(Cell& cell) noexcept;
  /// True once no handler of it runs, nor will.
  static bool pause(Cell& cell) noexcept;
  /// An idle actor's new residence. Its mail goes to `mail`, or is dropped.
  void evict(Cell& cell, Residence residence, FrameQueue* mail);
  static void expect(Cell& cell) noexcept;
  void admit_held(Cell& cell);

  /// For good, with a report. Its runner, if it has one, frees what it holds.
  void stop(Cell& cell, std::string_view why);

  void report(Report::Kind kind, const Cell& cell, std::string_view what);
  void report(Report report);
  std::vector<Report> take_reports();

  /// Wakes the cores' threads.
  Bell bell{};

 private:
  bool send_out(const Frame& frame, Bytes first, Bytes second, Origin origin);
  /// These take a locked cell.
  void note_level(Cell& cell) noexcept;
  void schedule(Cell& cell, std::size_t core) noexcept;

  std::uint16_t group_;
  Place place_;
  Scheduler& scheduler_;
  std::vector<std::unique_ptr<Cell>> by_number_;
  std::vector<Cell*> actors_;
  std::vector<std::atomic<bool>> is_backed_up_;
  /// How many cells have each level, or a higher one.
  std::array<std::atomic<int>, 2> levels_{};
  std::atomic<std::uint64_t> undelivered_{0};

  alignas(2 * kCacheLine) SpinLock outbox_lock_;
  std::atomic<bool> has_outgoing_{false};
  FrameQueue outbox_;

  alignas(2 * kCacheLine) std::mutex reports_mutex_;
  std::atomic<bool> has_reports_{false};
  std::vector<Report> reports_;
};

/// As in `actor 1.2 (memtable)`.
std::string name_of(const Cell& cell);

}  // namespace offpath::actor
