#pragma once

#include <map>

#include "actor/frames.h"
#include "offpath/channel.h"

namespace offpath::actor {

/// Frames to and from one peer of a channel, in order and each once.
///
/// They travel in numbered batches, which may cut a frame anywhere. A batch is a request, or rides
/// on the reply that acknowledges one of the peer's.
class Stream {
 public:
  static constexpr std::size_t kLeadBytes = FrameQueue::kLeadBytes;
  static constexpr std::size_t kWindow = 16;

  /// Whatever it throws must be `Error`, and ends the link.
  class Sink {
   public:
    virtual void on_frame(const Frame& frame, Bytes body) = 0;
    virtual void on_bulk(Bytes bytes) = 0;

   protected:
    ~Sink() = default;
  };

  /// Of a channel for streams. `batch_bytes` is lowered where the transport needs it. Throws
  /// `Error`.
  static ChannelOptions terms_for(const std::string& transport, const EndpointOptions& endpoint,
                                  std::size_t batch_bytes, std::chrono::nanoseconds patience);

  /// `batch_bytes` is the channel's largest message, and `group` this end's. The end that has
  /// called speaks first, since it is the last to learn that they are connected.
  Stream(Channel& channel, PeerId peer, std::size_t batch_bytes, std::uint16_t group,
         bool has_called) noexcept;

  [[nodiscard]] PeerId peer() const noexcept { return peer_; }
  /// 0 until its first batch has come.
  [[nodiscard]] std::uint16_t peer_group() const noexcept { return peer_group_; }
  [[nodiscard]] bool is_settled() const noexcept { return in_flight_ == 0 && owed_.empty(); }

  /// Acknowledges what has been read, and sends as much of `queue` as there is room for. Its first
  /// batch goes even if it is empty. False if it did nothing.
  bool flush(FrameQueue& queue);
  /// Takes what there is room for off the front of `bytes`, and sends it without a copy of its own:
  /// the `kLeadBytes` before it are written to, and put back.
  bool send_bulk(std::span<std::byte>& bytes);

  /// A request or a reply. Without a sink, a batch is kept and not acknowledged, which holds the
  /// peer up. Both throw `Error` if the peer breaks the protocol.
  void take(const offpath::Message& message, Sink* sink);
  bool read_kept(Sink& sink);

 private:
  struct Header {
    std::uint64_t number;
    std::uint32_t version;
    std::uint16_t group;
    std::uint8_t is_bulk;
    /// Whether the reply may carry a batch.
    std::uint8_t wants_more;
  };
  static_assert(sizeof(Header) == kLeadBytes);

  /// A request that has been read.
  struct Owed {
    std::uint64_t tag;
    bool wants_more;
  };
  struct Kept {
    Header header;
    std::optional<Owed> owed;
    Blob body;
  };

  bool send(std::span<std::byte> body, bool is_bulk, const Owed* as_reply);
  void read(const Header& header, const std::optional<Owed>& owed, Bytes body, Sink& sink);

  Channel& channel_;
  PeerId peer_;
  std::size_t most_body_;
  std::uint16_t group_;
  bool has_called_;
  std::uint16_t peer_group_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t read_ = 0;
  std::size_t in_flight_ = 0;
  std::vector<Owed> owed_;
  std::map<std::uint64_t, Kept> kept_;
  /// The start of a frame whose end has not come.
  FrameQueue partial_;
};

}  // namespace offpath::actor
