#pragma once

#include "channel/joining.h"
#include "system/failure.h"
#include "wire/table_reader.h"

namespace offpath::kvs {

/// Connects to a server and says hello, without waiting. The welcome arrives as a message.
class Greeting {
 public:
  /// Throws `Error`.
  Greeting(Exchange& exchange, const RendezvousOptions& server)
      : exchange_(exchange), joining_(exchange.endpoint(), server) {}

  /// The peer, once; then it is done. Throws `Error`.
  std::optional<PeerId> advance() {
    const std::optional<PeerId> peer = joining_.advance();
    if (!peer) return peer;
    exchange_.open(*peer);
    exchange_.send(*peer, {.kind = Kind::hello, .ticket = kWireVersion});
    return peer;
  }

 private:
  Exchange& exchange_;
  Joining joining_;
};

/// The way to a peer's region, which must have `bytes`. Throws `Error`.
inline Source import_source(Exchange& exchange, PeerId peer, Bytes descriptor, std::size_t bytes,
                            std::uint32_t local_key) {
  const RemoteRegion region = exchange.endpoint().import_region(peer, descriptor);
  if (region.size < bytes) fail("the server's memory is smaller than it says");
  return {&exchange, peer, region.address, region.key, local_key};
}

/// Takes it off the front of `body`. Throws `Error`.
inline HostWelcome take_host_welcome(Bytes& body) {
  const std::optional<HostWelcome> welcome = take<HostWelcome>(body);
  if (!welcome || !welcome->geometry.is_possible() || welcome->shard >= welcome->shards ||
      welcome->shards > kMaxShards || welcome->lease_term <= 0 ||
      welcome->lease_term > kLongestTerm) {
    fail("the server is not the host of a store");
  }
  return *welcome;
}

/// A table that lies in one piece.
inline View view_of(const Geometry& geometry, const Source& start) noexcept {
  return {geometry, start, start.from(geometry.index_bytes())};
}

}  // namespace offpath::kvs
