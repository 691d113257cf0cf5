/// The way of a request through a `StoreClient`.

#include "client/store_client.h"
#include "system/short_copy.h"

namespace offpath::kvs {
namespace {

constexpr unsigned kPollsPerClockRead = 16;

}  // namespace

StoreClient::Request& StoreClient::begin(Kind kind, std::string_view key, std::uint64_t hash,
                                         std::uint64_t tag) noexcept {
  Request& request = *free_.back();
  free_.pop_back();
  request.tag = tag;
  request.hash = hash;
  request.shard = shard_by_number_[shard_of(hash, shard_by_number_.size())];
  request.choice.alternative = OFFPATH_NONE;
  request.stage = Stage::queued;
  request.kind = kind;
  request.way = Alternative::host_send;
  request.is_too_long = key.size() > kMaxKeyBytes;
  request.first_way_failed = request.has_blamed_soc = false;
  request.key_bytes = request.is_too_long ? 0 : key.size();
  copy_mostly_short(request.key_text.data(), bytes_of(key).data(), request.key_bytes);
  return request;
}

bool StoreClient::queue(Kind kind, std::string_view key, std::uint64_t tag) {
  if (free_.empty()) return false;
  queued_.push_back(&begin(kind, key, packet::hash_of(key, first_welcome_.geometry.seed), tag));
  return true;
}

[[gnu::flatten]] bool StoreClient::start_get(std::string_view key, std::uint64_t tag) {
  return queue(Kind::get, key, tag);
}

bool StoreClient::start_remove(std::string_view key, std::uint64_t tag) {
  return queue(Kind::remove, key, tag);
}

bool StoreClient::start_put(std::string_view key, std::string_view value, std::uint64_t tag) {
  const std::uint64_t hash = packet::hash_of(key, first_welcome_.geometry.seed);
  const PeerId host = *shard_by_number_[shard_of(hash, shard_by_number_.size())]->peer;
  if (free_.empty() || (is_connected_ && exchange_.backlog_bytes(host) > 0)) return false;
  Request& request = begin(Kind::put, key, hash, tag);
  request.is_too_long |= value.size() > kMaxValueBytes;
  if (request.is_too_long || !is_connected_) {
    queued_.push_back(&request);
  } else {
    send(request, host, value);
  }
  return true;
}

std::span<const Result> StoreClient::poll() {
  for (const std::uint32_t number : lent_) reader_.release(number);
  lent_.clear();
  results_.clear();
  exchange_.release_arrivals();
  const bool uses_soc = chooser_.may_use_soc();
  if (is_connected_ && (uses_soc || ++polls_ % kPollsPerClockRead == 0)) {
    read_clocks();
    for (Shard* shard : std::span(shard_by_number_).first(uses_soc ? shards_.size() : 0)) {
      shard->soc.tend(time_);
    }
    if (watches_.beats(time_)) watch();
  }
  if (is_connected_) {
    reader_.resume_waiting([this](std::uint32_t each) { turn_to_host(requests_[each], true); });
  }
  dispatch_queued();
  if (!is_connected_) return results_;

  exchange_.flush();
  const std::span<const Arrival> arrivals = exchange_.poll();
  // After the reads, as the check of a lease must be.
  if (uses_soc && !arrivals.empty()) read_clocks();
  take_arrivals(arrivals);
  if (is_connected_) exchange_.flush();
  return results_;
}

// Calls are a third of a Get's instructions. So these two are flat, but for the rare ways.
[[gnu::flatten]] void StoreClient::dispatch_queued() {
  for (Request* request : queued_) dispatch(*request);
  queued_.clear();
}

[[gnu::flatten]] void StoreClient::take_arrivals(std::span<const Arrival> arrivals) {
  for (const Arrival& arrival : arrivals) {
    const Kind kind = arrival.header.kind;
    if (arrival.what == Arrival::What::read || arrival.what == Arrival::What::failed_read) {
      take_lookup(requests_[arrival.header.ticket], reader_.resume(arrival));
    } else if (kind >= Kind::reply && kind <= Kind::ask_host) {
      take_answer(arrival);
    } else {
      take_other(arrival);
    }
    if (!is_connected_) return;
  }
}

void StoreClient::read_clocks() {
  time_ = wiring_.clock();
  ModelClock* model = exchange_.clock().model();
  router_time_ = model != nullptr ? model->now() : time_;
}

void StoreClient::dispatch(Request& request) {
  if (request.is_too_long) return finish(request, Outcome::too_long);
  if (!is_connected_) return finish(request, Outcome::unavailable);
  if (request.kind == Kind::remove || !can_read_) return set_out(request, Alternative::host_send);
  SocAccess& soc = request.shard->soc;
  Chooser::Situation situation{soc.is_leased(time_), soc.has_dma()};
  situation.is_hot = situation.has_soc && chooser_.may_use_cache() && soc.note_get(request.hash);
  situation.is_contended = chooser_.has_plan() && contended_.take(request.hash);
  hot_gets_ += situation.is_hot ? 1 : 0;
  request.soc_losses = soc.losses();
  set_out(request, chooser_.choose(situation, router_time_, request.choice));
}

void StoreClient::set_out(Request& request, Alternative way) {
  using enum Alternative;
  const Shard& shard = *request.shard;
  request.way = way;
  if (way == host_send) return send(request, *shard.peer);
  const bool reads = way == host_read || way == soc_index_read || way == soc_cache_read;
  if (!reads) return send(request, *shard.soc.peer());
  const View& view = way == host_read        ? shard.host
                     : way == soc_index_read ? shard.soc.index()
                                             : shard.soc.cache();
  request.stage = Stage::reading;
  request.age = 0;
  const Found found = reader_.start(request.number(), view, request.hash, request.key());
  if (found != Found::pending) take_lookup(request, found);
}

void StoreClient::send(Request& request, PeerId peer, std::string_view value) {
  request.stage = Stage::sent;
  request.sent_to = peer;
  request.age = 0;
  request.ticket += kMaxWindow;
  exchange_.send(peer, {request.kind, request.key_bytes, request.way, 0, request.ticket},
                 bytes_of(request.key()), bytes_of(value));
}

bool StoreClient::may_believe(const Request& request) const noexcept {
  const SocAccess& soc = request.shard->soc;
  return !needs_soc(request.way) || (soc.losses() == request.soc_losses && soc.is_leased(time_));
}

void StoreClient::take_lookup(Request& request, Found found) {
  if (found == Found::pending) return;
  if (found == Found::failed || !may_believe(request)) return turn_to_host(request, true);
  if (needs_soc(request.way)) request.shard->soc.note_answer();
  if (found == Found::yes) {
    lent_.push_back(request.number());
    finish(request, Outcome::ok, reader_.item(request.number()).value);
  } else if (request.way == Alternative::soc_cache_read) {
    turn_to_index(request);
  } else {
    found == Found::no ? finish(request, Outcome::not_found) : turn_to_host(request, false);
  }
}

void StoreClient::take_answer(const Arrival& answer) {
  const Header header = answer.header;
  if (header.ticket % kMaxWindow >= requests_.size()) return;
  Request& request = requests_[header.ticket % kMaxWindow];
  if (request.stage != Stage::sent || request.ticket != header.ticket ||
      request.sent_to != answer.peer) {
    return;
  }
  const bool is_well_formed = header.kind == Kind::reply
                                  ? header.detail <= static_cast<std::uint8_t>(Outcome::full) &&
                                        header.alternative <= Alternative::soc_cache_read &&
                                        answer.body.size() <= kMaxValueBytes
                                  : request.kind == Kind::get;
  if (needs_soc(request.way)) {
    if (!is_well_formed || !may_believe(request)) return turn_to_host(request, true);
    request.shard->soc.note_answer();
    if (header.kind == Kind::ask_host) return turn_to_host(request, false);
  } else if (!is_well_formed) {
    return lose_host();
  }
  if (header.kind != Kind::reply) return send(request, answer.peer);
  if (needs_cache(request.way) && !needs_cache(header.alternative)) {
    request.shard->soc.note_miss(request.hash);
  }
  request.way = header.alternative;
  finish(request, static_cast<Outcome>(header.detail), text_of(answer.body));
}

[[gnu::noinline]] void StoreClient::turn_to_index(Request& request) {
  request.shard->soc.note_miss(request.hash);
  set_out(request, Alternative::soc_index_read);
}

[[gnu::noinline]] void StoreClient::turn_to_host(Request& request, bool failed) {
  reader_.release(request.number());
  request.first_way_failed |= failed;
  if (!failed) contended_.note(request.hash);
  // The Gets of a hot key that is being written would all fall on one of the host's threads.
  set_out(request, needs_soc(request.way) ? Alternative::host_read : Alternative::host_send);
}

void StoreClient::finish(Request& request, Outcome outcome, std::string_view value) {
  if (request.choice.alternative != OFFPATH_NONE) {
    chooser_.report(request.choice, !request.first_way_failed, router_time_);
  }
  Result& result = results_.emplace_back();
  result.tag = request.tag;
  result.value = value;
  result.outcome = outcome;
  result.served_by = request.way;
  request.stage = Stage::free;
  free_.push_back(&request);
}

}  // namespace offpath::kvs
