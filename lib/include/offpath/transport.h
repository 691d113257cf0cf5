/// The one contract behind every transport. It is shaped like verbs: register memory, connect by
/// exchanging blobs, post ops in batches, poll their completions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "offpath/error.h"
#include "offpath/memory.h"

namespace offpath {

/// Opaque bytes for the other side, carried by any means. They grant access: keep them secret.
using Blob = std::vector<std::byte>;

/// A connection of an endpoint; always below its `max_peers`.
using PeerId = std::uint16_t;

/// What peers may do to a region. The endpoint itself may always read and write it.
struct Access {
  bool read = false;
  bool write = false;
  bool atomic = false;
  /// Lets a NIC place incoming bytes in any order, which is faster on some hosts. Completions
  /// still mean what they say; never set it on memory whose contents are polled.
  bool relaxed_ordering = false;
};

/// Bytes inside a registered region.
struct Segment {
  std::byte* data = nullptr;
  std::uint32_t length = 0;
  std::uint32_t key = 0;
};

struct Region {
  std::span<std::byte> bytes;
  std::uint32_t key = 0;
  /// For a peer's `import_region`. Empty if peers have no access.
  Blob descriptor;

  [[nodiscard]] Segment segment(std::size_t offset, std::size_t length) const noexcept {
    return {bytes.data() + offset, static_cast<std::uint32_t>(length), key};
  }
};

/// A peer's region. Its byte `i` has the remote address `address + i`.
struct RemoteRegion {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint32_t key = 0;
};

enum class OpCode : std::uint8_t { read, write, send, cas, faa };

struct Op {
  OpCode code = OpCode::send;
  /// Its completion may be held back until a later op to the same peer, without this flag, has
  /// finished. That is selective signalling; every op still gets its completion.
  bool lazy = false;
  /// It starts only after all earlier reads and atomics to the same peer have finished; on a
  /// transport that is not `ordered`, earlier writes too.
  bool fence = false;
  PeerId peer = 0;
  /// Comes back in the completion.
  std::uint64_t tag = 0;
  /// The source of a write or send; the destination of a read; for an atomic, the 8 bytes that
  /// receive the old value.
  Segment local{};
  /// For an atomic, a multiple of 8.
  std::uint64_t remote_address = 0;
  std::uint32_t remote_key = 0;
  /// Send only: delivered beside the payload. 0 costs nothing on the wire.
  std::uint32_t immediate = 0;
  /// What `faa` adds, or what `cas` stores if the word equals `expected`.
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
  /// Write and send only: more source bytes, after `local`. The array is lent like the buffers.
  std::span<const Segment> gather{};
};

/// A buffer for one message from any peer.
struct Receive {
  Segment buffer{};
  std::uint64_t tag = 0;
};

enum class Status : std::uint8_t {
  ok,
  /// Not started: an unsupported op, a bad length or alignment. The connection is unharmed.
  invalid,
  /// The remote key, range or rights were wrong. The connection is closed.
  access_denied,
  /// A message did not fit the receive buffer. A lossless connection is closed.
  too_long,
  /// The connection had closed; the op may or may not have taken effect.
  flushed,
  /// The peer went away, stopped answering or broke the protocol. The connection is closed.
  peer_lost,
  /// The device refused it, as for an unregistered buffer. The connection is closed.
  local_error,
};

/// A phrase for error messages.
const char* describe(Status status) noexcept;

enum class Event : std::uint8_t {
  /// A posted op has finished, and its buffers are the caller's again. A read, write or atomic has
  /// taken effect; a send has only left.
  op,
  /// A receive buffer was used up, and holds a message if the status is `ok`.
  receive,
  /// The last event of a connection, once all its ops have completed; the status is the cause.
  /// From then on its id can be given out again.
  disconnect,
};

struct Completion {
  std::uint64_t tag = 0;
  /// Of a received message.
  std::uint32_t length = 0;
  std::uint32_t immediate = 0;
  PeerId peer = 0;
  Event event = Event::op;
  Status status = Status::ok;
};

struct Capabilities {
  /// This end can post reads and writes. On `doca-dma` only the SoC's can.
  bool one_sided = false;
  bool atomics = false;
  /// Ops to one peer take effect, and successful ones complete, in the order posted. As in verbs,
  /// a read may still see a later write unless that has `fence`.
  bool ordered = false;
  /// A send can vanish, as it does when no receive is posted. Otherwise it waits for one.
  bool lossy = false;
  /// One-sided ops advance only while their target calls `poll`.
  bool target_must_poll = false;
  /// Regions that peers access must lie in `Memory` with `Sharing::between_processes`.
  bool needs_shared_memory = false;
  /// `Op::lazy` and `EndpointOptions::inline_bytes` have an effect.
  bool work_requests = false;
  /// A connection is held to the smaller of its two ends' limits.
  std::size_t max_op_bytes = 0;
  /// The longest `Op::gather`.
  std::size_t max_gather = 0;
  std::size_t inline_bytes = 0;
  /// The device's model, such as "bluefield-2" or "rxe"; empty if there is none, or it is not
  /// known.
  std::string device{};
  bool sends = true;
};

struct EndpointOptions {
  /// Up to 4,096.
  std::size_t max_peers = 8;
  /// Ops per peer whose completions have not been polled. Up to 16,384.
  std::size_t queue_depth = 256;
  /// Receives whose completions have not been polled. Up to 65,536.
  std::size_t receive_depth = 512;
  /// This machine's numeric IP address on the data path. `tcp` listens there, or on loopback if it
  /// is empty. RDMA takes the port and GID that have it. `dpdk-eth` sends from it.
  std::string address{};
  /// On RDMA, a name such as "mlx5_2". On `doca-dma`, that or a PCI address. On `dpdk-eth`, what
  /// DPDK takes after `-a` or `--vdev`. If it is empty there must be only one that would do.
  std::string device{};

