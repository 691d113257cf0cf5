/// `emu-rdma` and `emu-dma`: `shm` moves the bytes, and the card says when each op completes.

#include <sched.h>

#include "transport/backends.h"
#include "transport/emu/seat.h"
#include "transport/model_clock.h"
#include "transport/op_rules.h"
#include "transport/peer_table.h"
#include "transport/software_queues.h"

namespace offpath::emu {
namespace {

constexpr unsigned kPollsPerLivenessCheck = 64;

struct Address {
  static constexpr Stamp kStamp{"emu.a.1"};
  static constexpr std::string_view kWhat = "an emulated card's address";
  std::uint64_t card;
  ConnectionName name;
  Place place;
  Engine engine;
  std::array<std::uint8_t, 6> reserved;
};
static_assert(sizeof(Address) == 24);

/// A one-sided op takes effect when it completes. A send's bytes go ahead at once, behind the ops
/// before it, and wait at the target until it is due.
struct Connection {
  Connection(const EndpointOptions& options, ConnectionName own)
      : near(own),
        ops(options.queue_depth),
        finished(options.queue_depth),
        messages(options.receive_depth) {}

  /// Whether `shm` has bytes to move for it.
  [[nodiscard]] bool is_moving() const noexcept { return finished.pushed() < to_start; }

  ConnectionName near;
  ConnectionName far{};
  PeerId carrier = 0;
  Fifo<Op> ops;
  Fifo<Completion> finished;
  Fifo<Completion> messages;
  /// Counted since it was connected.
  std::size_t to_start = 0;
  std::size_t ops_due = 0;
  std::size_t messages_due = 0;
};

class EmuEndpoint final : public Endpoint, public ModelClock {
 public:
  EmuEndpoint(const EndpointOptions& options, Engine engine)
      : options_(options),
        engine_(engine),
        seat_(options.device, engine),
        shm_(open_shm(options)),
        can_(shm_->capabilities()),
        peers_(options.max_peers),
        by_carrier_(options.max_peers),
        queues_(options) {
    can_.device = "model";
    if (engine == Engine::rdma) return;
    can_.one_sided = seat_.place() == Place::soc;
    can_.sends = can_.atomics = false;
  }

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }

  Handshake offer() override {
    const PeerId peer = peers_.next_id();
    return add(peer, shm_->offer());
  }

  Handshake accept(std::span<const std::byte> offer) override {
    const PeerId peer = peers_.next_id();
    const ConnectionName far = far_end(offer);
    Handshake answer = add(peer, shm_->accept(offer));
    peers_.at(peer)->far = far;
    peers_.mark_connected(peer);
    return answer;
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    Connection& connection = peers_.require(peer, PeerState::offered);
    connection.far = far_end(answer);
    shm_->complete(connection.carrier, answer);
    peers_.mark_connected(peer);
  }

  void disconnect(PeerId peer) noexcept override {
    if (peers_.find(peer) == nullptr && peers_.find(peer, PeerState::offered) == nullptr) return;
    shm_->disconnect(peers_.at(peer)->carrier);
    collect();
  }

  Region register_region(std::span<std::byte> memory, Access access) override {
    return shm_->register_region(memory, access);
  }
  void deregister_region(const Region& region) noexcept override {
    shm_->deregister_region(region);
  }
  RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) override {
    return shm_->import_region(peers_.require(peer, PeerState::connected).carrier, descriptor);
  }
  void forget_region(PeerId peer, const RemoteRegion& region) noexcept override {
    if (const Connection* found = peers_.find(peer)) shm_->forget_region(found->carrier, region);
  }

