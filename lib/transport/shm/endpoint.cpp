/// `shm`: sends go through a ring per direction; one-sided ops act on the peer's mapped region.

#include <sys/file.h>

#include <cerrno>

#include "system/clock.h"
#include "system/shared_file.h"
#include "transport/backends.h"
#include "transport/blob.h"
#include "transport/op_rules.h"
#include "transport/peer_table.h"
#include "transport/shm/ring.h"
#include "transport/software_queues.h"

namespace offpath::shm {
namespace {

constexpr Nanos kLivenessInterval = 50 * kMillisecond;
constexpr Nanos kKeepBack = kMicrosecond;
constexpr unsigned kPollsPerClockRead = 64;
constexpr std::size_t kFewestChunks = 16;
constexpr std::size_t kMostReadsAtOnce = 256;

struct Address {
  static constexpr Stamp kStamp{"shm.a.1"};
  static constexpr std::string_view kWhat = "an shm address";
  SharedLocation inbox;
};
static_assert(sizeof(Address) == 32);

struct Descriptor {
  static constexpr Stamp kStamp{"shm.r.1"};
  static constexpr std::string_view kWhat = "an shm region";
  SharedLocation location;
  std::uint8_t read, write, atomic;
  std::array<std::uint8_t, 5> reserved;
};
static_assert(sizeof(Descriptor) == 40);

struct Import {
  SharedFile shared;
  Window window;
};

struct Connection {
  RingReader reader;
  RingWriter writer;
  /// See `read_short_messages`.
  Nanos keep_back_until = 0;
  std::uint32_t written_at_last_read = 0;
  /// A send that is only partly in the ring. Later ops wait for it.
  std::optional<Op> sending;
  std::size_t sent_bytes = 0;
  /// A receive that is only partly filled.
  std::optional<Receive> receiving;
  std::uint32_t received_bytes = 0;
  /// By remote key.
  std::vector<Import> imports;
  /// Each side holds a lock on its inbox. The kernel drops it however the owner ends.
  SharedFile inbox;
  SharedFile outbox;

  Connection() : inbox(create_shared_file(sizeof(Ring))) {
    if (!inbox.mapping || flock(inbox.file.get(), LOCK_EX) != 0) {
      fail("cannot create a ring in shared memory: {}", error_text(errno));
    }
    reader = RingReader(reinterpret_cast<Ring*>(inbox.bytes.data()));
  }

  [[nodiscard]] Blob address() const { return pack(Address{locate(inbox, inbox.bytes)}); }

  void attach(std::span<const std::byte> blob) {
    const SharedLocation location = unpack<Address>(blob).inbox;
    if (location.offset != 0 || location.size != sizeof(Ring)) fail("the peer's ring is damaged");
    outbox = open_shared_file(location, true);
    writer = RingWriter(reinterpret_cast<Ring*>(outbox.bytes.data()));
  }

  [[nodiscard]] bool peer_has_left() const noexcept {
    return flock(outbox.file.get(), LOCK_SH | LOCK_NB) == 0;
  }

  /// A reader that has caught up with a one-way stream keeps back for a moment: each look at the
  /// next slot would take its cache line from the writer. One that also sends never does.
  std::size_t read_short_messages(PeerId peer, std::span<const Receive> receives,
                                  std::span<Completion> done) noexcept {
    if (receiving) return 0;
    const bool one_way = std::exchange(written_at_last_read, writer.chunks()) == writer.chunks();
    if (!one_way) writer.prepare_answer();
    const std::size_t count = reader.read_short_messages(peer, receives, done);
    if (one_way && count > 1 && count < std::min(receives.size(), done.size())) {
      keep_back_until = now() + kKeepBack;
    }
    return count;
  }

  bool is_keeping_back() noexcept {
    if (keep_back_until == 0) return false;
    if (writer.chunks() == written_at_last_read && now() < keep_back_until) return true;
    keep_back_until = 0;
    return false;
  }

