/// `rdma` (RC) and `rdma-ud`: a queue pair per peer, on one completion and one receive queue.

#include <cerrno>
#include <unordered_map>

#include "transport/backends.h"
#include "transport/blob.h"
#include "transport/peer_table.h"
#include "transport/rdma/plain_run.h"

namespace offpath::rdma {
namespace {

constexpr int kPollBatch = 64;

Status to_status(ibv_wc_status status) noexcept {
  switch (status) {
    case IBV_WC_SUCCESS:
      return Status::ok;
    case IBV_WC_WR_FLUSH_ERR:
      return Status::flushed;
    case IBV_WC_REM_ACCESS_ERR:
      return Status::access_denied;
    // Posting checks for every other cause of an invalid request.
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_LOC_LEN_ERR:
      return Status::too_long;
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_REM_ABORT_ERR:
    case IBV_WC_BAD_RESP_ERR:
      return Status::peer_lost;
    default:
      return Status::local_error;
  }
}

struct Connection {
  SendQueue sends;
  /// Why it closed. A more telling status replaces `flushed`.
  Status cause = Status::flushed;
  /// A post failed. That is the cause, unless the device reports an error that came first.
  bool refused = false;

  Connection(const Device& device, const QueuePairOptions& options, PeerId peer,
             std::uint8_t generation)
      : sends(device, options, peer, generation) {}
};

class VerbsEndpoint final : public Endpoint {
 public:
  VerbsEndpoint(const EndpointOptions& options, ibv_qp_type type)
      : device_(options),
        // Errors complete unsignalled requests too, so there is an entry for every slot.
        completion_entries_(options.max_peers * options.queue_depth + options.receive_depth),
        completions_(create_completion_queue()),
        receives_(device_, type, options.receive_depth),
        peers_(options.max_peers),
        generations_(options.max_peers),
        unstarted_(options.queue_depth) {
    const ibv_device_attr& limits = device_.limits();
    pair_options_ = {
        .type = type,
        .completions = completions_.get(),
        .receives = receives_.get(),
        .depth = static_cast<std::uint32_t>(options.queue_depth),
        .max_segments = static_cast<std::uint32_t>(std::min<int>(1 + kMaxGather, limits.max_sge)),
        .inline_bytes = static_cast<std::uint32_t>(options.inline_bytes),
        .traffic_class = options.traffic_class,
        .service_level = options.service_level};
    pair_options_.inline_bytes = QueuePair(device_, pair_options_).inline_bytes();
    const bool reliable = type == IBV_QPT_RC;
    can_ = {.one_sided = reliable,
            .atomics = reliable && limits.atomic_cap != IBV_ATOMIC_NONE,
            .ordered = reliable,
            .lossy = !reliable,
            .work_requests = true,
            .max_op_bytes = max_op_bytes(device_, type),
            .max_gather = pair_options_.max_segments - 1,
            .inline_bytes = pair_options_.inline_bytes,
            .device = device_.port().model};
    closing_.reserve(options.max_peers);
  }

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }

  Handshake offer() override { return adopt(peers_.next_id(), std::nullopt); }

  Handshake accept(std::span<const std::byte> offer) override {
    Handshake answer = adopt(peers_.next_id(), offer);
    peers_.mark_connected(answer.peer);
    return answer;
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    peers_.require(peer, PeerState::offered).sends.pair().connect(answer);
    peers_.mark_connected(peer);
  }

  void disconnect(PeerId peer) noexcept override { close(peer, Status::flushed); }

  Region register_region(std::span<std::byte> memory, Access access) override {
    MemoryRegion registered = device_.register_memory(memory, access);
    Region region{memory, registered->lkey, {}};
    if (reaches_peers(access)) {
      const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
      region.descriptor = pack(KeyedRegion{address, memory.size(), registered->rkey, 0});
    }
    regions_[region.key] = std::move(registered);
    return region;
  }

  void deregister_region(const Region& region) noexcept override { regions_.erase(region.key); }

  RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) override {
    std::ignore = peers_.require(peer, PeerState::connected);
    return unpack<KeyedRegion>(descriptor).remote();
  }

  void forget_region(PeerId /*peer*/, const RemoteRegion& /*region*/) noexcept override {}

