#include "client/soc_access.h"

namespace offpath::kvs {
namespace {

constexpr std::chrono::seconds kJoinTimeout{5};

}  // namespace

void SocAccess::tend(Nanos time) try {
  if (lease_.should_ask(time)) exchange_.send(host_.heap.peer, {.kind = Kind::lease});
  if (greeting_ && (peer_ = greeting_->advance())) greeting_.reset();
} catch (const Error& error) {
  problem_ = error.what();
  drop();
}

void SocAccess::watch(Nanos interval, bool is_awaited) {
  if (is_welcome_) send_sample();
  silent_for_ = peer_ && (is_awaited || !is_welcome_) ? silent_for_ + interval : 0;
  if (silent_for_ > term_ + interval) give_up();
}

void SocAccess::give_up() {
  problem_ = "the SoC does not answer";
  drop();
}

void SocAccess::take_grant(Bytes body) {
  const std::optional<Grant> grant = take<Grant>(body);
  if (!grant || !lease_.is_asking() || grant->soc.address.back() != 0) return;
  const Nanos term = std::clamp<Nanos>(grant->term, 0, kLongestTerm);
  lease_.renew(term, std::clamp<Nanos>(grant->ask_again_after, 0, kLongestTerm));
  if (std::exchange(session_, grant->session) != grant->session && wiring_.checks_leases) drop();
  if (term == 0 || peer_ || greeting_) return;
  term_ = term;
  greeting_.emplace(exchange_, RendezvousOptions{grant->soc.address.data(), grant->soc.port,
                                                 secret_, kJoinTimeout});
}

void SocAccess::take_message(const Arrival& message) try {
  const Kind kind = message.header.kind;
  if (kind == Kind::cached && is_welcome_) {
    hints_.learn(message.body, message.header.detail != 0);
  } else if (kind == Kind::soc_welcome && !is_welcome_) {
    take_welcome(message.body);
  } else if (kind == Kind::refusal) {
    fail("the SoC refused: {}", reason_in(message.body));
  }
} catch (const Error& error) {
  problem_ = error.what();
  drop();
}

void SocAccess::take_welcome(Bytes body) {
  const std::optional<SocWelcome> welcome = take<SocWelcome>(body);
  if (!welcome || !welcome->cache.is_possible() || welcome->session != session_) {
    fail("the SoC is not the one that the host gives leases on");
  }
  const std::size_t index_bytes = host_.geometry.index_bytes();
  const Source source = import_source(exchange_, *peer_, body, index_bytes + welcome->cache.bytes(),
                                      host_.heap.local_key);
  index_ = {host_.geometry, source, host_.heap};
  cache_ = view_of(welcome->cache, source.from(index_bytes));
  hints_.size_for(welcome->cache.homes * Geometry::kKeysPerHome);
  has_dma_ = welcome->has_dma != 0;
  is_welcome_ = true;
  silent_for_ = 0;
}

[[gnu::noinline]] void SocAccess::send_sample() {
  const Bytes sample = hints_.take_sample();
  if (!sample.empty()) exchange_.send(*peer_, {.kind = Kind::touch}, sample);
}

void SocAccess::drop() noexcept {
  greeting_.reset();
  if (peer_) exchange_.endpoint().disconnect(*std::exchange(peer_, std::nullopt));
  is_welcome_ = false;
  index_.index.exchange = cache_.index.exchange = cache_.heap.exchange = nullptr;
  silent_for_ = 0;
  ++losses_;
}

}  // namespace offpath::kvs