  /// Puts as much of the message in the ring as fits, and says whether that was all.
  bool write_message(const Op& op) noexcept {
    const auto total = static_cast<std::uint32_t>(total_length(op));
    do {
      const std::uint32_t length = std::min<std::size_t>(total - sent_bytes, kMaxChunk);
      std::byte* to = writer.claim(length);
      if (to == nullptr) return false;
      copy_source(to, op, sent_bytes, length);
      writer.publish({total, op.immediate, length});
      sent_bytes += length;
    } while (sent_bytes < total);
    sent_bytes = 0;
    return true;
  }

  /// Null if the op may not touch those bytes.
  [[nodiscard]] std::byte* admit(const Op& op, std::size_t length) const noexcept {
    if (op.remote_key >= imports.size()) return nullptr;
    return imports[op.remote_key].window.admit(op.code, op.remote_address, length);
  }

  /// Does the leading ops that are valid reads of one peer, with a completion for each in `done`,
  /// and returns how many. Their cache misses overlap, as those of a NIC's reads do.
  [[nodiscard]] std::size_t read_memory(std::span<const Op> ops,
                                        std::span<Completion> done) const noexcept {
    std::array<const std::byte*, kMostReadsAtOnce> sources;  // NOLINT(*-member-init)
    const std::size_t limit = std::min({ops.size(), done.size(), sources.size()});
    const PeerId peer = ops.front().peer;
    std::size_t count = 0;
    for (; count < limit; ++count) {
      const Op& op = ops[count];
      const std::size_t length = op.local.length;
      if (op.code != OpCode::read || op.peer != peer || !op.gather.empty() || length == 0 ||
          length > kMaxOpBytes) {
        break;
      }
      const std::byte* source = sources[count] = admit(op, length);
      if (source == nullptr) break;
      __builtin_prefetch(source);
      if (length > kCacheLine) {
        __builtin_prefetch(source + kCacheLine);
        __builtin_prefetch(source + length - 1);
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      std::atomic_thread_fence(std::memory_order_acq_rel);
      copy_mostly_short(ops[i].local.data, sources[i], ops[i].local.length);
      done[i] = {ops[i].tag, 0, 0, peer, Event::op, Status::ok};
    }
    return count;
  }

  [[nodiscard]] Status access_memory(const Op& op) const noexcept {
    const std::size_t length = total_length(op);
    std::byte* remote = admit(op, length);
    if (remote == nullptr) return Status::access_denied;
    // Keeps ops in the order posted on processors that would otherwise reorder them.
    std::atomic_thread_fence(std::memory_order_acq_rel);
    if (op.code == OpCode::write) {
      copy_source(remote, op, 0, length);
    } else if (is_atomic(op.code)) {
      const std::uint64_t old = apply_atomic(op.code, remote, op.operand, op.expected);
      std::memcpy(op.local.data, &old, sizeof old);
    } else if (length > 0) {
      std::memcpy(op.local.data, remote, length);
    }
    return Status::ok;
  }
};

class ShmEndpoint final : public Endpoint {
 public:
  explicit ShmEndpoint(const EndpointOptions& options)
      : peers_(options.max_peers), queues_(options) {}

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }

  Handshake offer() override {
    const PeerId peer = peers_.next_id();
    peers_.add(peer, std::make_unique<Connection>());
    return {peer, peers_.at(peer)->address()};
  }

  Handshake accept(std::span<const std::byte> offer) override {
    const PeerId peer = peers_.next_id();
    auto connection = std::make_unique<Connection>();
    connection->attach(offer);
    Handshake answer{peer, connection->address()};
    peers_.add(peer, std::move(connection));
    peers_.mark_connected(peer);
    return answer;
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    peers_.require(peer, PeerState::offered).attach(answer);
    peers_.mark_connected(peer);
  }

  void disconnect(PeerId peer) noexcept override { close(peer, Status::flushed); }