  // The rest is for RDMA. What is left unset must have only one possible value.
  std::optional<int> port{};
  std::optional<int> gid_index{};
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  /// Payloads up to this size go in the work request. The device may grant less.
  std::size_t inline_bytes = 220;
};

/// One side's half of making a connection.
struct Handshake {
  PeerId peer = 0;
  Blob blob;
};

/// What can be connected to a peer of its own kind: an endpoint, or a channel.
class Connector {
 public:
  Connector() = default;
  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;
  virtual ~Connector() = default;

  /// Connecting takes three steps: one side offers, the other accepts the offer's blob, and the
  /// first completes with the answer's blob. Neither may post before that. On `tcp`, the side that
  /// offers listens until it completes. If `complete` throws, `disconnect` frees the id.
  virtual Handshake offer() = 0;
  virtual Handshake accept(std::span<const std::byte> offer) = 0;
  virtual void complete(PeerId peer, std::span<const std::byte> answer) = 0;

  /// Closes a connection. What is unfinished completes as `flushed`, then its last event comes.
  virtual void disconnect(PeerId peer) noexcept = 0;
};

/// One thread's queue to its peers. Only one thread at a time may call it.
///
/// The calls that can throw `Error` are set-up. The others neither lock, allocate nor block.
/// Destroying it closes its connections and ends its registrations.
class Endpoint : public Connector {
 public:
  [[nodiscard]] virtual const Capabilities& capabilities() const noexcept = 0;

  /// The memory stays the caller's, and must stay valid until it is deregistered.
  virtual Region register_region(std::span<std::byte> memory, Access access) = 0;
  /// No op or receive of this endpoint may still use it, and peers should have stopped.
  virtual void deregister_region(const Region& region) noexcept = 0;

  /// Makes a peer's region addressable until it is forgotten or that peer disconnects.
  virtual RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) = 0;
  virtual void forget_region(PeerId peer, const RemoteRegion& region) noexcept = 0;

  /// Starts as many of `ops` as there is room for, in order, and returns how many; poll to make
  /// room. Their buffers belong to the transport until their completions are polled.
  virtual std::size_t post(std::span<const Op> ops) noexcept = 0;

  /// The same for receive buffers. They are shared by all peers and outlast any connection.
  virtual std::size_t post_receives(std::span<const Receive> receives) noexcept = 0;

  /// Makes progress, fills `out` with what has finished and returns how many.
  virtual std::size_t poll(std::span<Completion> out) noexcept = 0;
};

/// The transports in this build.
std::vector<std::string> transports();

/// Throws `Error` if the transport is not in this build, or has no device that fits `options`.
std::unique_ptr<Endpoint> open_endpoint(std::string_view transport,
                                        const EndpointOptions& options = {});

}  // namespace offpath
