#pragma once

#include <optional>

#include "offpath/channel.h"
#include "system/clock.h"
#include "system/fifo.h"

namespace offpath::channel {

/// What both ends must agree on.
struct Terms {
  std::size_t window = 0;
  std::size_t max_message_bytes = 0;
};

/// A message for the application, and the receive buffer that it occupies, if any.
struct Arrival {
  Message message;
  std::optional<std::uint64_t> buffer;
};

/// A channel's exchanges with one peer.
///
/// Each request takes one of `window` slots and that slot's next number, and the reply repeats
/// both. A slot's reply is kept until its next request, so a request that comes again is answered
/// again without being delivered. A send's immediate says which slot and number it belongs to.
class Conversation {
 public:
  /// `buffers` has room for two messages per slot. `wire` is the endpoint's id for the peer.
  Conversation(const Terms& terms, PeerId peer, PeerId wire, std::uint32_t generation,
               Segment buffers);

  static std::size_t buffer_bytes(const Terms& terms) noexcept;

  [[nodiscard]] PeerId wire() const noexcept { return wire_; }

  Sent request(std::span<const std::byte> bytes, std::uint64_t tag) noexcept;
  Sent reply(std::uint64_t request_tag, std::span<const std::byte> bytes) noexcept;

  [[nodiscard]] bool has_unposted() const noexcept { return !outbox_.empty(); }
  void post(Endpoint& endpoint) noexcept;

  void on_sent(std::uint64_t op_tag, Fifo<Arrival>& arrivals) noexcept;
  /// False if the buffer is not needed.
  bool on_received(const Completion& received, std::span<const std::byte> bytes,
                   Fifo<Arrival>& arrivals) noexcept;
  /// After the endpoint's last event for it.
  void on_ended(Status cause, Fifo<Arrival>& arrivals) noexcept;

  /// Tells it that time has passed, for `listened` of which this end would have heard the peer.
  /// `resend_after` is 0 on a lossless transport.
  void tick(Nanos elapsed, Nanos listened, Nanos resend_after) noexcept;
  [[nodiscard]] Nanos silence() const noexcept { return silence_; }

  /// How long the peer waits for a word before it gives up; 0 for ever.
  Nanos peer_timeout = 0;
  /// Set if the channel itself ended the connection.
  std::optional<Status> verdict;

 private:
  enum class Kind : std::uint32_t { ping = 1, request, reply };

  struct Slot {
    Op op;
    std::uint32_t number = 0;
    /// Its request has not had its reply.
    bool open = false;
    /// Its buffer is queued, or belongs to the transport.
    bool sending = false;
    /// Our requests only.
    std::uint64_t tag = 0;
    Nanos waited = 0;
    unsigned resends = 0;
    /// Their requests only: one that came before the last reply had let go of the buffer.
    std::optional<Arrival> early{};
  };

  void fill(Slot& slot, Kind kind, std::size_t index, std::span<const std::byte> bytes) noexcept;
  void send(Slot& slot) noexcept;
  bool take_request(std::size_t index, std::uint32_t number, Arrival arrival,
                    Fifo<Arrival>& arrivals) noexcept;

  Terms terms_;
  PeerId peer_;
  PeerId wire_;
  std::uint64_t generation_;
  /// Our requests, then theirs, then the ping. An op's tag is its index here.
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::vector<Op> outbox_;
  Nanos silence_ = 0;
  Nanos own_silence_ = 0;
};

}  // namespace offpath::channel