  Region register_region(std::span<std::byte> memory, Access access) override {
    if (!reaches_peers(access)) return {memory, 0, {}};
    const std::optional<SharedLocation> location = locate_in_shared_memory(memory);
    if (!location) fail("on shm, peers can reach only Memory with Sharing::between_processes");
    const auto bit = [](bool allowed) { return static_cast<std::uint8_t>(allowed); };
    return {
        memory, 0,
        pack(Descriptor{*location, bit(access.read), bit(access.write), bit(access.atomic), {}})};
  }

  void deregister_region(const Region& /*region*/) noexcept override {}

  RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) override {
    std::vector<Import>& imports = peers_.require(peer, PeerState::connected).imports;
    const auto theirs = unpack<Descriptor>(descriptor);
    const Access access{theirs.read != 0, theirs.write != 0, theirs.atomic != 0};
    SharedFile shared = open_shared_file(theirs.location, access.write || access.atomic);
    auto entry = std::find_if(imports.begin(), imports.end(),
                              [](const Import& each) { return !each.shared.mapping; });
    if (entry == imports.end()) entry = imports.emplace(entry);
    entry->window = {shared.bytes, access};
    entry->shared = std::move(shared);
    return {entry->window.base(), theirs.location.size,
            static_cast<std::uint32_t>(entry - imports.begin())};
  }

  void forget_region(PeerId peer, const RemoteRegion& region) noexcept override {
    Connection* connection = peers_.find(peer);
    if (connection != nullptr && region.key < connection->imports.size()) {
      connection->imports[region.key] = {};
    }
  }

  std::size_t post(std::span<const Op> ops) noexcept override {
    if (ops.empty()) return 0;
    const std::size_t posted = post_short_sends(ops);
    return posted == ops.size() ? posted : posted + post_any(ops.subspan(posted));
  }

  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    return queues_.add_receives(receives);
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    std::size_t count = queues_.drain(out, peers_);
    bool needs_more = ++polls_ % kPollsPerClockRead == 0;
    // Messages may skip the completion queue only while that cannot reorder them.
    if (queues_.has_completions()) return needs_more ? count + poll_any(out.subspan(count)) : count;
    peers_.for_each_connected([&](PeerId peer, Connection& connection) {
      if (!connection.is_keeping_back() && connection.reader.has_chunk()) {
        const std::size_t read =
            connection.read_short_messages(peer, queues_.next_receives(), out.subspan(count));
        queues_.hand_over_receives(read);
        count += read;
        needs_more |= read == 0;
      }
      needs_more |= connection.sending.has_value();
    });
    return needs_more ? count + poll_any(out.subspan(count)) : count;
  }

 private:
  std::size_t post_short_sends(std::span<const Op> ops) noexcept {
    const PeerId peer = ops.front().peer;
    Connection* connection = peers_.find(peer);
    if (connection == nullptr || connection->sending) return 0;
    const std::size_t count =
        connection->writer.write_short_sends(peer, ops, queues_.room_for_finished_ops());
    queues_.add_finished_ops(count);
    return count;
  }

  /// These two are the general case, kept out of line so that the short one stays short.
  [[gnu::noinline]] std::size_t post_any(std::span<const Op> ops) noexcept {
    std::size_t posted = ops.size() > 1 && ops.front().code == OpCode::read ? post_reads(ops) : 0;
    while (posted < ops.size() && queues_.has_op_room() && start(ops[posted])) ++posted;
    return posted;
  }

  std::size_t post_reads(std::span<const Op> ops) noexcept {
    const Connection* connection = peers_.find(ops.front().peer);
    if (connection == nullptr || connection->sending) return 0;
    const std::size_t count = connection->read_memory(ops, queues_.room_for_finished_ops());
    queues_.add_finished_ops(count);
    return count;
  }

