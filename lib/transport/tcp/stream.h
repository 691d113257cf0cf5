#pragma once

#include <unordered_map>
#include <vector>

#include "system/handles.h"
#include "transport/op_rules.h"
#include "transport/software_queues.h"
#include "transport/tcp/outbox.h"

namespace offpath::tcp {

/// The regions that peers may access, by key.
using Windows = std::unordered_map<std::uint32_t, Window>;

/// The protocol on one connected socket: this side's ops, and the serving of the peer's.
/// A call that returns a status other than `ok` asks for `close`.
class Stream {
 public:
  Stream(PeerId peer, FileDescriptor socket, std::size_t depth, std::size_t peer_depth,
         SoftwareQueues& queues, const Windows& windows);

  [[nodiscard]] int socket() const noexcept { return socket_.get(); }

  [[nodiscard]] bool has_room_for(const Op& op) const noexcept {
    return !pending_.full() && !outbox_.full() && (!op.fence || pending_fetches_ == 0);
  }
  /// Queues a valid op; `transmit` sends it.
  void start(const Op& op) noexcept;

  Status transmit() noexcept;
  /// Acts on the frames that have arrived, reading the socket too if `readable`.
  Status receive(bool readable) noexcept;

  /// Whether the peer is in the middle of reading or writing `memory`.
  bool is_accessing(std::span<const std::byte> memory) noexcept;

  /// Closes the socket and completes what is unfinished.
  void close(Status cause) noexcept;

 private:
  struct Pending {
    std::uint64_t tag;
    Segment destination;
    /// For a send, the value of `Outbox::sent` at which it has left.
    std::size_t sent_at;
    OpCode code;
    std::optional<Status> outcome;
  };

  /// The payload that is arriving.
  struct Arrival {
    Header header;
    std::span<std::byte> missing;
    std::uint64_t receive_tag;
  };

  Status read_socket() noexcept;
  Status parse() noexcept;
  Status begin_frame(const Header& header) noexcept;
  Status serve(const Header& request) noexcept;
  Status take_answer(const Header& answer) noexcept;
  Status end_payload() noexcept;
  Pending* oldest_unanswered() noexcept;
  void complete_in_order() noexcept;

  PeerId peer_;
  FileDescriptor socket_;
  SoftwareQueues& queues_;
  const Windows& windows_;

  Outbox outbox_;
  Fifo<Pending> pending_;
  std::size_t pending_fetches_ = 0;
  /// No op before this count of `pending_` still awaits an answer.
  std::size_t answered_ = 0;

  std::vector<std::byte> input_;
  std::span<std::byte> unparsed_;
  std::optional<Arrival> arrival_;
  bool payloads_are_large_ = false;
};

}  // namespace offpath::tcp
