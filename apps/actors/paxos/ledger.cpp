#include "paxos/ledger.h"

#include <algorithm>
#include <utility>

namespace offpath::actor::paxos {
namespace {

/// The journal's entry for a slot, before its batch. Its key is the index; key 0 has the promise.
struct Accepted {
  Ballot ballot;
  Index chosen;
};

}  // namespace

Ledger::Slot& Ledger::slot(Context& context, Index index) const {
  const std::span<std::byte> ring = context.bytes(ring_);
  return reinterpret_cast<Slot*>(ring.data())[index % (ring.size() / sizeof(Slot))];
}

bool Ledger::has_room() const noexcept {
  return flushing_bytes_ + fresh_bytes_ <= 3 * memtable_bytes_ &&
         chosen_ - flushed_ + kWindow < capacity_ / 2;
}

void Ledger::begin(Context& context, std::size_t memtable_bytes, Index flushed) {
  memtable_bytes_ = memtable_bytes;
  capacity_ = std::max<Index>(memtable_bytes / 32, 16 * kWindow);
  ring_ = context.allocate(capacity_ * sizeof(Slot));
  base_ = flushed_ = chosen_ = last_ = flushed;
  // The journal may not have noted the last trims.
  hand_over(context, kJournal, journal::Type::trim, bytes_in(flushed + 1));
}

void Ledger::recover(Context& context, std::uint64_t key, Bytes value) {
  const std::optional<Accepted> accepted = take<Accepted>(value);
  if (!accepted) fail("an entry of the log is too short");
  promised_ = std::max(promised_, accepted->ballot);
  if (key <= flushed_) return;
  if (key != last_ + 1)
    fail("the log lacks slot {}, which the tables do not have either", last_ + 1);
  if (key - base_ > capacity_) fail("the log was written with a larger memtable");
  slot(context, ++last_) = {accepted->ballot, object_from(context, value)};
  chosen_before_restart_ = std::max(chosen_before_restart_, accepted->chosen);
}

void Ledger::end_recovery(Context& context) {
  durable_ = matched_ = std::clamp(chosen_before_restart_, chosen_, last_);
  choose(context, matched_);
}

void Ledger::write(Context& context, std::uint64_t key, Bytes first, Bytes second) {
  Packer entry;
  entry.add(journal::Entry{key, first.size() + second.size()}, first, second);
  hand_over(context, kJournal, journal::Type::append, bytes_in(++tickets_), entry.bytes());
}

void Ledger::promise(Context& context, Ballot ballot) {
  promised_ = ballot;
  durable_ = matched_ = chosen_;
  write(context, 0, bytes_in(Accepted{ballot, 0}), {});
  promise_ticket_ = tickets_;
}

void Ledger::accept_next(Context& context, ObjectId batch) {
  last_ = std::max(last_, ++matched_);
  write(context, matched_, bytes_in(Accepted{promised_, chosen_}), context.bytes(batch));
  Slot& its = slot(context, matched_);
  if (its.batch != batch) replace(context, its.batch);
  its = {promised_, batch, tickets_};
}

void Ledger::note_synced(Context& context, std::uint64_t ticket) {
  synced_ = ticket;
  while (durable_ < matched_ && slot(context, durable_ + 1).ticket <= synced_) ++durable_;
}

void Ledger::choose(Context& context, Index index) {
  while (chosen_ < std::min(index, matched_)) {
    const Bytes batch = context.bytes(slot(context, ++chosen_).batch);
    hand_over(context, kMemtable, Type::apply, batch);
    fresh_bytes_ += batch.size();
  }
  durable_ = std::max(durable_, chosen_);
  flush_if_due(context);
}

void Ledger::flush_if_due(Context& context) {
  if (flushing_ != 0 || (fresh_bytes_ < memtable_bytes_ && chosen_ - flushed_ < capacity_ / 4))
    return;
  flushing_ = chosen_;
  flushing_bytes_ = std::exchange(fresh_bytes_, 0);
  hand_over(context, kMemtable, Type::flush, bytes_in(flushing_));
}

void Ledger::drop_through(Context& context, Index index) {
  while (base_ < std::min(index, last_)) replace(context, slot(context, ++base_).batch);
  base_ = index;
}

void Ledger::note_flushed(Context& context, Index index) {
  if (index != flushing_) return;
  // The last memtable's slots stay, for a replica that is a little behind.
  drop_through(context, std::exchange(flushed_, index));
  flushing_ = flushing_bytes_ = 0;
  hand_over(context, kJournal, journal::Type::trim, bytes_in(index + 1));
  flush_if_due(context);
}

void Ledger::jump_to(Context& context, Index index) {
  drop_through(context, index);
  flushed_ = chosen_ = index;
  for (Index* later : {&durable_, &matched_, &last_}) *later = std::max(*later, index);
  flushing_ = flushing_bytes_ = fresh_bytes_ = 0;
  hand_over(context, kMemtable, Type::installed, bytes_in(index));
  hand_over(context, kJournal, journal::Type::trim, bytes_in(index + 1));
}

}  // namespace offpath::actor::paxos
