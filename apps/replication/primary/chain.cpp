#include "primary/chain.h"

#include "system/random.h"

namespace offpath::replication {
namespace {

/// Longer than silence takes to tell, since that knows whom to blame.
constexpr unsigned kBeatsForView = 2 * kBeatsPerPatience;
/// A busy disk can take many seconds over a sync.
constexpr unsigned kBeatsForDisk = 15 * kBeatsPerPatience;
/// One that has held the others up is left alone for a while.
constexpr unsigned kBeatsInDisgrace = 5 * kBeatsPerPatience;
/// Each try takes the whole tree through every log.
constexpr unsigned kBeatsAfterFailedCopy = 30 * kBeatsPerPatience;

}  // namespace

Chain::Chain(Post& post, Store& store, Quorum& quorum, Copier& copier, const VolumeOptions& options)
    : post_(post),
      store_(store),
      quorum_(quorum),
      copier_(copier),
      options_(options),
      claim_{kWireVersion, static_cast<std::uint32_t>(options.replicas.size()),
             store.identity().volume, store.epoch()},
      head_at_opening_(store.log().head().position),
      beats_(options.patience.count() / kBeatsPerPatience) {
  for (const Server& server : options.replicas) members_.emplace_back(server, options.news);
}

void Chain::tend(Nanos time) {
  if (beats_.beats(time)) watch();
  for (Member& member : members_) tend_contact(member, time);
  if (is_view_due_) form_view();
  update_quorum();
  update_room();
  if (store_.has_failed() && !std::exchange(has_told_of_failure_, true)) {
    options_.news("no more changes are possible: " + store_.failure());
  }
}

void Chain::tend_contact(Member& member, Nanos time) try {
  if (member.beats_until_dialling > 0 || !why_deposed_.empty()) return;
  Contact& contact =
      member.contact ? *member.contact : member.contact.emplace(post_, member.server, options_);
  if (contact.tend(time)) contact.send(Kind::lead, bytes_in(claim_));
} catch (const Error& error) {
  member.is_full = false;
  evict(member, error.what());
}

void Chain::watch() {
  ++short_beats_;
  for (Member& member : members_) member.beats_until_dialling -= member.beats_until_dialling > 0;
  for (Member* member : std::vector(live_)) {
    if (is_view_due_) return;
    const Progress& its = member->progress;
    const bool has_work = !is_ready(*member) || its.published < its.received;
    member->stuck_beats = has_work ? member->stuck_beats + 1 : 0;
    if (member->stuck_beats <= (is_ready(*member) ? kBeatsForDisk : kBeatsForView)) continue;
    Member* const next = after(*member);
    if (its.view == view_.id && its.is_linked == 0 && next != nullptr) {
      evict(*next, name_of(member->server) + " cannot reach it", kBeatsInDisgrace);
    } else {
      evict(*member, "it makes no progress", kBeatsInDisgrace);
    }
  }
}

bool Chain::take(Arrival& arrival) {
  const auto member = std::ranges::find_if(members_, [&](const Member& each) {
    return each.contact && each.contact->peer() == arrival.peer;
  });
  if (member == members_.end()) return false;
  try {
    take_message(*member, arrival);
  } catch (const Error& error) {
    evict(*member, error.what(), member->is_full ? kBeatsPerPatience : 1);
  }
  return true;
}

void Chain::take_message(Member& member, Arrival& message) {
  if (member.contact) member.contact->hear(message);
  if (message.kind == Kind::standing && !member.is_live) {
    admit(member, message.take<Standing>());
  } else if (message.kind == Kind::progress) {
    take_progress(member, message.take<Progress>());
  } else if (message.kind != Kind::trouble) {
    fail("it is not a replica");
  } else if (message.take<std::uint64_t>() == view_.id && !is_view_due_) {
    if (Member* next = after(member)) {
      evict(*next, text("{} lost it: {}", name_of(member.server), reason_in(message.body)));
    }
  }
}

void Chain::admit(Member& member, const Standing& standing) {
  if (standing.volume != claim_.volume) fail("it holds another volume. Give it a new directory.");
  if (standing.promised > claim_.epoch) {
    store_.amend([&](Identity& identity) { identity.promised = standing.promised; });
    return depose(text("{} follows a later primary. To keep this directory, make it a replica.",
                       name_of(member.server)));
  }
  require_range("its largest chunk", standing.largest_chunk, kLeastChunkBytes, kMostChunkBytes);
  member.is_full = standing.is_full != 0;
  if (member.is_full) fail("its disk is full");
  member.needs_copy = !can_catch_up(member, standing);
  if (!why_deposed_.empty()) return;
  member.is_live = true;
  member.largest_chunk = standing.largest_chunk;
  member.progress = {};
  member.progress.received = member.held;
  member.progress.is_whole = static_cast<std::uint8_t>(!member.needs_copy);
  list_live();
}

bool Chain::can_catch_up(Member& member, const Standing& standing) {
  DurableLog& log = store_.log();
  const Position position = standing.head.position;
  Position earliest = position;
  for (const Member* each : live_) earliest = std::min(earliest, each->held);
  const bool is_held = position % 8 == 0 && log.hold_from(earliest);
  member.held = position;
  if (standing.is_whole != 0 && is_held && log.contains(standing.head)) return true;
  // Only what is synced is sent, so this primary has lost what it once had.
  if (standing.is_whole != 0 && standing.epoch == claim_.epoch && position > head_at_opening_ &&
      (position > log.synced().position || is_held)) {
    depose(text("{} has changes that this directory lacks. Promote it.", name_of(member.server)));
  }
  member.held = log.synced().position;
  return false;
}

void Chain::take_progress(Member& member, const Progress& progress) {
  if (!member.is_live || progress.view != view_.id || is_view_due_) return;
  if (progress.received > store_.log().synced().position || progress.durable > progress.received ||
      progress.received < member.held || progress.received % 8 != 0) {
    fail("it reports what it cannot have");
  }
  member.is_full = progress.is_full != 0;
  if (member.is_full && progress.is_whole == 0) {
    return evict(member, "its disk has no room for a copy beside its old files",
                 kBeatsAfterFailedCopy);
  }
  if (member.is_full) fail("its disk is full");
  const Progress before = std::exchange(member.progress, progress);
  if (progress.published != before.published || progress.is_linked != before.is_linked) {
    member.stuck_beats = 0;
  }
  member.needs_copy = false;
  if (progress.is_whole != before.is_whole || progress.view != before.view) {
    member.bulletin.tell(progress.is_whole != 0 ? "live" : "taking a copy");
  }
  if (progress.durable <= member.held) return;
  member.held = progress.durable;
  hold_log();
}

void Chain::evict(Member& member, const std::string& why, unsigned beats_out) {
  member.contact.reset();
  member.beats_until_dialling = beats_out;
  member.bulletin.tell("left out: " + why);
  std::exchange(member.is_live, false) ? list_live() : void(hold_log());
}

void Chain::depose(const std::string& why) {
  why_deposed_ = why;
  quorum_.ban = EROFS;
  options_.news("no longer the primary: " + why);
  for (Member& member : members_) {
    member.contact.reset();
    member.is_live = false;
  }
  list_live();
}

void Chain::list_live() {
  live_.clear();
  for (Member& member : members_) {
    if (member.is_live) live_.push_back(&member);
  }
  is_view_due_ = true;
}

bool Chain::hold_log() {
  Position earliest = UINT64_MAX;
  for (const Member* each : live_) earliest = std::min(earliest, each->held);
  if (live_.empty()) store_.log().release();
  const bool holds = live_.empty() || store_.log().hold_from(earliest);
  store_.progress.ring();
  return holds;
}

void Chain::form_view() {
  view_ = {secret<std::uint64_t>() | 1U, UINT64_MAX, 0, store_.log().synced(), {}};
  for (Member* member : live_) {
    if (member->needs_copy) member->held = member->progress.received = view_.copy_from.position;
    view_.start = std::min(view_.start, member->progress.received);
  }
  // Writers may have lapped the start of a copy this very moment.
  is_view_due_ = !hold_log();
  if (is_view_due_) return;
  if (std::ranges::any_of(live_, &Member::needs_copy)) copier_.restart();
  if (std::ranges::all_of(live_, [](Member* each) { return each->progress.is_whole != 0; })) {
    copier_.cancel();
  }
  for (Member* member : live_) {
    View its = view_;
    its.copies = member->needs_copy ? 1 : 0;
    if (const Member* next = after(*member)) its.next = ServerName::of(next->server);
    member->stuck_beats = 0;
    if (member->contact) member->contact->send(Kind::view, bytes_in(its));
  }
  if (!live_.empty()) view_.next = ServerName::of(live_.front()->server);
}

void Chain::update_quorum() {
  Position durable = store_.log().synced().position;
  std::size_t whole = 0;
  for (const Member* member : live_) {
    durable = std::min(durable, member->progress.durable);
    whole += member->progress.is_whole != 0 ? 1 : 0;
  }
  const bool is_short = whole < options_.min_replicas;
  if (!is_short) short_beats_ = 0;
  const bool is_for_disk = is_short && std::ranges::any_of(members_, &Member::is_full);
  quorum_.shortage = is_for_disk ? ENOSPC : short_beats_ > kBeatsPerPatience ? EIO : 0;
  if (is_short || !why_deposed_.empty()) durable = 0;
  if (quorum_.acknowledged.exchange(durable) != durable) store_.progress.ring();
}

void Chain::update_room() {
  std::array<std::pair<std::uint64_t, Position>, kMaxReplicas> roomiest{};
  std::size_t count = 0;
  for (const Member* member : live_) {
    const Progress& its = member->progress;
    if (its.is_whole != 0)
      roomiest[count++] = {its.view != 0 ? its.room : UINT64_MAX, its.published};
  }
  std::ranges::sort(roomiest, std::greater());
  std::uint64_t room = UINT64_MAX;
  Position published = UINT64_MAX;
  for (std::size_t each = 0; count >= options_.min_replicas && each < options_.min_replicas;
       ++each) {
    room = roomiest[each].first;
    published = std::min(published, roomiest[each].second);
  }
  quorum_.room = room;
  if (quorum_.published.exchange(published) != published) store_.progress.ring();
}

bool Chain::is_ready(const Member& member) const noexcept {
  return member.progress.view == view_.id && member.progress.is_linked != 0;
}

Chain::Member* Chain::after(const Member& member) const noexcept {
  const auto found = std::ranges::find(live_, &member);
  return found != live_.end() && found + 1 != live_.end() ? found[1] : nullptr;
}

std::optional<Chain::Entrance> Chain::entrance() const {
  if (is_view_due_ || live_.empty()) return std::nullopt;
  std::size_t largest_chunk = kMostChunkBytes;
  for (const Member* member : live_) {
    if (!is_ready(*member)) return std::nullopt;
    largest_chunk = std::min(largest_chunk, member->largest_chunk);
  }
  const std::optional<Contact>& first = live_.front()->contact;
  const std::optional<PeerId> peer = first ? first->peer() : std::nullopt;
  return peer ? std::optional(Entrance{view_, *peer, largest_chunk}) : std::nullopt;
}

Position Chain::limit() const noexcept {
  Position limit = UINT64_MAX;
  for (const Member* member : live_) limit = std::min(limit, member->progress.limit);
  return limit;
}

std::uint64_t Chain::chunks_at_first() const noexcept { return live_.front()->progress.chunks; }
std::uint64_t Chain::chunks_at_last() const noexcept { return live_.back()->progress.chunks; }

void Chain::evict_short_of(std::uint64_t chunks) {
  const auto found =
      std::ranges::find_if(live_, [&](Member* each) { return each->progress.chunks < chunks; });
  if (found != live_.end()) evict(**found, "chunks do not reach it", kBeatsInDisgrace);
}

std::string Chain::states() const {
  std::vector<std::string> sentences;
  for (const Member& member : members_) sentences.push_back(member.bulletin.last());
  return joined(sentences, "; ");
}

}  // namespace offpath::replication