  [[gnu::noinline]] std::size_t poll_any(std::span<Completion> out) noexcept {
    const bool check_liveness = polls_ % kPollsPerClockRead == 0 && liveness_is_due();
    const std::size_t max_chunks = std::max(out.size(), kFewestChunks);
    for (std::size_t i = peers_.connected().size(); i-- > 0;) {
      const PeerId peer = peers_.connected()[i];
      Connection& connection = *peers_.at(peer);
      if (connection.sending && connection.write_message(*connection.sending)) {
        queues_.finish_op(peer, connection.sending->tag, Status::ok);
        connection.sending.reset();
      }
      // Asked before reading, so that a peer's last messages are still delivered.
      const bool left = check_liveness && connection.peer_has_left();
      const Status status = read_messages(peer, connection, left ? kSlots : max_chunks);
      if (status != Status::ok || left) close(peer, left ? Status::peer_lost : status);
    }
    return queues_.drain(out, peers_);
  }

  bool start(const Op& op) noexcept {
    Connection* connection = peers_.find(op.peer);
    if (connection != nullptr && connection->sending) return false;
    queues_.begin_op();
    Status status = Status::ok;
    if (connection == nullptr) {
      status = Status::flushed;
    } else if (!is_valid(op, can_, kMaxOpBytes)) {
      status = Status::invalid;
    } else if (op.code != OpCode::send) {
      status = connection->access_memory(op);
    } else if (!connection->write_message(op)) {
      connection->sending = op;
      return true;
    }
    queues_.finish_op(op.peer, op.tag, status);
    if (status == Status::access_denied) close(op.peer, status);
    return true;
  }

  Status read_messages(PeerId peer, Connection& connection, std::size_t max_chunks) noexcept {
    ChunkHeader chunk{};
    for (; max_chunks > 0 && connection.reader.peek(chunk); --max_chunks) {
      if (!connection.receiving) {
        if (!queues_.has_receive()) break;
        connection.receiving = queues_.take_receive();
      }
      const Receive& receive = *connection.receiving;
      if (chunk.message_length > receive.buffer.length) return Status::too_long;
      const std::uint64_t filled = std::uint64_t{connection.received_bytes} + chunk.length;
      if (chunk.length > kMaxChunk || filled > chunk.message_length) return Status::peer_lost;
      connection.reader.take(receive.buffer.data + connection.received_bytes, chunk.length);
      connection.received_bytes += chunk.length;
      if (filled == chunk.message_length) {
        queues_.finish_receive(peer, receive.tag, Status::ok, chunk.message_length,
                               chunk.immediate);
        connection.receiving.reset();
        connection.received_bytes = 0;
      }
    }
    return Status::ok;
  }

  bool liveness_is_due() noexcept {
    const Nanos time = coarse_now();
    if (time < next_liveness_check_) return false;
    next_liveness_check_ = time + kLivenessInterval;
    return true;
  }

  void close(PeerId peer, Status cause) noexcept {
    Connection* connection = peers_.mark_closed(peer);
    if (connection == nullptr) return;
    if (connection->sending) queues_.finish_op(peer, connection->sending->tag, Status::flushed);
    if (connection->receiving) queues_.finish_receive(peer, connection->receiving->tag, cause);
    queues_.finish_connection(peer, cause);
    flock(connection->inbox.file.get(), LOCK_UN);
    for (Import& import : connection->imports) import = {};
  }

  const Capabilities can_{.one_sided = true,
                          .atomics = true,
                          .ordered = true,
                          .needs_shared_memory = true,
                          .max_op_bytes = kMaxOpBytes,
                          .max_gather = kMaxGather};
  PeerTable<Connection> peers_;
  SoftwareQueues queues_;
  unsigned polls_ = 0;
  Nanos next_liveness_check_ = 0;
};

}  // namespace
}  // namespace offpath::shm

std::unique_ptr<offpath::Endpoint> offpath::open_shm(const EndpointOptions& options) {
  return std::make_unique<shm::ShmEndpoint>(options);
}
