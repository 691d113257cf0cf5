#include "replica/replica.h"

namespace offpath::replication {
namespace {

/// The lanes of two views, the primary, both neighbours, and commands.
constexpr std::size_t kReplicaPeers = 2 * kMaxLanes + 16;
constexpr std::size_t kReplicaReceives = kChunksUnderWay + 16;
constexpr std::size_t kMostSparedReaders = 4;
constexpr unsigned kReaderSeconds = 3600;
constexpr Nanos kLongestListingSilence = 500 * kMillisecond;

}  // namespace

Replica::Replica(const ReplicaOptions& options, const Wiring& wiring)
    : options_(options),
      clock_(wiring.clock),
      store_({options.directory, options.log_bytes, Memory::Sharing::none, options.news}, wiring),
      post_(options.link, {kReplicaPeers, kReplicaReceives, options.largest_chunk}, wiring),
      porch_(post_, options.listen),
      follower_(post_, store_, options.listen.secret, options.largest_chunk, wiring),
      was_whole_(store_.is_whole()) {}

bool Replica::step() {
  if (store_.has_failed()) fail("{}", store_.failure());
  report();
  const std::span<Arrival> arrivals = post_.poll();
  for (Arrival& arrival : arrivals) take(arrival);
  bool was_busy = follower_.onward().tend() || !arrivals.empty();
  was_busy |= porch_.tend(
      clock_(), [this](PeerId peer) { return seconds_spared(peer); },
      [this](PeerId peer) { drop(peer); });
  if (std::exchange(was_whole_, store_.is_whole()) != was_whole_ && was_whole_) {
    options_.news("has a whole copy");
  }
  report();
  return serve_readers() || was_busy;
}

std::uint64_t Replica::seconds_spared(PeerId caller) const {
  if (caller == primary_) return Porch::kSilentSeconds;
  const auto feeder = feeders_.find(caller);
  if (feeder != feeders_.end() && feeder->second == follower_.view()) return UINT64_MAX;
  // A reader is silent while another copy's listing takes long.
  return readers_.contains(caller) && readers_.size() <= kMostSparedReaders ? kReaderSeconds : 0;
}

bool Replica::has_news() const {
  return primary_ && reported_ != follower_.progress() && post_.has_sent_all(*primary_);
}

void Replica::report() {
  if (!primary_ || !has_news()) return;
  post_.send(*primary_, Kind::progress, bytes_in(reported_.emplace(follower_.progress())));
}

void Replica::take(Arrival& arrival) try {
  if (arrival.is_of_op()) return post_.give_back(arrival.tag);
  if (arrival.what == Arrival::What::chunk) return take_chunk(arrival);
  if (post_.is_void(arrival)) return;
  if (arrival.peer == follower_.onward().peer()) return follower_.onward().take(arrival);
  if (arrival.what == Arrival::What::end) return drop(arrival.peer);
  porch_.hear(arrival.peer);
  take_message(arrival);
} catch (const Error& error) {
  // Only the primary can mend a view, whoever sent the chunk.
  const PeerId blamed =
      arrival.what == Arrival::What::chunk ? primary_.value_or(arrival.peer) : arrival.peer;
  if (blamed == primary_) leave_view();
  options_.news(text("refused: {}", error.what()));
  porch_.refuse(blamed, error.what());
}

void Replica::take_chunk(const Arrival& chunk) {
  const auto feeder = feeders_.find(chunk.peer);
  const bool is_of_view =
      chunk.peer == primary_ || (feeder != feeders_.end() && feeder->second == follower_.view());
  if (follower_.view() == 0 || !is_of_view) return post_.give_back(chunk.tag);
  follower_.take_chunk(chunk);
}

void Replica::take_message(Arrival& message) {
  switch (message.kind) {
    case Kind::ask:
    case Kind::fence:
    case Kind::lead:
      return take_claim(message);
    case Kind::view:
      return take_view(message);
    case Kind::attach:
      feeders_[message.peer] = message.take<std::uint64_t>();
      return;
    case Kind::ping:
      return reported_.reset();
    case Kind::list:
      if (!readers_.contains(message.peer)) {
        readers_.emplace(message.peer, Reader{Listing(store_.directory().files())});
      }
      readers_.at(message.peer).due = clock_() + kLongestListingSilence;
      return;
    default:
      fail("this is a replica, and not a SoC. Name it with --replica.");
  }
}

void Replica::take_claim(Arrival& message) {
  const auto claim = message.take<Claim>();
  if (claim.version != kWireVersion) fail("the replica is of another release");
  const Identity own = store_.identity();
  const bool is_current = claim.volume != 0 && (own.volume == 0 || own.volume == claim.volume) &&
                          claim.epoch >= own.promised;
  if (message.kind != Kind::ask && is_current) {
    if (own.is_primary != 0 && claim.epoch == store_.epoch()) {
      fail("its directory is the primary's, or a copy of that. Give it a new one.");
    }
    if (primary_ != message.peer) lose_primary();
    leave_view();
    store_.abandon_copy();
    store_.amend([&](Identity& identity) {
      identity.volume = claim.volume;
      identity.promised = claim.epoch;
      if (message.kind == Kind::fence) return;
      identity.is_primary = 0;
      identity.replicas = static_cast<std::uint8_t>(claim.replicas);
    });
    if (message.kind == Kind::lead) primary_ = message.peer;
    options_.news(message.kind == Kind::lead ? "follows a primary" : "has fenced its primary out");
  }
  post_.send(message.peer, Kind::standing, bytes_in(standing()));
}

Standing Replica::standing() {
  const Identity own = store_.identity();
  const bool is_copying = own.phase == Phase::copying;
  return {own.volume,
          own.promised,
          is_copying ? own.history : store_.epoch(),
          is_copying ? own.before_copy : store_.log().head(),
          static_cast<std::uint32_t>(options_.largest_chunk),
          static_cast<std::uint8_t>(own.is_stale == 0),
          static_cast<std::uint8_t>(store_.is_full()),
          own.replicas,
          0};
}

void Replica::take_view(Arrival& message) {
  if (message.peer != primary_) fail("only the primary sets a view");
  const auto view = message.take<View>();
  leave_view();
  follower_.enter(view, message.peer);
  if (view.copies != 0) options_.news("is taking a copy of the volume");
}

void Replica::leave_view() {
  for (const auto& [peer, view] : std::map(feeders_)) {
    if (view == follower_.view() && peer != primary_) drop(peer);
  }
  follower_.leave();
}

void Replica::lose_primary() {
  if (primary_) drop(*primary_);
}

void Replica::drop(PeerId peer) {
  porch_.close(peer);
  feeders_.erase(peer);
  readers_.erase(peer);
  if (peer != primary_) return;
  primary_.reset();
  leave_view();
  options_.news("has no primary");
}

bool Replica::serve_readers() {
  bool was_busy = false;
  std::erase_if(readers_, [](const auto& each) {
    return each.second.listing.is_done() && each.second.unsent.empty() && !each.second.due;
  });
  for (auto& [peer, reader] : readers_) {
    if (!reader.due) continue;
    was_busy = true;
    try {
      if (serve_reader(peer, reader)) reader.due.reset();
    } catch (const Error& error) {
      porch_.refuse(peer, error.what());
      reader.due.reset();
    }
  }
  return was_busy;
}

/// Says whether it has answered.
bool Replica::serve_reader(PeerId peer, Reader& reader) {
  std::vector<std::byte>& unsent = reader.unsent;
  if (unsent.size() < kMessageBytes) {
    if (const std::optional<Entry> entry = reader.listing.advance()) {
      std::ranges::copy(bytes_in(entry->summary), std::back_inserter(unsent));
      std::ranges::copy(bytes_of(entry->path), std::back_inserter(unsent));
    }
  }
  const bool is_done = reader.listing.is_done();
  if (!is_done && unsent.size() < kMessageBytes && clock_() < reader.due) return false;
  const std::size_t length = std::min(unsent.size(), kMessageBytes);
  post_.send(peer, is_done && length == unsent.size() ? Kind::last_entries : Kind::entries,
             std::span(unsent).first(length));
  unsent.erase(unsent.begin(), unsent.begin() + length);
  return true;
}

}  // namespace offpath::replication
