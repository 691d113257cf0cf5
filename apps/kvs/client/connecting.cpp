/// How a `StoreClient` gets its connections to the host, and loses them.

#include <thread>

#include "client/store_client.h"

namespace offpath::kvs {
namespace {

/// The host and the SoC of each shard, and connections that are closing.
constexpr std::size_t kClientPeers = 2 * kMaxShards + 8;
/// For what is not an answer to a request.
constexpr std::size_t kSpareReceives = 16;
constexpr Nanos kLongestWatchInterval = 25 * kMillisecond;

const ClientOptions& checked(const ClientOptions& options) {
  require_range("the window", options.window, 1, kMaxWindow);
  if (options.timeout < std::chrono::milliseconds(1)) fail("the timeout must be at least 1 ms");
  return options;
}

}  // namespace

StoreClient::StoreClient(const ClientOptions& options, const std::optional<Plan>& plan,
                         Wiring wiring)
    : options_(checked(options)),
      wiring_(std::move(wiring)),
      chooser_(options, plan),
      exchange_({options.transport, options.endpoint}, kClientPeers,
                options.window + kSpareReceives, wiring_),
      reader_(exchange_, options.window, wiring_),
      connect_by_(deadline_after(options.host.timeout.count())),
      requests_(options.window),
      watch_interval_(std::min(options.timeout.count() / 4, kLongestWatchInterval)),
      watches_(watch_interval_) {
  for (std::uint32_t number = options.window; number-- > 0;) {
    requests_[number].ticket = number;
    free_.push_back(&requests_[number]);
  }
  queued_.reserve(options.window);
  results_.reserve(options.window);
  lent_.reserve(options.window);
  shards_.emplace_back(exchange_, options.host.secret, wiring_);
  greeting_.emplace(exchange_, options.host);
}

bool StoreClient::advance_connecting() {
  if (is_connected_) return true;
  Shard& newest = shards_.back();
  if (greeting_ && (newest.peer = greeting_->advance())) greeting_.reset();
  if (greeting_) return false;
  exchange_.flush();
  for (const Arrival& arrival : exchange_.poll()) {
    if (arrival.what == Arrival::What::end) fail("the host closed the connection");
    if (arrival.header.kind == Kind::probe || arrival.peer != newest.peer) continue;
    if (arrival.header.kind == Kind::refusal) fail("the host refused: {}", reason_in(arrival.body));
    if (arrival.header.kind != Kind::welcome) fail("the server is not the host of a store");
    take_host_welcome_for(newest, arrival.body);
    return is_connected_;
  }
  if (now() > connect_by_) {
    fail("the host does not answer over {}. Check the link and the addresses.", options_.transport);
  }
  return false;
}

void StoreClient::finish_connecting() {
  while (!advance_connecting()) std::this_thread::sleep_for(std::chrono::microseconds(100));
  if (ModelClock* model = exchange_.clock().model()) model->rest();
}

void StoreClient::take_host_welcome_for(Shard& shard, Bytes body) {
  const HostWelcome welcome = take_host_welcome(body);
  if (shards_.size() == 1) first_welcome_ = welcome;
  if (welcome.shard + 1U != shards_.size()) {
    fail("that is the port of one of the host's later threads. Use port {}.", welcome.ports[0]);
  }
  if (welcome.geometry.seed != first_welcome_.geometry.seed) fail("the host has been restarted");
  shard.host.heap.peer = *shard.peer;
  if (exchange_.can_read()) {
    const Geometry& table = welcome.geometry;
    shard.host = view_of(
        table, import_source(exchange_, *shard.peer, body, table.bytes(), reader_.buffers().key));
  }
  shard_by_number_.push_back(&shard);
  is_connected_ = shards_.size() == first_welcome_.shards;
  if (is_connected_) return;
  RendezvousOptions next = options_.host;
  next.port = first_welcome_.ports[shards_.size()];
  shards_.emplace_back(exchange_, next.secret, wiring_);
  greeting_.emplace(exchange_, next);
}

std::string StoreClient::soc_problem(bool with_dma) const {
  for (const Shard& shard : shards_) {
    if (!shard.soc.is_leased(wiring_.clock())) return shard.soc.problem();
    if (with_dma && !shard.soc.has_dma()) return "the SoC was started without DMA";
  }
  return "";
}

/// Counts time only while it is polled, so a pause of this process is not held against a server.
void StoreClient::watch() {
  std::array<bool, kMaxShards> awaits_soc{};
  for (Request& request : requests_) {
    if (request.stage < Stage::reading) continue;
    // A write may wait for the leases on a lost SoC to end.
    const Nanos grace = request.kind == Kind::get ? 0 : 2 * first_welcome_.lease_term;
    if (++request.age * watch_interval_ - grace > options_.timeout.count()) {
      // The host is blamed only if the SoC has been, and that has not helped.
      if (!needs_soc(request.way) || std::exchange(request.has_blamed_soc, true))
        return lose_host();
      request.shard->soc.give_up();
      request.age = 0;
    }
    awaits_soc[shard_of(request.hash, shards_.size())] |= needs_soc(request.way);
  }
  for (std::size_t number = 0; number < shards_.size(); ++number) {
    shards_[number].soc.watch(watch_interval_, awaits_soc[number]);
  }
}

[[gnu::noinline]] void StoreClient::lose_host() {
  is_connected_ = false;
  for (Shard& shard : shards_) {
    shard.soc.drop();
    exchange_.endpoint().disconnect(*shard.peer);
  }
  for (Request& request : requests_) {
    if (request.stage >= Stage::reading) finish(request, Outcome::unavailable);
  }
}

[[gnu::noinline]] void StoreClient::take_other(const Arrival& arrival) {
  const bool is_end = arrival.what == Arrival::What::end;
  for (Shard& shard : shards_) {
    if (arrival.peer == shard.soc.peer()) {
      is_end ? shard.soc.drop() : shard.soc.take_message(arrival);
    } else if (arrival.peer == shard.peer) {
      if (is_end || arrival.header.kind == Kind::refusal) return lose_host();
      if (arrival.header.kind == Kind::grant) shard.soc.take_grant(arrival.body);
    }
  }
  if (!is_end) return;
  for (Request& request : requests_) {
    if (request.stage == Stage::sent && request.sent_to == arrival.peer)
      turn_to_host(request, true);
  }
}

}  // namespace offpath::kvs
