/// `doca-dma`: the host exports memory, and the SoC's DMA engine reads and writes it. There is
/// nothing on the wire to connect, so neither end learns that the other has gone until a copy
/// fails.

#include "transport/backends.h"
#include "transport/blob.h"
#include "transport/doca/connection.h"
#include "transport/op_rules.h"
#include "transport/peer_table.h"

namespace offpath::doca {
namespace {

/// Each call of `doca_pe_progress` may finish only one task.
constexpr int kProgressPerPoll = 64;

struct Address {
  static constexpr Stamp kStamp{"doca.a1"};
  static constexpr std::string_view kWhat = "a doca-dma address";
  std::uint8_t exports, copies;
};

Owned<doca_pe, doca_pe_destroy> create_poller() {
  const auto lock = lock_set_up();
  doca_pe* poller = nullptr;
  check(doca_pe_create(&poller), "create a DOCA progress engine");
  return Owned<doca_pe, doca_pe_destroy>(poller);
}

class DmaEndpoint final : public Endpoint {
 public:
  explicit DmaEndpoint(const EndpointOptions& options)
      : device_(options.device),
        poller_(create_poller()),
        can_{.one_sided = device_.copies(),
             .max_op_bytes = kMaxOpBytes,
             .max_gather = kMaxGather,
             .device = device_.model(),
             .sends = false},
        max_peers_(options.max_peers),
        depth_(options.queue_depth),
        queues_(options),
        peers_(options.max_peers) {
    closing_.reserve(max_peers_);
  }

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }

  Handshake offer() override {
    const PeerId peer = peers_.next_id();
    peers_.add(peer, std::make_unique<Connection>(device_, poller_.get(), areas_, depth_));
    return {peer, pack(Address{static_cast<std::uint8_t>(device_.exports()),
                               static_cast<std::uint8_t>(device_.copies())})};
  }

  Handshake accept(std::span<const std::byte> offered) override {
    require_counterpart(offered);
    Handshake answer = offer();
    peers_.mark_connected(answer.peer);
    return answer;
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    std::ignore = peers_.require(peer, PeerState::offered);
    require_counterpart(answer);
    peers_.mark_connected(peer);
  }

  void disconnect(PeerId peer) noexcept override {
    if (Connection* connection = peers_.mark_closed(peer)) {
      connection->abandon();
      closing_.push_back(peer);
    }
  }

  Region register_region(std::span<std::byte> memory, Access access) override {
    Area area = device_.map(memory, access);
    Blob descriptor = access.read || access.write ? device_.export_area(area) : Blob{};
    return {memory, areas_.add(std::move(area)), std::move(descriptor)};
  }

  void deregister_region(const Region& region) noexcept override {
    const Area* area = areas_.find(region.key);
    if (area == nullptr) return;
    for (std::size_t peer = 0; peer < max_peers_; ++peer) {
      if (Connection* connection = peers_.at(peer)) connection->forget_local(*area);
    }
    areas_.remove(region.key);
  }

  RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) override {
    return peers_.require(peer, PeerState::connected).import_region(descriptor);
  }

  void forget_region(PeerId peer, const RemoteRegion& region) noexcept override {
    if (Connection* connection = peers_.find(peer)) connection->forget_region(region.key);
  }

  std::size_t post(std::span<const Op> ops) noexcept override {
    std::size_t posted = 0;
    Connection* batch = nullptr;
    for (const Op& op : ops) {
      Connection* connection = peers_.find(op.peer);
      if (!queues_.has_op_room() || (connection != nullptr && !connection->has_room())) break;
      queues_.begin_op();
      ++posted;
      if (connection == nullptr) {
        queues_.finish_op(op.peer, op.tag, Status::flushed);
        continue;
      }
      if (batch != nullptr && batch != connection) batch->start_copies();
      batch = connection;
      connection->enqueue(op, is_valid(op, can_, kMaxOpBytes));
    }
    if (batch != nullptr) batch->start_copies();
    return posted;
  }

  std::size_t post_receives(std::span<const Receive> /*receives*/) noexcept override { return 0; }

  std::size_t poll(std::span<Completion> out) noexcept override {
    for (int i = 0; i < kProgressPerPoll && doca_pe_progress(poller_.get()) != 0; ++i) {
    }
    peers_.for_each_connected([&](PeerId peer, Connection& connection) {
      connection.start_copies();
      connection.complete_ops(peer, queues_);
      if (connection.failure() != Status::ok) disconnect(peer);
    });
    std::erase_if(closing_, [&](PeerId peer) {
      Connection& connection = *peers_.at(peer);
      connection.complete_ops(peer, queues_);
      if (connection.is_drained()) queues_.finish_connection(peer, connection.failure());
      return connection.is_drained();
    });
    return queues_.drain(out, peers_);
  }

 private:
  void require_counterpart(std::span<const std::byte> blob) const {
    const auto theirs = unpack<Address>(blob);
    if (!(device_.copies() && theirs.exports != 0) && !(device_.exports() && theirs.copies != 0)) {
      fail("doca-dma joins the SoC of a BlueField in DPU mode to its host, and these are not");
    }
  }

  // Declared so that connections are destroyed first and the device last.
  Device device_;
  Areas areas_;
  Owned<doca_pe, doca_pe_destroy> poller_;
  Capabilities can_;
  std::size_t max_peers_;
  std::size_t depth_;
  SoftwareQueues queues_;
  PeerTable<Connection> peers_;
  /// Closed, with copies that may still be in flight.
  std::vector<PeerId> closing_;
};

}  // namespace
}  // namespace offpath::doca

std::unique_ptr<offpath::Endpoint> offpath::open_doca_dma(const EndpointOptions& options) {
  return std::make_unique<doca::DmaEndpoint>(options);
}
