#include "soc/get_service.h"

#include <numeric>

#include "wire/door.h"

namespace offpath::kvs {
namespace {

/// Beyond this, clients are told to ask again.
constexpr std::size_t kMostFetches = 1024;
constexpr std::size_t kMostFills = 64;

std::size_t place_among_proxies(Alternative alternative) noexcept {
  return static_cast<std::size_t>(alternative) - static_cast<std::size_t>(Alternative::soc_proxy);
}

}  // namespace

GetService::GetService(Exchange& exchange, const IndexCopy& index, HotCache& cache,
                       const Wiring& wiring)
    : checks_fills_(wiring.checks_fills),
      exchange_(exchange),
      index_(index),
      cache_(cache),
      reader_(exchange, kMostFetches, wiring),
      fetches_(kMostFetches),
      free_(kMostFetches) {
  std::iota(free_.rbegin(), free_.rend(), 0);
  filling_.reserve(kMostFills);
}

void GetService::reach_host(const View& host, bool by_dma) noexcept {
  using enum Alternative;
  views_[place_among_proxies(by_dma ? soc_proxy_dma : soc_proxy)] = host;
  views_[place_among_proxies(by_dma ? soc_index_proxy_dma : soc_index_proxy)] = {
      host.geometry, {}, host.heap, index_.buckets()};
}

const View* GetService::view_for(Alternative alternative) const noexcept {
  const std::size_t place = place_among_proxies(alternative);
  return place < views_.size() && views_[place].heap.exchange != nullptr ? &views_[place] : nullptr;
}

void GetService::get(const Arrival& request) {
  const std::optional<Item> asked = parse_request(request.header, request.body);
  if (!asked) return exchange_.refuse(request, "the key has a wrong length");
  const std::uint64_t hash = cache_.table().hash(asked->key);
  Header header = request.header;
  if (header.alternative == Alternative::soc_cache_send) {
    if (const std::optional<Item> hit = cache_.table().find(hash, asked->key)) {
      return answer_get(exchange_, request.peer, header, hit->value, header.alternative);
    }
    header.alternative = Alternative::soc_index_proxy;
  }
  if (view_for(header.alternative) == nullptr) {
    return exchange_.refuse(request, "this SoC does not serve that alternative");
  }
  if (free_.empty()) {
    return exchange_.send(request.peer, {.kind = Kind::busy, .ticket = header.ticket});
  }
  start(exchange_.caller(request.peer), header, hash, asked->key);
}

void GetService::touch(const Arrival& sample) {
  Bytes hashes = sample.body;
  std::array<std::uint64_t, kTouchesPerMessage> cached{};
  if (hashes.size() % sizeof(std::uint64_t) != 0 || hashes.size() > sizeof cached) {
    return exchange_.refuse(sample, "the sample has a wrong length");
  }
  std::size_t count = 0;
  while (const std::optional<std::uint64_t> hash = take<std::uint64_t>(hashes)) {
    cache_.count_read(*hash);
    if (cache_.table().find(*hash, std::nullopt) || (cache_.wants(*hash) && fill(*hash))) {
      cached[count++] = *hash;
    }
  }
  const std::uint8_t has_room = cache_.is_full() ? 0 : 1;
  exchange_.send(sample.peer, {.kind = Kind::cached, .detail = has_room},
                 std::as_bytes(std::span(cached).first(count)));
}

bool GetService::fill(std::uint64_t hash) {
  if (std::ranges::count(filling_, hash) > 0) return true;
  if (free_.empty() || filling_.size() == kMostFills) return false;
  filling_.push_back(hash);
  start(std::nullopt, {.alternative = Alternative::soc_index_proxy}, hash, {});
  return true;
}

void GetService::start(std::optional<Caller> caller, Header request, std::uint64_t hash,
                       std::string_view key) {
  const std::uint32_t number = free_.back();
  free_.pop_back();
  Fetch& fetch = fetches_[number];
  fetch.caller = caller;
  fetch.request = request;
  fetch.hash = hash;
  std::ranges::copy(key, fetch.key.begin());
  dma_fetches_ += needs_dma(request.alternative) ? 1 : 0;
  const std::string_view kept(fetch.key.data(), key.size());
  finish(number, reader_.start(number, *view_for(request.alternative), hash,
                               caller ? std::optional(kept) : std::nullopt));
}

void GetService::resume_waiting() {
  reader_.resume_waiting([this](std::uint32_t number) { finish(number, Found::failed); });
}

void GetService::finish(std::uint32_t number, Found found) {
  if (found == Found::pending) return;
  const Fetch& fetch = fetches_[number];
  if (!fetch.caller) {
    std::erase(filling_, fetch.hash);
    if (found == Found::yes && (reader_.is_current(number) || !checks_fills_)) {
      cache_.offer(fetch.hash, reader_.item(number));
    }
  } else if (exchange_.is_open(*fetch.caller)) {
    const PeerId client = fetch.caller->peer;
    if (found == Found::yes || found == Found::no) {
      answer_get(exchange_, client, fetch.request,
                 found == Found::yes ? std::optional(reader_.item(number).value) : std::nullopt,
                 fetch.request.alternative);
    } else {
      exchange_.send(client, {.kind = Kind::ask_host, .ticket = fetch.request.ticket});
    }
  }
  dma_fetches_ -= needs_dma(fetch.request.alternative) ? 1 : 0;
  reader_.release(number);
  free_.push_back(number);
}

}  // namespace offpath::kvs
