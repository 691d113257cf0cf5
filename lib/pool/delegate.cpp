#include "pool/delegate.h"

namespace offpath::pool {

Delegate::Delegate(Port& port, Blueprint& blueprint, const Address& address, std::uint32_t stage,
                   std::uint32_t writer)
    : port_(port), blueprint_(blueprint), stage_(stage), writer_(writer), call_{{address}} {}

Delegate::~Delegate() { leave(); }

/// The core ends the connection when the answer comes.
void Delegate::leave() noexcept {
  if (peer_ && !ask(bytes_in(Header{.kind = Header::leave}), kLeaveTag))
    port_.channel().disconnect(*peer_);
  port_.channel().flush();
  peer_.reset();
}

void Delegate::dial(Nanos time) {
  if (peer_ || !(peer_ = port_.dial(call_, time))) return;
  assignment_ = Assignment{blueprint_.recipe(), stage_, writer_}.written();
}

bool Delegate::ask(Bytes message, std::uint64_t tag) noexcept {
  const bool is_sent = peer_ && port_.channel().request(*peer_, message, tag) == Sent::yes;
  sequence_ += is_sent ? 1 : 0;
  return is_sent;
}

void Delegate::send(Burst& burst, Mask packets, Draft& draft) noexcept {
  while (packets != 0 && room() > 0) {
    const Mask taken = draft.start(header_of(Header::work, 0)).add_packets(burst, packets);
    const std::size_t place = std::ranges::find(parts_, nullptr, &Part::burst) - parts_.begin();
    if (!ask(draft.bytes(), place)) return;
    parts_[place] = {&burst, taken};
    ++open_parts_;
    has_changes_ = blueprint_.store().has_tables();
    packets &= ~taken;
    burst.unsent &= ~taken;
    burst.away |= taken;
  }
}

void Delegate::tell(const Change& change, bool is_needed) {
  outbox_.push_back(change);
  if (is_needed) needed_ = outbox_.size();
}

void Delegate::talk(bool collects, Draft& draft) {
  if (is_syncing_) return;
  if (!assignment_.empty()) {
    const std::size_t size = std::min(assignment_.size(), kMessageBytes - sizeof(Header));
    draft.start(header_of(Header::open, size == assignment_.size() ? Header::kIsLast : 0));
    is_syncing_ = ask(draft.add(bytes_of(assignment_).first(size)).bytes(), kControlTag);
    if (is_syncing_) assignment_.erase(0, size);
    return;
  }
  const std::size_t count = std::min(outbox_.size(), kChangesAtOnce);
  // Its own changes wait until it has all others, so that an older write cannot replace them.
  const bool wants = has_changes_ && (collects || has_more_) && count == outbox_.size();
  if (!is_open_ || (count == 0 && !buckets_ && !wants)) return;
  draft.start(header_of(
      Header::sync, (buckets_ ? Header::kHasBuckets : 0U) | (wants ? Header::kWantsChanges : 0U)));
  if (buckets_) draft.add(bytes_in(*buckets_));
  for (std::size_t i = 0; i < count; ++i) draft.add(bytes_in(outbox_[i]));
  if (!(is_syncing_ = ask(draft.bytes(), kControlTag))) return;
  outbox_.erase(outbox_.begin(), outbox_.begin() + static_cast<std::ptrdiff_t>(count));
  needed_ -= std::min(needed_, count);
  buckets_.reset();
  is_collecting_ = wants;
  if (wants) has_changes_ = false;
}

Delegate::News Delegate::take_answer(const Message& answer, std::vector<Change>& changes,
                                     Nanos time) {
  if (answer.kind != Message::Kind::reply) {
    port_.channel().disconnect(answer.peer);
    peer_.reset();
    return lose(describe(answer.status), time);
  }
  Bytes body = answer.bytes;
  const Header header = take<Header>(body).value_or(Header{.format = 0});
  if (header.kind == Header::refusal && !is_open_) return lose(reason_in(body), time);
  if (header.kind == Header::refusal) fail("{}", reason_in(body));
  const Header::Kind asked = answer.tag < kControlTag ? Header::work
                             : is_open_               ? Header::sync
                                                      : Header::open;
  if (header.format != kWireFormat || header.kind != asked)
    return lose("it broke the protocol", time);
  if (asked == Header::work) {
    Part& part = parts_[answer.tag];
    if (!read_results(body, *part.burst, part.packets)) return lose("it damaged packets", time);
    part.burst->away &= ~part.packets;
    packets_ += std::popcount(part.packets);
    part = {};
    --open_parts_;
    return News::none;
  }
  is_syncing_ = false;
  if (asked == Header::sync) return take_changes(header, body, changes, time);
  if (!assignment_.empty()) return News::none;
  is_open_ = true;
  Port::note_success(call_);
  return News::opened;
}

Delegate::News Delegate::take_changes(const Header& header, Bytes body,
                                      std::vector<Change>& changes, Nanos time) {
  if (is_collecting_) has_more_ = (header.flags & Header::kHasMore) != 0;
  has_changes_ = has_changes_ || has_more_;
  while (const std::optional<Change> change = take<Change>(body)) {
    if (!blueprint_.store().is_sound(*change)) return lose("it damaged state", time);
    changes.push_back(*change);
  }
  return News::changes;
}

Delegate::News Delegate::lose(std::string why, Nanos time) {
  for (Part& part : parts_) {
    if (part.burst == nullptr) continue;
    for_each_in(part.packets, [&](std::size_t i) { part.burst->packets()[i].drop(Reason::lost); });
    part.burst->away &= ~part.packets;
    part = {};
  }
  leave();
  Port::note_failure(call_, time, std::move(why));
  buckets_.reset();
  outbox_.clear();
  assignment_.clear();
  sequence_ = open_parts_ = needed_ = 0;
  is_open_ = is_syncing_ = has_changes_ = has_more_ = false;
  return News::loss;
}

}  // namespace offpath::pool
