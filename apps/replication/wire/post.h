#pragma once

#include <deque>

#include "load/napper.h"
#include "offpath/rendezvous.h"
#include "system/failure.h"
#include "transport/link.h"
#include "transport/model_clock.h"
#include "wire/messages.h"
#include "wire/wiring.h"

namespace offpath::replication {

struct Arrival {
  /// An op from `start` has `finished`, or has `failed`. A peer that was not closed has its `end`.
  enum class What : std::uint8_t { message, chunk, finished, failed, end };

  What what = What::message;
  PeerId peer = 0;
  Kind kind{};
  ChunkLabel label{};
  /// The op's, or the number of the buffer.
  std::uint64_t tag = 0;
  Bytes body{};

  [[nodiscard]] bool is_of_op() const noexcept {
    return what == What::finished || what == What::failed;
  }

  /// Takes it off the front of the body. Throws `Error`.
  template <class Layout>
  Layout take() {
    const std::optional<Layout> layout = offpath::take<Layout>(body);
    if (!layout) fail("a message is too short");
    return *layout;
  }
};

/// One thread's endpoint, with its buffers and what waits for room in it.
class Post {
 public:
  struct Sizes {
    std::size_t peers = 0;
    /// With none it only reads, or is read.
    std::size_t receives = 0;
    std::size_t receive_bytes = kMessageBytes;
  };

  /// Throws `Error`.
  Post(const Link& link, const Sizes& sizes, const Wiring& wiring);

  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] std::size_t most_peers() const noexcept { return peers_.size(); }
  [[nodiscard]] PollerClock clock() const noexcept { return clock_; }

  /// Once it is connected.
  void open(PeerId peer);
  /// Nothing more arrives from it, but its ops still finish or fail.
  void close(PeerId peer);

  /// The message is copied. A peer that leaves many unread is lost.
  void send(PeerId id, Kind kind, Bytes first = {}, Bytes second = {});
  [[nodiscard]] bool has_sent_all(PeerId peer) const noexcept;
  /// Its tag must be below 2^63.
  void start(const Op& op);
  void send_chunk(PeerId peer, Segment bytes, ChunkLabel label, std::uint64_t tag);

  /// What has come. Bodies are valid until the next call, and a chunk's until it is given back.
  std::span<Arrival> poll();
  /// Whether that peer has been closed since it arrived.
  [[nodiscard]] bool is_void(const Arrival& arrival) const noexcept;
  [[nodiscard]] Segment segment_of(const Arrival& chunk) const noexcept;
  void give_back(std::uint64_t buffer);

 private:
  struct Peer {
    enum class State : std::uint8_t { closed, open, ended } state = State::closed;
    std::deque<Op> waiting;
    std::uint64_t messages_sent = 0;
    std::uint64_t messages_gone = 0;
  };

  void flush(Peer& peer);
  void hang_up(PeerId id, Peer::State state);
  void take_op(const Completion& completion);
  void take_receive(const Completion& completion);
  void take_end(PeerId id);

  std::size_t receive_bytes_;
  std::optional<Memory> memory_;
  std::unique_ptr<Endpoint> endpoint_;
  PollerClock clock_;
  /// The receive buffers, then the messages of each peer.
  Region region_;
  std::size_t messages_at_;
  std::vector<Peer> peers_;
  std::vector<Arrival> arrivals_;
  /// For the next `poll`.
  std::vector<Arrival> pending_;
};

inline std::string name_of(const Server& server) {
  const bool needs_brackets = server.address.find(':') != std::string::npos;
  return text("{}:{}", needs_brackets ? '[' + server.address + ']' : server.address, server.port);
}

inline RendezvousOptions way_to(const Server& server, const std::string& secret, Nanos timeout) {
  return {server.address, server.port, secret, std::chrono::nanoseconds(timeout)};
}

}  // namespace offpath::replication
