#include "soc/soc_shard.h"

#include "system/sockets.h"

namespace offpath::kvs {
namespace {

/// A host pings four times in a lease, which is a minute at most.
constexpr unsigned kMostSilentSeconds = 20;
/// A beat apart. A host gives up a SoC that hangs sooner than this.
constexpr unsigned kMostEnrolments = 64;
constexpr std::size_t kDefaultItemBytes = 112;

/// Where clients are to call.
SocAddress address_of(const SocOptions& options, std::uint16_t port) {
  std::string address = options.listen.address;
  if (address == "0.0.0.0" || address == "::") address = options.link.endpoint.address;
  if (address.empty()) address = source_address_for(options.host.address);
  SocAddress result{{}, port};
  address.copy(result.address.data(), result.address.size() - 1);
  return result;
}

}  // namespace

SocShard::SocShard(const SocOptions& options, std::uint16_t host_port, Wiring wiring) try
    : options_(options),
      wiring_(std::move(wiring)),
      exchange_(options.link, kServerPeers, kServerReceives, wiring_) {
  if (!exchange_.can_read()) {
    fail("the SoC reads the host's memory, which {} cannot. Use rdma.", options.link.transport);
  }
  if (is_loopback(options.listen.address) && !is_loopback(options.host.address)) {
    fail("clients of {} could not call a SoC that listens on {}. Give it --listen.",
         options.host.address, options.listen.address);
  }
  if (options.dma) {
    dma_.emplace(*options.dma, 1, 0, wiring_);
    if (ModelClock* model = dma_->clock().model()) model->share_core();
  }
  options_.host.port = host_port;
  greeting_.emplace(exchange_, options_.host);
} catch (const Error& error) {
  throw Misfit(error.what());
}

bool SocShard::step() {
  if (greeting_) {
    host_peer_ = greeting_->advance();
    if (!host_peer_) return false;
    greeting_.reset();
  }
  for (const Arrival& arrival : exchange_.poll()) {
    if (arrival.what == Arrival::What::message) {
      arrival.peer == host_peer_ ? take_from_host(arrival) : take_from_client(arrival);
    } else if (arrival.what != Arrival::What::end) {
      gets_->resume(arrival);
    } else if (arrival.peer == host_peer_) {
      fail("the connection to the host has ended");
    }
  }
  if (heard_ != acked_) {
    // The locks are in memory before the host hears of them.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    exchange_.send(*host_peer_, {.kind = Kind::ack, .ticket = acked_ = heard_});
  }
  if (gets_) gets_->resume_waiting();
  exchange_.flush();
  bool busy = dma_ && poll_dma();
  const Nanos time = wiring_.clock();
  if (silence_.beats(time)) watch_host();
  if (enrol_at_ && time >= *enrol_at_) enrol();
  if (session_ != 0) busy |= door_->tend(time);
  return busy || exchange_.was_busy();
}

void SocShard::watch_host() {
  if (silence_.silent_beats() > kMostSilentSeconds) {
    fail("the host has been silent for {} s", kMostSilentSeconds);
  }
  if (silence_.silent_beats() > 1) exchange_.probe(*host_peer_);
}

bool SocShard::poll_dma() {
  ModelClock* const own = exchange_.clock().model();
  ModelClock* const model = own != nullptr ? dma_->clock().model() : nullptr;
  if (!is_reading_by_dma()) return false;
  if (model != nullptr) model->catch_up(own->now());
  dma_->flush();
  for (const Arrival& arrival : dma_->poll()) {
    if (arrival.what == Arrival::What::end) fail("the DMA connection to the host has ended");
    gets_->resume(arrival);
  }
  dma_->flush();
  if (model != nullptr) own->catch_up(model->now());
  exchange_.flush();
  if (model != nullptr && !is_reading_by_dma()) model->rest();
  return dma_->was_busy();
}

void SocShard::take_from_host(const Arrival& message) {
  silence_.hear();
  const Kind kind = message.header.kind;
  if (kind == Kind::refusal) fail("the host refused: {}", reason_in(message.body));
  if (kind == Kind::probe) return;
  if (kind == Kind::welcome && !host_) return build(message.body);
  if (kind == Kind::enrolled && host_ && session_ == 0) return take_enrolment(message.body);
  if (kind == Kind::busy && host_ && session_ == 0) {
    enrol_at_ = wiring_.clock() + host_->lease_term / kBeatsPerTerm;
    return;
  }
  if (session_ == 0 || !follow_write(message)) fail("the host sent a malformed message");
}

bool SocShard::follow_write(const Arrival& message) {
  const Header header = message.header;
  Bytes body = message.body;
  if (header.kind == Kind::images) return index_->store(header.ticket, body);
  if (header.kind == Kind::ping) {
    ++heard_;
    is_serving_ = header.detail != 0;
    return true;
  }
  const std::optional<std::uint64_t> hash = take<std::uint64_t>(body);
  if (!hash) return false;
  std::uint64_t& dropped = dropped_[*hash % dropped_.size()];
  if (header.kind == Kind::lock) {
    ++heard_;
    if (cache_->drop(*hash)) dropped = *hash;
    return index_->lock(*hash);
  }
  if (header.kind != Kind::unlock || !index_->store(header.ticket, body) ||
      !index_->unlock(*hash)) {
    return false;
  }
  if (dropped == *hash && !index_->is_locked(*hash)) gets_->fill(std::exchange(dropped, 0));
  return true;
}

void SocShard::build(Bytes welcome) {
  const HostWelcome host = take_host_welcome(welcome);
  const std::size_t budget = options_.memory_bytes / host.shards;
  const std::size_t index_bytes = IndexCopy::bytes_for(host.geometry);
  if (budget < index_bytes + HotCache::kLeastBytes) {
    throw Misfit(text("the SoC has {} of memory, and needs more than {} for the host's index",
                      size_text(options_.memory_bytes),
                      size_text((index_bytes + HotCache::kLeastBytes) * host.shards)));
  }
  const std::size_t item_bytes =
      host.mean_item_bytes > 0 ? host.mean_item_bytes : kDefaultItemBytes;
  const Geometry cache = HotCache::fit(budget - index_bytes, item_bytes, host.geometry.seed);
  try {
    region_ = exchange_.allocate(host.geometry.index_bytes() + cache.bytes(), {.read = true});
    door_.emplace(exchange_, for_shard(options_.listen, host.shard));
  } catch (const Error& error) {
    throw Misfit(error.what());
  }
  index_.emplace(region_.bytes, host.geometry);
  cache_.emplace(region_.bytes.last(cache.bytes()), cache);
  gets_.emplace(exchange_, *index_, *cache_, wiring_);
  const Source source =
      import_source(exchange_, *host_peer_, welcome, host.geometry.bytes(), gets_->buffers().key);
  gets_->reach_host(view_of(host.geometry, source), false);
  if (dma_) dma_offer_ = dma_->endpoint().offer();
  host_ = host;
  enrol();
}

/// It asks again while the host is busy: starting afresh would end the other shards too.
void SocShard::enrol() {
  if (++enrolments_ > kMostEnrolments) fail("another SoC is enrolled");
  enrol_at_.reset();
  exchange_.send(*host_peer_, {.kind = Kind::enrol}, bytes_in(address_of(options_, door_->port())),
                 dma_offer_.blob);
}

void SocShard::take_enrolment(Bytes body) {
  const std::optional<Enrolment> enrolment = take<Enrolment>(body);
  if (!enrolment || enrolment->session == 0 || enrolment->dma_answer_bytes > body.size()) {
    fail("the host sent a malformed enrolment");
  }
  session_ = enrolment->session;
  if (!dma_) return;
  dma_->endpoint().complete(dma_offer_.peer, body.first(enrolment->dma_answer_bytes));
  dma_->open(dma_offer_.peer);
  const Region buffers = dma_->endpoint().register_region(gets_->buffers().bytes, {});
  const Source source =
      import_source(*dma_, dma_offer_.peer, body.subspan(enrolment->dma_answer_bytes),
                    host_->geometry.bytes(), buffers.key);
  gets_->reach_host(view_of(host_->geometry, source), true);
}

void SocShard::take_from_client(const Arrival& message) {
  switch (message.header.kind) {
    case Kind::get:
      return gets_->get(message);
    case Kind::touch:
      return gets_->touch(message);
    case Kind::hello:
      if (!accepts_hello(exchange_, message)) return;
      return exchange_.send(
          message.peer, {.kind = Kind::soc_welcome},
          bytes_in(SocWelcome{cache_->table().geometry(), session_, dma_ ? 1U : 0U, 0}),
          region_.descriptor);
    case Kind::refusal:
    case Kind::probe:
      return;
    default:
      return exchange_.refuse(message, "the SoC takes no such message");
  }
}

}  // namespace offpath::kvs
