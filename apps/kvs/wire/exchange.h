#pragma once

#include <deque>
#include <utility>

#include "transport/model_clock.h"
#include "wire/outbox.h"
#include "wire/wiring.h"

namespace offpath::kvs {

/// What `Exchange::poll` found.
struct Arrival {
  enum class What : std::uint8_t { message, read, failed_read, end };

  What what = What::message;
  PeerId peer = 0;
  /// Of a read, only `ticket`: the one that it was started with.
  Header header{};
  Bytes body{};
};

/// Names a connection even after its id has been given out again.
struct Caller {
  PeerId peer = 0;
  std::uint16_t generation = 0;
};

/// One thread's messages and reads, over one endpoint. Those to a peer leave together, at `flush`.
class Exchange {
 public:
  static constexpr std::size_t kCompletionsPerPoll = 256;
  /// A peer for which more than this waits is not reading, and is disconnected.
  static constexpr std::size_t kMaxBacklogBytes = 16U << 20U;

  /// With no `receives` it only reads. Throws `Error`.
  Exchange(const Link& link, std::size_t peers, std::size_t receives, const Wiring& wiring);

  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] PollerClock clock() const noexcept { return clock_; }

  /// Datagram transports only send.
  [[nodiscard]] bool can_read() const noexcept { return endpoint_->capabilities().one_sided; }

  /// Registered memory that lasts as long as the exchange. Throws `Error`.
  Region allocate(std::size_t bytes, Access access = {});

  /// Starts to use a connection, until its `end` arrives. Throws `Error`, having closed it.
  void open(PeerId peer);
  [[nodiscard]] bool is_open(PeerId peer) const noexcept { return peers_[peer].outbox.has_value(); }
  [[nodiscard]] std::size_t connections() const noexcept { return connections_; }
  [[nodiscard]] Caller caller(PeerId peer) const noexcept {
    return {peer, peers_[peer].generation};
  }
  [[nodiscard]] bool is_open(Caller caller) const noexcept {
    return is_open(caller.peer) && peers_[caller.peer].generation == caller.generation;
  }

  /// The body is the two parts. Nothing happens if the connection has ended.
  void send(PeerId peer, Header header, Bytes first = {}, Bytes second = {}) {
    if (Outbox* outbox = outbox_to_fill(peer)) outbox->send(header, first, second);
  }
  void refuse(const Arrival& message, std::string_view reason) {
    send(message.peer, {.kind = Kind::refusal, .ticket = message.header.ticket}, bytes_of(reason));
  }

  /// False if the connection has ended. Otherwise a `read` or a `failed_read` will arrive.
  bool read(PeerId peer, Segment local, std::uint64_t address, std::uint32_t key,
            std::uint32_t ticket) {
    Outbox* outbox = outbox_to_fill(peer);
    if (outbox == nullptr) return false;
    Op& op = outbox->add_op();
    op.code = OpCode::read;
    op.tag = ticket;
    op.local = local;
    op.remote_address = address;
    op.remote_key = key;
    return true;
  }

  [[nodiscard]] std::size_t backlog_bytes(PeerId peer) const noexcept {
    return is_open(peer) ? peers_[peer].outbox->backlog_bytes() : 0;
  }
  [[nodiscard]] bool has_sent_all(PeerId peer) const noexcept {
    return !is_open(peer) || peers_[peer].outbox->has_sent_all();
  }

  /// Brings the `end` of a connection whose peer has gone, where only traffic would show that. On
  /// `rdma` it takes none of the peer's receives, so a peer that does not poll is not disturbed.
  void probe(PeerId peer);

  void flush();
  /// Valid until the next call, bodies too.
  std::span<const Arrival> poll();
  /// Ends their validity early, so that their buffers can take the answers to the next `flush`.
  void release_arrivals();
  /// Whether the last `poll` found anything, even if only that a send had left.
  [[nodiscard]] bool was_busy() const noexcept { return was_busy_; }

 private:
  struct Peer {
    std::optional<Outbox> outbox;
    /// Kept for the next connection with this id.
    Segment staging{};
    /// The frames so far of a message that has several.
    Blob assembly;
    std::uint16_t generation = 0;
    bool is_unflushed = false;
    bool has_offended = false;
  };

  Outbox* outbox_to_fill(PeerId id) {
    Peer& peer = peers_[id];
    if (!peer.outbox) return nullptr;
    if (!std::exchange(peer.is_unflushed, true)) unflushed_.push_back(id);
    return &*peer.outbox;
  }
  void take_op(const Completion& completion);
  void take_frame(const Completion& completion);
  void take_end(PeerId id);
  void expel(PeerId id) noexcept;

  // A device must let go of memory before it is freed.
  std::deque<Memory> memory_;
  std::unique_ptr<Endpoint> endpoint_;
  PollerClock clock_;
  std::size_t frame_bytes_ = kFrameBytes;
  std::vector<Peer> peers_;
  std::vector<PeerId> unflushed_;
  Region inbox_;
  std::vector<Receive> used_receives_;
  std::vector<Blob> assembled_;
  std::vector<Completion> completions_;
  std::vector<Arrival> arrivals_;
  std::size_t connections_ = 0;
  bool probes_by_writing_;
  bool was_busy_ = false;
};

}  // namespace offpath::kvs
