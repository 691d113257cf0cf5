/// `tcp`: a socket per peer. One-sided ops are served by the target's `poll`.

#include <sys/epoll.h>

#include <cerrno>
#include <utility>

#include "system/random.h"
#include "transport/backends.h"
#include "transport/peer_table.h"
#include "transport/tcp/sockets.h"
#include "transport/tcp/stream.h"

namespace offpath::tcp {
namespace {

struct Connection {
  std::optional<Listener> listener;
  std::optional<Stream> stream;
  bool readable = false;
};

class TcpEndpoint final : public Endpoint {
 public:
  explicit TcpEndpoint(const EndpointOptions& options)
      : address_(options.address),
        depth_(static_cast<std::uint32_t>(options.queue_depth)),
        peers_(options.max_peers),
        queues_(options) {
    // With one peer, asking its socket directly saves a system call per message.
    if (options.max_peers == 1) return;
    events_.resize(options.max_peers);
    epoll_ = FileDescriptor(epoll_create1(EPOLL_CLOEXEC));
    if (!epoll_) fail("cannot create an epoll set: {}", error_text(errno));
  }

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }

  Handshake offer() override {
    const PeerId peer = peers_.next_id();
    auto connection = std::make_unique<Connection>();
    Address address = connection->listener.emplace(address_).address();
    address.queue_depth = depth_;
    peers_.add(peer, std::move(connection));
    return {peer, pack(address)};
  }

  Handshake accept(std::span<const std::byte> offer) override {
    const PeerId peer = peers_.next_id();
    const auto address = unpack<Address>(offer);
    auto connection = std::make_unique<Connection>();
    attach(peer, *connection, dial(address, address_), address.queue_depth);
    peers_.add(peer, std::move(connection));
    peers_.mark_connected(peer);
    return {peer, pack(Answer{depth_})};
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    Connection& connection = peers_.require(peer, PeerState::offered);
    const std::uint32_t peer_depth = unpack<Answer>(answer).queue_depth;
    attach(peer, connection, connection.listener->admit(), peer_depth);
    connection.listener.reset();
    peers_.mark_connected(peer);
  }

  void disconnect(PeerId peer) noexcept override { close_unless_ok(peer, Status::flushed); }

  Region register_region(std::span<std::byte> memory, Access access) override {
    if (!reaches_peers(access)) return {memory, 0, {}};
    const Window window{memory, access};
    std::uint32_t key = 0;
    while (key == 0 || !windows_.try_emplace(key, window).second) key = secret<std::uint32_t>();
    return {memory, key, pack(KeyedRegion{window.base(), memory.size(), key, 0})};
  }

  void deregister_region(const Region& region) noexcept override {
    if (windows_.erase(region.key) == 0) return;
    peers_.for_each_connected([&](PeerId peer, Connection& connection) {
      if (connection.stream->is_accessing(region.bytes)) {
        close_unless_ok(peer, Status::access_denied);
      }
    });
  }

  RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) override {
    std::ignore = peers_.require(peer, PeerState::connected);
    return unpack<KeyedRegion>(descriptor).remote();
  }

  void forget_region(PeerId /*peer*/, const RemoteRegion& /*region*/) noexcept override {}

  std::size_t post(std::span<const Op> ops) noexcept override {
    std::size_t posted = 0;
    while (posted < ops.size() && start(ops[posted])) ++posted;
    for (std::size_t i = 0; i < posted; ++i) {
      if (i > 0 && ops[i].peer == ops[i - 1].peer) continue;
      // A broken socket is left to `poll`, which first reads what the peer last said.
      if (Connection* connection = peers_.find(ops[i].peer)) connection->stream->transmit();
    }
    return posted;
  }

  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    return queues_.add_receives(receives);
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    if (epoll_) mark_readable();
    peers_.for_each_connected([&](PeerId peer, Connection& connection) {
      const bool readable = !epoll_ || std::exchange(connection.readable, false);
      Status status = connection.stream->receive(readable);
      if (status == Status::ok) status = connection.stream->transmit();
      close_unless_ok(peer, status);
    });
    return queues_.drain(out, peers_);
  }

 private:
  void attach(PeerId peer, Connection& connection, FileDescriptor socket, std::size_t peer_depth) {
    if (peer_depth == 0 || peer_depth > kMaxQueueDepth) fail("the peer's blob is damaged");
    epoll_event event{EPOLLIN, {.u32 = peer}};
    if (epoll_ && epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) {
      fail("cannot watch a socket: {}", error_text(errno));
    }
    connection.stream.emplace(peer, std::move(socket), depth_, peer_depth, queues_, windows_);
  }

  bool start(const Op& op) noexcept {
    Connection* connection = peers_.find(op.peer);
    if (!queues_.has_op_room() ||
        (connection != nullptr && !connection->stream->has_room_for(op))) {
      return false;
    }
    queues_.begin_op();
    if (connection == nullptr) {
      queues_.finish_op(op.peer, op.tag, Status::flushed);
    } else if (!is_valid(op, can_, kMaxOpBytes)) {
      queues_.finish_op(op.peer, op.tag, Status::invalid);
    } else {
      connection->stream->start(op);
    }
    return true;
  }

  void mark_readable() noexcept {
    const int ready = epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), 0);
    for (int i = 0; i < ready; ++i) {
      peers_.at(static_cast<PeerId>(events_[i].data.u32))->readable = true;
    }
  }

  void close_unless_ok(PeerId peer, Status cause) noexcept {
    Connection* connection = cause == Status::ok ? nullptr : peers_.mark_closed(peer);
    if (connection == nullptr) return;
    connection->listener.reset();
    if (connection->stream) connection->stream->close(cause);
    queues_.finish_connection(peer, cause);
  }

  const Capabilities can_{.one_sided = true,
                          .atomics = true,
                          .ordered = true,
                          .target_must_poll = true,
                          .max_op_bytes = kMaxOpBytes,
                          .max_gather = kMaxGather};
  std::string address_;
  std::uint32_t depth_;
  PeerTable<Connection> peers_;
  SoftwareQueues queues_;
  Windows windows_;
  FileDescriptor epoll_;
  std::vector<epoll_event> events_;
};

}  // namespace
}  // namespace offpath::tcp

std::unique_ptr<offpath::Endpoint> offpath::open_tcp(const EndpointOptions& options) {
  return std::make_unique<tcp::TcpEndpoint>(options);
}
