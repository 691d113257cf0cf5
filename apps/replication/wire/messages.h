/// What the primary, the SoC and the replicas say to each other.
///
/// The primary has a connection to each, for control. Chunks of the log go to the first replica,
/// from the primary or from a lane of the SoC, and each replica passes them on as they came. A view
/// is one such arrangement. Whenever a part of it is lost or added, a new view starts from what
/// every replica has, on new connections.
#pragma once

#include <algorithm>
#include <array>

#include "log/durable_log.h"
#include "offpath/replication.h"

namespace offpath::replication {

/// Both ends must have the same.
inline constexpr std::uint32_t kWireVersion = 1;
inline constexpr std::size_t kLeastChunkBytes = std::size_t{4} << 10U;
inline constexpr std::size_t kMostChunkBytes = DurableLog::kLongestRun;
inline constexpr std::size_t kMessageBytes = 4096;
/// Chunks that have left the primary and not reached the last replica. A replica has a buffer for
/// each, whatever their order.
inline constexpr std::size_t kChunksUnderWay = 48;
inline constexpr std::size_t kMaxLanes = 16;
inline constexpr std::size_t kChunksPerLane = 4;

inline constexpr std::array<const char*, 3> kAlternativeNames{"soc-rdma", "soc-dma", "host-direct"};

/// Each is followed by its body, if it has one.
enum class Kind : std::uint32_t {
  /// Text. Whoever gets it hangs up.
  refusal = 1,
  /// A replica answers with `progress`, and a lane in kind.
  ping,
  /// To a replica, which answers all three with `standing`. `Claim`.
  ask,
  fence,
  lead,
  /// `Standing`.
  standing,
  /// From the primary. `View`.
  view,
  /// On a connection that will bring chunks. The view's id.
  attach,
  /// `Progress`.
  progress,
  /// The connection to the next replica has failed. The view's id, then text.
  trouble,
  /// For the next `entries` of a listing, which are a `Summary` and a path each, cut anywhere.
  list,
  entries,
  last_entries,
  /// To a lane. `Enlistment`, then the log's descriptor.
  enlist,
  /// The answer. `Lanes`, then an offer for DMA if it can.
  lanes,
  /// The length of the answer to that offer in 8 bytes, the answer, and the log's descriptor.
  dma,
  /// A `View` whose `next` is the first replica. The lane answers `ready`, with the view's id.
  aim,
  ready,
  /// `Order`. The lane answers with `done`, and a `Delivery`.
  order,
  done,
};

struct Claim {
  std::uint32_t version = kWireVersion;
  std::uint32_t replicas = 0;
  std::uint64_t volume = 0;
  std::uint64_t epoch = 0;
};
static_assert(sizeof(Claim) == 24);

/// A replica has accepted a claim if its volume and its promise are the claim's.
struct Standing {
  std::uint64_t volume;
  std::uint64_t promised;
  /// The history that it has.
  std::uint64_t epoch;
  Mark head;
  std::uint32_t largest_chunk;
  std::uint8_t is_whole;
  std::uint8_t is_full;
  std::uint8_t replicas;
  std::uint8_t reserved;
};
static_assert(sizeof(Standing) == 48);

struct ServerName {
  /// Filled up with zeros.
  std::array<char, 62> address;
  /// 0 for none.
  std::uint16_t port;

  static ServerName of(const Server& server) noexcept {
    ServerName name{{}, server.port};
    server.address.copy(name.address.data(), name.address.size());
    return name;
  }
  [[nodiscard]] Server server() const {
    return {{address.begin(), std::find(address.begin(), address.end(), '\0')}, port};
  }
};

struct View {
  /// Random, and not 0.
  std::uint64_t id;
  Position start;
  /// If not 0, the replica is to take a copy that begins at `copy_from`.
  std::uint64_t copies;
  Mark copy_from;
  ServerName next;
};
static_assert(sizeof(View) == 104);

struct Progress {
  std::uint64_t view;
  /// That have come in this view.
  std::uint64_t chunks;
  Position received;
  Position durable;
  Position published;
  /// It has no room beyond this.
  Position limit;
  /// On its disk.
  std::uint64_t room;
  /// To the next replica, if there is one.
  std::uint8_t is_linked;
  std::uint8_t is_whole;
  std::uint8_t is_full;
  std::array<std::uint8_t, 5> reserved;

  bool operator==(const Progress&) const = default;
};
static_assert(sizeof(Progress) == 64);

struct Enlistment {
  std::uint32_t version;
  std::uint32_t wants_dma;
  std::uint64_t volume;
  std::uint64_t capacity;
};
static_assert(sizeof(Enlistment) == 24);

struct Lanes {
  std::uint16_t number;
  std::uint16_t count;
  std::array<std::uint16_t, kMaxLanes> ports;
};
static_assert(sizeof(Lanes) == 36);

struct Order {
  Position position;
  std::uint32_t length;
  std::uint32_t by_dma;
};
static_assert(sizeof(Order) == 16);

struct Delivery {
  std::uint64_t view;
  /// After compression.
  std::uint64_t bytes;
};

/// A chunk has no header, so that it can be sent from where it lies. Its immediate is odd, and
/// holds the low bits of its position. That of a message is twice its kind.
struct ChunkLabel {
  std::uint32_t immediate;

  static ChunkLabel of(Position position, bool is_deflated) noexcept {
    return {static_cast<std::uint32_t>(position / 8) << 2U | (is_deflated ? 3U : 1U)};
  }
  [[nodiscard]] bool is_deflated() const noexcept { return (immediate & 2U) != 0; }
  /// The first from `earliest` on that fits.
  [[nodiscard]] Position position(Position earliest) const noexcept {
    return earliest + Position{(immediate - of(earliest, is_deflated()).immediate) >> 2U} * 8;
  }
};

}  // namespace offpath::replication
