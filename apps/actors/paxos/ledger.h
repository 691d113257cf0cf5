#pragma once

#include "paxos/replica.h"

namespace offpath::actor::paxos {

/// No replica accepts a slot further than this beyond those that it knows to be chosen.
inline constexpr Index kWindow = 8;

/// What a replica has promised and accepted, and what of that is on disk, chosen and flushed:
///
///     base <= flushed <= chosen <= durable <= matched <= last <= chosen + kWindow
///
/// Up to `matched`, slots are chosen or are of the promised ballot. Those after `base` are held.
class Ledger {
 public:
  struct Slot {
    Ballot ballot = 0;
    ObjectId batch = ObjectId::none;
    /// The journal has it when it has that.
    std::uint64_t ticket = 0;
  };

  [[nodiscard]] Ballot promised() const noexcept { return promised_; }
  [[nodiscard]] bool is_promise_durable() const noexcept { return synced_ >= promise_ticket_; }
  [[nodiscard]] Index base() const noexcept { return base_; }
  [[nodiscard]] Index chosen() const noexcept { return chosen_; }
  [[nodiscard]] Index durable() const noexcept { return durable_; }
  [[nodiscard]] Index matched() const noexcept { return matched_; }
  [[nodiscard]] Index last() const noexcept { return last_; }
  [[nodiscard]] Slot& slot(Context& context, Index index) const;
  /// Else the tables must first catch up with the memtable.
  [[nodiscard]] bool has_room() const noexcept;

  /// Recovery: the tables' index, then the journal's entries, then the end.
  void begin(Context& context, std::size_t memtable_bytes, Index flushed);
  void recover(Context& context, std::uint64_t key, Bytes value);
  void end_recovery(Context& context);

  void promise(Context& context, Ballot ballot);
  /// The slot after `matched`, in the promised ballot. It takes the object.
  void accept_next(Context& context, ObjectId batch);
  void note_synced(Context& context, std::uint64_t ticket);

  /// Gives the slots up to there to the memtable, as far as they are matched.
  void choose(Context& context, Index index);
  void note_flushed(Context& context, Index index);
  /// The tables have a snapshot that goes beyond `chosen`.
  void jump_to(Context& context, Index index);

 private:
  void write(Context& context, std::uint64_t key, Bytes first, Bytes second);
  void drop_through(Context& context, Index index);
  void flush_if_due(Context& context);

  ObjectId ring_ = ObjectId::none;
  Index capacity_ = 0;
  std::size_t memtable_bytes_ = 0;

  Ballot promised_ = 0;
  std::uint64_t promise_ticket_ = 0;
  std::uint64_t tickets_ = 0;
  std::uint64_t synced_ = 0;

  Index base_ = 0;
  Index flushed_ = 0;
  Index chosen_ = 0;
  Index durable_ = 0;
  Index matched_ = 0;
  Index last_ = 0;
  /// The end of the flush that is under way, or 0. The bytes of that one, and of the next.
  Index flushing_ = 0;
  std::size_t flushing_bytes_ = 0;
  std::size_t fresh_bytes_ = 0;
  Index chosen_before_restart_ = 0;
};

}  // namespace offpath::actor::paxos
