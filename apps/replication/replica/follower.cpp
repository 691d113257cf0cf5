#include "replica/follower.h"

#include "accel/selection.h"

namespace offpath::replication {

Follower::Follower(Post& post, Store& store, const std::string& secret, std::size_t largest_chunk,
                   const Wiring& wiring)
    : post_(post),
      store_(store),
      acknowledges_only_synced_(wiring.acknowledges_only_synced),
      onward_(post, secret),
      inflater_(accel::open({.op = accel::Op::inflate, .max_bytes = largest_chunk, .batch = 1},
                            accel::Preference::cpu)
                    .engine),
      inflated_(largest_chunk) {}

Progress Follower::progress() const {
  const DurableLog& log = store_.log();
  const Position received = log.head().position;
  return {view_,
          chunks_,
          received,
          acknowledges_only_synced_ ? log.synced().position : received,
          store_.published(),
          log.limit(),
          store_.room(),
          static_cast<std::uint8_t>(is_last_ || onward_.peer()),
          static_cast<std::uint8_t>(store_.is_whole()),
          static_cast<std::uint8_t>(store_.is_full()),
          {}};
}

void Follower::enter(const View& view, PeerId primary) {
  leave();
  if (view.id == 0 || view.start % 8 != 0 || view.copy_from.position % 8 != 0) {
    fail("the view is malformed");
  }
  if (view.copies != 0) store_.begin_copy(view.copy_from);
  if (view.start > store_.log().head().position) fail("the view starts beyond this replica's log");
  view_ = view.id;
  arrived_ = view.start;
  is_last_ = view.next.port == 0;
  if (!is_last_) onward_.dial(view, primary);
}

void Follower::leave() {
  onward_.hang_up();
  view_ = chunks_ = 0;
  early_.clear();
}

void Follower::take_chunk(const Arrival& chunk) {
  const std::optional<PeerId> next = onward_.peer();
  if (next) post_.send_chunk(*next, post_.segment_of(chunk), chunk.label, chunk.tag);
  try {
    place(chunk.label.position(arrived_), contents_of(chunk));
  } catch (const Error&) {
    if (!next) post_.give_back(chunk.tag);
    throw;
  }
  if (!next) post_.give_back(chunk.tag);
  ++chunks_;
}

Bytes Follower::contents_of(const Arrival& chunk) {
  if (!chunk.label.is_deflated()) return chunk.body;
  accel::Job job{.input = chunk.body, .output = inflated_};
  inflater_->run({&job, 1});
  if (job.status != accel::Status::ok) fail("a chunk cannot be inflated");
  return std::span(inflated_).first(job.produced);
}

void Follower::place(Position position, Bytes bytes) {
  DurableLog& log = store_.log();
  const Position end = position + bytes.size();
  if (bytes.empty() || bytes.size() % 8 != 0 || end > log.limit()) {
    fail("a chunk of {} bytes at position {} does not fit the log", bytes.size(), position);
  }
  // A replica that is ahead of the others has some of it already.
  const Position from = std::max(position, log.head().position);
  if (from < end) log.place(from, bytes.subspan(from - position));
  if (position > arrived_) {
    const auto after = early_.upper_bound(position);
    const bool extends = after != early_.begin() && std::prev(after)->second == position;
    (extends ? std::prev(after)->second : early_[position]) = end;
    return;
  }
  for (arrived_ = end; !early_.empty() && early_.begin()->first <= arrived_;) {
    arrived_ = std::max(arrived_, early_.extract(early_.begin()).mapped());
  }
  store_.accept(arrived_);
}

}  // namespace offpath::replication
