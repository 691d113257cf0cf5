#include "host/host_shard.h"

#include <cmath>

#include "system/failure.h"

namespace offpath::kvs {
namespace {

constexpr std::size_t kDefaultBytesPerKey = 128;

bool is_request(const Arrival& arrival) noexcept {
  return arrival.what == Arrival::What::message && arrival.header.kind >= Kind::get &&
         arrival.header.kind <= Kind::remove;
}

}  // namespace

Geometry geometry_for(const HostOptions& options, std::uint64_t seed) {
  require_range("the number of threads", options.shards, 1, kMaxShards);
  require_range("the lease in milliseconds", options.lease_term / kMillisecond, 1,
                kLongestTerm / kMillisecond);
  const std::size_t bytes = options.memory_bytes / options.shards;
  std::size_t keys = options.keys > 0 ? options.keys : options.memory_bytes / kDefaultBytesPerKey;
  require_range("the number of keys", keys, 0, std::size_t{UINT32_MAX} * options.shards);
  keys = (keys + options.shards - 1) / options.shards;
  // Chance gives some shards more keys than others.
  if (options.shards > 1) keys += static_cast<std::size_t>(6 * std::sqrt(keys));
  Geometry geometry{seed, 0, static_cast<std::uint32_t>(keys / Geometry::kKeysPerHome + 1)};
  if (bytes < geometry.index_bytes() + keys * kGranule) {
    fail("{} is too little memory for that many keys: their index alone takes {}",
         size_text(options.memory_bytes), size_text(geometry.index_bytes() * options.shards));
  }
  geometry.heap_bytes = (bytes - geometry.index_bytes()) / kGranule * kGranule;
  if (!geometry.is_possible()) fail("a thread keeps at most 64 GiB of items. Use more threads.");
  return geometry;
}

HostShard::HostShard(const HostOptions& options, std::size_t shard, const Geometry& geometry,
                     Wiring wiring)
    : wiring_(std::move(wiring)),
      exchange_(options.link, kServerPeers, kServerReceives, wiring_),
      region_(exchange_.allocate(geometry.bytes(), {.read = true})),
      table_(region_.bytes, geometry, wiring_.spares_readers),
      keeper_(exchange_, table_, region_.bytes, options.dma, options.lease_term, wiring_),
      door_(exchange_, for_shard(options.listen, shard)),
      welcome_{geometry,
               options.lease_term,
               0,
               static_cast<std::uint16_t>(shard),
               static_cast<std::uint16_t>(options.shards),
               {}} {
  hashes_.reserve(Exchange::kCompletionsPerPoll);
}

void HostShard::introduce(std::span<const std::uint16_t> ports) {
  std::ranges::copy(ports, welcome_.ports.begin());
}

bool HostShard::load(Item item) noexcept {
  const std::uint64_t hash = table_.hash(item.key);
  if (shard_of(hash, welcome_.shards) != welcome_.shard) return true;
  const std::optional<Slot> staged = table_.stage(hash, item);
  return staged && table_.publish(hash, *staged).count > 0;
}

bool HostShard::step() {
  const std::span<const Arrival> arrivals = exchange_.poll();
  hash_and_prefetch(arrivals);
  for (std::size_t i = 0; i < arrivals.size(); ++i) {
    if (arrivals[i].what == Arrival::What::end) {
      keeper_.take_end(arrivals[i].peer);
    } else {
      take_message(arrivals[i], hashes_[i]);
    }
  }
  exchange_.flush();
  const Nanos time = wiring_.clock();
  keeper_.tend(time);
  const bool admitted = door_.tend(time);
  exchange_.flush();
  return admitted || exchange_.was_busy();
}

/// The cache misses of a batch overlap.
void HostShard::hash_and_prefetch(std::span<const Arrival> arrivals) {
  hashes_.clear();
  for (const Arrival& each : arrivals) {
    hashes_.push_back(
        is_request(each) ? table_.hash(text_of(each.body).substr(0, each.header.detail)) : 0);
    table_.prefetch_bucket(hashes_.back());
  }
  for (const std::uint64_t hash : hashes_) table_.prefetch_item(hash);
}

void HostShard::serve(const Arrival& request, std::uint64_t hash) {
  const std::optional<Item> asked = parse_request(request.header, request.body);
  if (!asked) return exchange_.refuse(request, "the key or the value has a wrong length");
  if (shard_of(hash, welcome_.shards) != welcome_.shard) {
    return exchange_.refuse(request, "the key belongs to another shard");
  }
  if (request.header.kind != Kind::get) return keeper_.write(request, hash, *asked);
  const std::optional<Item> found = table_.find(hash, asked->key);
  answer_get(exchange_, request.peer, request.header,
             found ? std::optional(found->value) : std::nullopt, Alternative::host_send);
}

void HostShard::take_message(const Arrival& message, std::uint64_t hash) {
  if (is_request(message)) return serve(message, hash);
  switch (message.header.kind) {
    case Kind::hello:
      if (!accepts_hello(exchange_, message)) return;
      welcome_.mean_item_bytes = table_.used_bytes() / std::max<std::size_t>(table_.size(), 1);
      return exchange_.send(message.peer, {.kind = Kind::welcome}, bytes_in(welcome_),
                            region_.descriptor);
    case Kind::lease:
      return keeper_.answer_lease(message);
    case Kind::enrol:
      return keeper_.enrol(message);
    case Kind::ack:
      return keeper_.take_ack(message);
    case Kind::refusal:
    case Kind::probe:
      return;
    default:
      return exchange_.refuse(message, "the host takes no such message");
  }
}

}  // namespace offpath::kvs
