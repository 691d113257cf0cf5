/// Requests and replies over any transport. Each request is delivered at most once, and gets its
/// reply or fails. On a lossy transport the channel sends again; on one that can only copy memory,
/// messages go through rings in the host's memory.
#pragma once

#include <chrono>

#include "offpath/transport.h"

namespace offpath {

/// A channel's buffers take about 4 x `window` x `max_message_bytes` x `endpoint.max_peers`, all
/// resident from the start, and at most 4 GiB.
struct ChannelOptions {
  /// Up to 1 MiB, and on a datagram transport up to its MTU. Both ends must agree.
  std::size_t max_message_bytes = 1024;
  /// Unanswered requests per peer, up to 1,024. Both ends must agree.
  std::size_t window = 16;
  /// A peer that is silent for this long is lost; 0 means never. Polling keeps a connection alive.
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
  /// On a lossy transport, the first wait for a reply. It doubles each time, up to 64-fold.
  std::chrono::nanoseconds resend_after = std::chrono::milliseconds(10);
  /// Its two depths are set by the channel.
  EndpointOptions endpoint{};
};

struct Message {
  enum class Kind : std::uint8_t {
    /// Answer it once with `Channel::reply`, now or later.
    request,
    reply,
    /// The connection ended before a request's reply. It may or may not have been delivered.
    failed,
    /// The last message of a connection. From then on its id can be given out again.
    disconnect,
  };

  Kind kind = Kind::request;
  /// Why the connection ended. A peer that just exits, or disconnects, may show as `peer_lost`.
  Status status = Status::ok;
  PeerId peer = 0;
  /// Of a reply or a failure, the request's tag. Of a request, what `reply` knows it by.
  std::uint64_t tag = 0;
  /// Valid until the next `poll`.
  std::span<const std::byte> bytes{};
};

enum class Sent : std::uint8_t {
  yes,
  /// The window is full: poll, and try again.
  busy,
  too_long,
  /// The connection has ended, or the request was answered before.
  no,
};

/// One thread's conversations with its peers; either end may ask. Only one thread at a time may
/// call it. After connecting, no call locks, allocates, blocks or throws.
class Channel : public Connector {
 public:
  /// Both copy `bytes`, and send them at the next `flush` or `poll`.
  [[nodiscard]] virtual Sent request(PeerId peer, std::span<const std::byte> bytes,
                                     std::uint64_t tag = 0) noexcept = 0;
  virtual Sent reply(const Message& request, std::span<const std::byte> bytes) noexcept = 0;

  /// Posts what was queued, as one batch per peer.
  virtual void flush() noexcept = 0;

  /// Flushes, makes progress, fills `out` with what has arrived and returns how many. Messages may
  /// arrive in any order.
  virtual std::size_t poll(std::span<Message> out) noexcept = 0;
};

/// Throws `Error` as `open_endpoint` does, or if the transport cannot carry such messages.
std::unique_ptr<Channel> open_channel(std::string_view transport,
                                      const ChannelOptions& options = {});

}  // namespace offpath
