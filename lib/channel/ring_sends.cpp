#include "channel/ring_sends.h"

#include "channel/ring_pair.h"
#include "system/random.h"
#include "transport/blob.h"
#include "transport/peer_table.h"

namespace offpath::channel {
namespace {

/// The DMA endpoint's blob follows it, and then the host's descriptor.
struct RingAddress {
  static constexpr Stamp kStamp{"ring.1"};
  static constexpr std::string_view kWhat = "the address of a pair of rings";
  std::uint64_t salt;
  std::uint32_t max_message_bytes;
  std::uint16_t dma_blob_bytes;
  std::uint16_t descriptor_bytes;
};
static_assert(sizeof(RingAddress) == 16);

class RingEndpoint final : public Endpoint {
 public:
  RingEndpoint(std::unique_ptr<Endpoint> dma, const EndpointOptions& options, std::size_t max_bytes)
      : dma_(std::move(dma)),
        can_{.ordered = true,
             .max_op_bytes = max_bytes,
             .max_gather = kMaxGather,
             .device = dma_->capabilities().device},
        queues_(options),
        peers_(options.max_peers),
        peer_by_wire_(options.max_peers) {}

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }

  Handshake offer() override {
    const PeerId peer = peers_.next_id();
    auto rings = std::make_unique<RingPair>(*dma_, peer, can_.max_op_bytes);
    return adopt(peer, std::move(rings), dma_->offer());
  }

  Handshake accept(std::span<const std::byte> offer) override {
    const PeerId peer = peers_.next_id();
    const RingAddress theirs = read_address(offer);
    auto rings = std::make_unique<RingPair>(*dma_, peer, can_.max_op_bytes);
    Handshake answer =
        adopt(peer, std::move(rings), dma_->accept(offer.first(theirs.dma_blob_bytes)));
    try {
      begin(peer, theirs, offer);
    } catch (const Error&) {
      peers_.at(peer)->announced = false;
      disconnect(peer);
      throw;
    }
    return answer;
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    const PeerId wire = peers_.require(peer, PeerState::offered).wire;
    const RingAddress theirs = read_address(answer);
    dma_->complete(wire, answer.first(theirs.dma_blob_bytes));
    begin(peer, theirs, answer);
  }

  void disconnect(PeerId peer) noexcept override { close(peer, Status::flushed); }

  /// Messages are copied through the rings, so any memory will do.
  Region register_region(std::span<std::byte> memory, Access /*access*/) override {
    return {memory, 0, {}};
  }
  void deregister_region(const Region& /*region*/) noexcept override {}
  RemoteRegion import_region(PeerId peer, std::span<const std::byte> /*descriptor*/) override {
    std::ignore = peers_.require(peer, PeerState::connected);
    fail("this endpoint can only send");
  }
  void forget_region(PeerId /*peer*/, const RemoteRegion& /*region*/) noexcept override {}

  std::size_t post(std::span<const Op> ops) noexcept override {
    std::size_t posted = 0;
    for (; posted < ops.size() && queues_.has_op_room(); ++posted) {
      const Op& op = ops[posted];
      RingPair* rings = peers_.find(op.peer);
      const Status status = rings == nullptr                         ? Status::flushed
                            : !is_valid(op, can_, can_.max_op_bytes) ? Status::invalid
                                                                     : Status::ok;
      if (status == Status::ok && !rings->write(op)) break;
      queues_.begin_op();
      queues_.finish_op(op.peer, op.tag, status);
    }
    for (const Op& op : ops.first(posted)) {
      if (RingPair* rings = peers_.find(op.peer)) rings->push();
    }
    return posted;
  }

  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    return queues_.add_receives(receives);
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    for (const Completion& copy : std::span(copies_).first(dma_->poll(copies_))) {
      const PeerId peer = peer_by_wire_[copy.peer];
      if (copy.status != Status::ok) close(peer, copy.status);
      RingPair& rings = *peers_.at(peer);
      if (copy.event != Event::disconnect) {
        rings.on_copied(copy.tag);
      } else if (rings.announced) {
        queues_.finish_connection(peer, rings.cause == Status::flushed ? copy.status : rings.cause);
      } else {
        peers_.mark_free(peer);
      }
    }
    peers_.for_each_connected([&](PeerId peer, RingPair& rings) {
      const Status status = rings.read(queues_);
      if (status == Status::ok) return rings.synchronize();
      close(peer, status);
    });
    return queues_.drain(out, peers_);
  }

 private:
  Handshake adopt(PeerId peer, std::unique_ptr<RingPair> rings, Handshake wire) {
    const RingAddress address{salt_, static_cast<std::uint32_t>(can_.max_op_bytes),
                              static_cast<std::uint16_t>(wire.blob.size()),
                              static_cast<std::uint16_t>(rings->descriptor().size())};
    wire.blob.insert(wire.blob.end(), rings->descriptor().begin(), rings->descriptor().end());
    rings->wire = wire.peer;
    peer_by_wire_[wire.peer] = peer;
    peers_.add(peer, std::move(rings));
    return {peer, pack(address, wire.blob)};
  }

  RingAddress read_address(std::span<const std::byte>& blob) const {
    const auto theirs = unpack_front<RingAddress>(blob);
    if (theirs.max_message_bytes != can_.max_op_bytes ||
        std::size_t{theirs.dma_blob_bytes} + theirs.descriptor_bytes != blob.size()) {
      fail("the peer's rings are not like these. Both ends need the same transport and release.");
    }
    return theirs;
  }

  void begin(PeerId peer, const RingAddress& theirs, std::span<const std::byte> rest) {
    peers_.at(peer)->attach(salt_ ^ theirs.salt, rest.subspan(theirs.dma_blob_bytes));
    peers_.mark_connected(peer);
  }

  /// Its last event waits for that of the DMA connection, whose copies use the rings.
  void close(PeerId peer, Status cause) noexcept {
    if (RingPair* rings = peers_.mark_closed(peer)) {
      rings->cause = cause;
      rings->say_goodbye();
      dma_->disconnect(rings->wire);
    }
  }

  std::unique_ptr<Endpoint> dma_;
  Capabilities can_;
  /// Keeps a payload from imitating a record.
  std::uint64_t salt_ = secret<std::uint64_t>();
  SoftwareQueues queues_;
  PeerTable<RingPair> peers_;
  std::vector<PeerId> peer_by_wire_;
  std::array<Completion, 32> copies_{};
};

}  // namespace
}  // namespace offpath::channel

std::unique_ptr<offpath::Endpoint> offpath::with_ring_sends(std::unique_ptr<Endpoint> dma,
                                                            const EndpointOptions& options,
                                                            std::size_t max_message_bytes) {
  return std::make_unique<channel::RingEndpoint>(std::move(dma), options, max_message_bytes);
}