  std::size_t post(std::span<const Op> ops) noexcept override {
    const auto batch = static_cast<std::uint16_t>(std::min(ops.size(), options_.queue_depth));
    std::size_t posted = 0;
    for (; posted < ops.size() && has_room_for(ops[posted]); ++posted) {
      // The NIC learns of a batch when all of it has been written.
      if (posted == 0) seat_.charge(seat_.cpu().per_doorbell + seat_.cpu().per_op * batch);
      start(ops[posted], batch);
    }
    if (posted > 0) seat_.charge(-seat_.cpu().per_op * (batch - static_cast<double>(posted)));
    return posted;
  }

  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    const std::size_t count = queues_.add_receives(receives);
    for (; queues_.has_receive(); ++free_receives_) {
      const Receive receive = queues_.take_receive();
      shm_->post_receives({&receive, 1});
    }
    return count;
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    if (queues_.has_completions()) return queues_.drain(out, peers_);
    seat_.report();
    awaiting_bytes_ = false;
    const Notice* notice = seat_.await_notice();
    const double time = seat_.now();
    for (std::size_t taken = 0; notice != nullptr && taken < out.size() && heed(*notice); ++taken) {
      seat_.take();
      notice = seat_.notice_by(time);
    }
    peers_.for_each_connected([this](PeerId, Connection& connection) { hand_on(connection); });
    collect();
    peers_.for_each_connected([this](PeerId peer, Connection& each) { deliver(peer, each); });
    if (!queues_.has_completions()) idle();
    return queues_.drain(out, peers_);
  }

  Nanos now() noexcept override { return static_cast<Nanos>(seat_.now()); }
  void charge(Nanos work) noexcept override { seat_.charge(static_cast<double>(work)); }
  void set_alarm(Nanos time) noexcept override { seat_.set_alarm(static_cast<double>(time)); }
  void rest() noexcept override { seat_.rest(); }
  void share_core() noexcept override { seat_.share_core(); }
  void catch_up(Nanos time) noexcept override { seat_.catch_up(static_cast<double>(time)); }

  void pause() noexcept override {
    const auto is_moving = [this](PeerId peer) { return peers_.at(peer)->is_moving(); };
    if (awaiting_bytes_ || std::ranges::any_of(peers_.connected(), is_moving)) {
      sched_yield();
    } else {
      seat_.pause();
    }
  }

 private:
  Handshake add(PeerId peer, const Handshake& carried) {
    const ConnectionName name{seat_.number(), peer, ++serial_};
    peers_.add(peer, std::make_unique<Connection>(options_, name));
    peers_.at(peer)->carrier = carried.peer;
    by_carrier_[carried.peer] = peer;
    return {peer, pack(Address{seat_.card(), name, seat_.place(), engine_, {}}, carried.blob)};
  }

  /// Takes the card's part off the front of a blob.
  ConnectionName far_end(std::span<const std::byte>& blob) const {
    const auto theirs = unpack_front<Address>(blob);
    if (theirs.card != seat_.card() || theirs.engine != engine_) {
      fail("the peer is on another emulated card, or uses another transport");
    }
    const auto ends = std::minmax({theirs.place, seat_.place()});
    if (ends.first == ends.second) fail("both ends are at the same place on the emulated card");
    if (engine_ == Engine::dma && ends != std::pair(Place::host, Place::soc)) {
      fail("emu-dma joins only the SoC and its host");
    }
    return theirs.name;
  }

  bool has_room_for(const Op& op) noexcept {
    const Connection* its = peers_.find(op.peer);
    return queues_.has_op_room() && seat_.has_room() &&
           (its == nullptr || its->ops.pushed() - its->finished.popped() < options_.queue_depth);
  }

  void start(Op op, std::uint16_t batch) noexcept {
    queues_.begin_op();
    Connection* connection = peers_.find(op.peer);
    if (connection == nullptr) return queues_.finish_op(op.peer, op.tag, Status::flushed);
    if (!is_valid(op, can_, kMaxOpBytes)) {
      return queues_.finish_op(op.peer, op.tag, Status::invalid);
    }
    op.peer = connection->carrier;
    connection->ops.push(op);
    if (op.code == OpCode::send) {
      connection->to_start = connection->ops.pushed();
      hand_on(*connection);
    }
    seat_.order({seat_.now(), op.remote_address, connection->near, connection->far,
                 static_cast<std::uint32_t>(total_length(op)), batch,
                 static_cast<std::uint16_t>(peers_.connected().size()), op.code});
  }

  /// False if it must wait: the card's time stands still while a message's bytes are on their way.
  bool heed(const Notice& notice) noexcept {
    Connection* connection = peers_.find(notice.connection.peer);
    if (connection == nullptr || connection->near != notice.connection) return true;
    if (notice.arrival == 0) {
      connection->ops_due = std::min(connection->ops_due + 1, connection->ops.pushed());
      connection->to_start = std::max(connection->to_start, connection->ops_due);
      return true;
    }
    if (connection->messages.pushed() <= connection->messages_due) collect();
    awaiting_bytes_ = connection->messages.pushed() <= connection->messages_due &&
                      free_receives_ > 0 && peers_.find(notice.connection.peer) != nullptr;
    if (!awaiting_bytes_) ++connection->messages_due;
    return !awaiting_bytes_;
  }

  void hand_on(Connection& connection) noexcept {
    while (connection.ops.popped() < connection.to_start &&
           shm_->post({&connection.ops.front(), 1}) == 1) {
      connection.ops.pop();
    }
  }

  /// Takes what `shm` has finished.
  void collect(std::optional<Status> cause = {}) noexcept {
    while (const std::size_t count = shm_->poll(carried_)) {
      for (const Completion& each : std::span(carried_).first(count)) {
        const PeerId peer = by_carrier_[each.peer];
        if (each.event == Event::op) {
          peers_.at(peer)->finished.push(each);
        } else if (each.event == Event::receive) {
          --free_receives_;
          peers_.at(peer)->messages.push(each);
        } else {
          close(peer, cause.value_or(each.status));
        }
      }
    }
  }

  void deliver(PeerId peer, Connection& connection) noexcept {
    while (connection.finished.popped() < connection.ops_due && !connection.finished.empty()) {
      const Completion op = connection.finished.pop();
      queues_.finish_op(peer, op.tag, op.status);
    }
    while (connection.messages.popped() < connection.messages_due && !connection.messages.empty()) {
      const Completion message = connection.messages.pop();
      seat_.charge(seat_.cpu().per_receive);
      queues_.finish_receive(peer, message.tag, message.status, message.length, message.immediate);
    }
  }

  void close(PeerId peer, Status cause) noexcept {
    Connection& connection = *peers_.mark_closed(peer);
    connection.ops_due = connection.ops.pushed();
    connection.messages_due = connection.messages.pushed();
    deliver(peer, connection);
    while (!connection.ops.empty()) {
      queues_.finish_op(peer, connection.ops.pop().tag, Status::flushed);
    }
    queues_.finish_connection(peer, cause);
  }

  void idle() noexcept {
    seat_.idle();
    if (++idle_polls_ % kPollsPerLivenessCheck != 0 || !seat_.card_is_gone()) return;
    for (const PeerId peer : peers_.connected()) shm_->disconnect(peers_.at(peer)->carrier);
    collect(Status::peer_lost);
  }

  const EndpointOptions options_;
  const Engine engine_;
  Seat seat_;
  std::unique_ptr<Endpoint> shm_;
  Capabilities can_;
  PeerTable<Connection> peers_;
  std::vector<PeerId> by_carrier_;
  SoftwareQueues queues_;
  std::array<Completion, 64> carried_;
  std::size_t free_receives_ = 0;
  std::uint16_t serial_ = 0;
  unsigned idle_polls_ = 0;
  bool awaiting_bytes_ = false;
};

}  // namespace
}  // namespace offpath::emu

std::unique_ptr<offpath::Endpoint> offpath::open_emu_rdma(const EndpointOptions& options) {
  return std::make_unique<emu::EmuEndpoint>(options, emu::Engine::rdma);
}

std::unique_ptr<offpath::Endpoint> offpath::open_emu_dma(const EndpointOptions& options) {
  return std::make_unique<emu::EmuEndpoint>(options, emu::Engine::dma);
}
