#pragma once

#include "offpath/rendezvous.h"
#include "system/failure.h"
#include "system/lease.h"
#include "wire/exchange.h"

namespace offpath::kvs {

/// Clients, the SoC, and room for connections that are closing.
inline constexpr std::size_t kServerPeers = kMaxClients + 6;
inline constexpr std::size_t kServerReceives = 512;

/// Lets clients in to a server's exchange, and finds those that have gone.
class Door {
 public:
  /// Listens. Throws `Error`.
  Door(Exchange& exchange, const RendezvousOptions& options)
      : exchange_(exchange), rendezvous_(exchange.endpoint(), options) {}

  [[nodiscard]] std::uint16_t port() const noexcept { return rendezvous_.port(); }

  /// Says whether somebody came in.
  bool tend(Nanos time) {
    if (!looks_.beats(time)) return false;
    if (probes_.beats(time)) probe();
    const std::optional<PeerId> peer = rendezvous_.admit();
    try {
      if (peer) exchange_.open(*peer);
    } catch (const Error&) {
      // There is no memory for this one, which finds its connection closed.
    }
    return peer.has_value();
  }

 private:
  void probe() {
    // A client that does not poll cannot answer a datagram, and would lose its place.
    if (!exchange_.can_read() && exchange_.connections() <= kServerPeers / 2) return;
    for (std::size_t peer = 0; peer < kServerPeers; ++peer) exchange_.probe(peer);
  }

  Exchange& exchange_;
  Rendezvous rendezvous_;
  Heartbeat looks_{kMillisecond};
  Heartbeat probes_{kSecond};
};

/// Shards listen on consecutive ports, or on any. Throws `Error`.
inline RendezvousOptions for_shard(RendezvousOptions options, std::size_t shard) {
  if (options.port == 0) return options;
  require_range("the port of the last thread", options.port + shard, 1, UINT16_MAX);
  options.port += shard;
  return options;
}

/// Whether the hello is of this release. If not, it is refused.
inline bool accepts_hello(Exchange& exchange, const Arrival& hello) {
  if (hello.header.ticket == kWireVersion) return true;
  exchange.refuse(hello, "the server is of another release");
  return false;
}

/// Answers a Get, unless large values pile up for that client.
inline void answer_get(Exchange& exchange, PeerId peer, Header request,
                       std::optional<std::string_view> value, Alternative served_by) {
  constexpr std::size_t kBusyBacklogBytes = 2U << 20U;
  if (value && value->size() > kFrameBytes && exchange.backlog_bytes(peer) > kBusyBacklogBytes) {
    return exchange.send(peer, {.kind = Kind::busy, .ticket = request.ticket});
  }
  const auto outcome = static_cast<std::uint8_t>(value ? Outcome::ok : Outcome::not_found);
  exchange.send(peer, {Kind::reply, outcome, served_by, 0, request.ticket},
                bytes_of(value.value_or("")));
}

}  // namespace offpath::kvs