  std::size_t post(std::span<const Op> ops) noexcept override {
    const std::optional<int> error = plain_.post(ops);
    return error ? posted_plainly(ops.size(), *error) : post_any(ops);
  }

  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    return receives_.post(receives);
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    Completion* next = out.data();
    Completion* const end = next + out.size();
    while (!unstarted_.empty() && next != end) *next++ = unstarted_.pop();
    if (unread_.empty()) read_entries();
    while (!unread_.empty() && next != end) {
      const ibv_wc& entry = unread_.front();
      const bool done = (entry.wr_id & ReceiveQueue::kMark) != 0 ? finish_receive(entry, next)
                                                                 : finish_ops(entry, next, end);
      if (done) unread_ = unread_.subspan(1);
    }
    if (!closing_.empty() && unread_.empty() && entries_before_flush_ == 0) flush(next, end);
    return static_cast<std::size_t>(next - out.data());
  }

 private:
  [[nodiscard]] Handle<ibv_cq, ibv_destroy_cq> create_completion_queue() const {
    if (completion_entries_ > static_cast<std::size_t>(device_.limits().max_cqe)) {
      fail("{} holds at most {} completions, and {} are needed. Lower the depth or the peers.",
           device_.port().device, device_.limits().max_cqe, completion_entries_);
    }
    Handle<ibv_cq, ibv_destroy_cq> queue(ibv_create_cq(
        device_.context(), static_cast<int>(completion_entries_), nullptr, nullptr, 0));
    if (!queue) device_.fail_to("create a completion queue", errno);
    return queue;
  }

  Handshake adopt(PeerId peer, std::optional<std::span<const std::byte>> offer) {
    auto connection =
        std::make_unique<Connection>(device_, pair_options_, peer, ++generations_[peer]);
    QueuePair& pair = connection->sends.pair();
    if (offer) pair.connect(*offer);
    Handshake handshake{peer, pair.address()};
    std::erase_if(peer_by_number_, [&](const auto& entry) { return entry.second == peer; });
    peer_by_number_[pair.get()->qp_num] = peer;
    peers_.add(peer, std::move(connection));
    return handshake;
  }

  /// The general case, kept out of line so that the plain one stays short.
  [[gnu::noinline]] std::size_t post_any(std::span<const Op> ops) noexcept {
    // The run may only have used up the room that it knew of.
    if (plain_.renew()) {
      if (const std::optional<int> error = plain_.post(ops))
        return posted_plainly(ops.size(), *error);
    }
    std::size_t posted = 0;
    while (posted < ops.size()) {
      const std::size_t taken = post_to_one_peer(ops.subspan(posted));
      if (taken == 0) break;
      posted += taken;
    }
    return posted;
  }

  std::size_t posted_plainly(std::size_t count, int error) noexcept {
    if (error != 0) [[unlikely]]
      close_refused(plain_peer_);
    return count;
  }

  [[gnu::noinline]] void close_refused(PeerId peer) noexcept {
    peers_.at(peer)->refused = true;
    close(peer, Status::flushed);
  }

  /// Rings one doorbell for the leading ops that go to the same peer.
  std::size_t post_to_one_peer(std::span<const Op> ops) noexcept {
    const PeerId peer = ops.front().peer;
    Connection* connection = peers_.find(peer);
    if (connection == nullptr) return refuse(ops.front(), Status::flushed);
    SendQueue& sends = connection->sends;
    const std::size_t max_bytes = sends.pair().max_op_bytes();
    const std::size_t limit = std::min({ops.size(), sends.room(), RequestChain::kLength});
    std::size_t count = 0;
    for (; count < limit && ops[count].peer == peer && is_valid(ops[count], can_, max_bytes);
         ++count) {
      sends.stage(ops[count], chain_.requests[count]);
    }
    if (count == 0) return limit == 0 ? 0 : refuse(ops.front(), Status::invalid);

    ibv_send_wr& last = chain_.requests[count - 1];
    sends.end_batch(last);
    last.next = nullptr;
    ibv_send_wr* refused = nullptr;
    const int error = ibv_post_send(sends.pair().get(), chain_.requests.data(), &refused);
    last.next = &last + 1;
    plain_.resume(ops[count - 1], sends);
    plain_peer_ = peer;
    if (error != 0) close_refused(peer);
    return count;
  }

  std::size_t refuse(const Op& op, Status status) noexcept {
    if (unstarted_.full()) return 0;
    unstarted_.push({op.tag, 0, 0, op.peer, Event::op, status});
    return 1;
  }

  void read_entries() noexcept {
    const int got = ibv_poll_cq(completions_.get(), kPollBatch, entries_.data());
    const auto count = static_cast<std::size_t>(std::max(got, 0));
    unread_ = {entries_.data(), count};
    entries_before_flush_ -=
        got < kPollBatch ? entries_before_flush_ : std::min(entries_before_flush_, count);
    if (got < 0) {
      peers_.for_each_connected(
          [&](PeerId peer, Connection&) { close(peer, Status::local_error); });
      entries_before_flush_ = 0;
    }
  }

  bool finish_receive(const ibv_wc& entry, Completion*& next) noexcept {
    const auto known = peer_by_number_.find(entry.qp_num);
    const bool stale =
        known == peer_by_number_.end() || peers_.find(known->second, PeerState::free) != nullptr;
    Status status = stale ? Status::flushed : to_status(entry.status);
    // Soft-RoCE blames the receive request when a message does not fit it.
    if (!stale && entry.status == IBV_WC_LOC_QP_OP_ERR && can_.device == "rxe") {
      status = Status::too_long;
    }
    *next = receives_.finish(entry, status);
    if (!stale) next->peer = known->second;
    if (!stale && status != Status::ok) close(known->second, status);
    ++next;
    return true;
  }

  /// False if there was no room for all the ops that `entry` stands for.
  bool finish_ops(const ibv_wc& entry, Completion*& next, Completion* end) noexcept {
    const PeerId peer = SendQueue::peer_of(entry.wr_id);
    SendQueue& sends = peers_.at(peer)->sends;
    const std::size_t retired = sends.retired_by(entry.wr_id);
    const std::size_t count = std::min(retired, static_cast<std::size_t>(end - next));
    const Status earlier = entry.status == IBV_WC_WR_FLUSH_ERR ? Status::flushed : Status::ok;
    sends.retire({next, count}, peer, earlier);
    next += count;
    if (count < retired) return false;
    if (entry.status != IBV_WC_SUCCESS && retired > 0) {
      next[-1].status = to_status(entry.status);
      close(peer, next[-1].status);
    }
    return true;
  }

  void close(PeerId peer, Status cause) noexcept {
    if (Connection* connection = peers_.mark_closed(peer)) {
      plain_.stop();
      connection->sends.pair().stop();
      closing_.push_back(peer);
      entries_before_flush_ = completion_entries_;
    }
    Connection* closed = peers_.find(peer, PeerState::closed);
    if (closed != nullptr && closed->cause == Status::flushed) closed->cause = cause;
  }

  /// Completes what the device never reports: unsignalled ops that finished before the close.
  void flush(Completion*& next, Completion* end) noexcept {
    while (!closing_.empty() && next != end) {
      const PeerId peer = closing_.back();
      Connection& connection = *peers_.at(peer);
      if (!connection.sends.idle()) {
        connection.sends.retire({next++, 1}, peer, Status::flushed);
        continue;
      }
      if (connection.refused && connection.cause == Status::flushed) {
        connection.cause = Status::local_error;
      }
      *next++ = {0, 0, 0, peer, Event::disconnect, connection.cause};
      peers_.mark_free(peer);
      closing_.pop_back();
    }
  }

  // Declared so that queue pairs are destroyed first and the device last.
  Device device_;
  std::unordered_map<std::uint32_t, MemoryRegion> regions_;
  std::size_t completion_entries_;
  Handle<ibv_cq, ibv_destroy_cq> completions_;
  ReceiveQueue receives_;
  PeerTable<Connection> peers_;

  Capabilities can_;
  QueuePairOptions pair_options_;
  std::unordered_map<std::uint32_t, PeerId> peer_by_number_;
  std::vector<std::uint8_t> generations_;
  RequestChain chain_;
  PlainRun plain_;
  PeerId plain_peer_ = 0;
  std::array<ibv_wc, kPollBatch> entries_{};
  std::span<ibv_wc> unread_;
  /// Completions of ops that never reached the device.
  Fifo<Completion> unstarted_;
  /// Closed peers are flushed once all that the device had reported by then has been read.
  std::vector<PeerId> closing_;
  std::size_t entries_before_flush_ = 0;
};

}  // namespace
}  // namespace offpath::rdma

std::unique_ptr<offpath::Endpoint> offpath::open_rdma(const EndpointOptions& options) {
  return std::make_unique<rdma::VerbsEndpoint>(options, IBV_QPT_RC);
}

std::unique_ptr<offpath::Endpoint> offpath::open_rdma_ud(const EndpointOptions& options) {
  return std::make_unique<rdma::VerbsEndpoint>(options, IBV_QPT_UD);
}
