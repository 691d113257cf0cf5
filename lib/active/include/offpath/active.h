/// Active messages: a call of a small function that walks the servers' memory, and that runs on
/// the client, the SoC or the host. See docs/active.md, and `offpath/function.h` for the functions.
#pragma once

#include <array>
#include <chrono>
#include <filesystem>

#include "offpath/rendezvous.h"

namespace offpath::active {

/// Up to `kMaxFunction` and `kMaxRegion`.
using FunctionId = std::uint16_t;
using RegionId = std::uint8_t;

inline constexpr FunctionId kMaxFunction = 1023;
inline constexpr RegionId kMaxRegion = 63;
inline constexpr std::size_t kFlows = 10;

enum class Place : std::uint8_t { host, soc, client };

/// Verified and compiled. Copies share it, and any thread may use them.
class Function {
 public:
  /// From what `offpath compile` wrote. If it is not safe, they throw an `Error` that says where
  /// in its source, and why.
  explicit Function(std::span<const std::byte> object);
  static Function from_file(const std::filesystem::path& object);

 private:
  friend class Registry;
  std::shared_ptr<const class Program> program_;
};

/// All that a function can reach. A client that may call it can reach all of that, too.
struct Grant {
  std::vector<RegionId> reads{};
  std::vector<RegionId> writes{};
  std::vector<RegionId> atomics{};
  /// A call ends after so many steps, up to 65,536. It takes one more than it has memory
  /// operations.
  std::uint32_t steps = 64;
  /// If not, clients get neither its code nor its state, and can only call it from its start.
  bool runs_on_clients = true;
};

/// What every client may do to a region by one-sided ops, whichever function it claims to run.
enum class Exposure : std::uint8_t { none, read, read_and_write };

/// A server's regions and, on the host, the functions. Any thread may call it.
class Registry {
 public:
  Registry();

  /// Zeroed memory, which lasts as long as the registry or any of its nodes. All regions come
  /// before the first node, and a host's ids differ from its SoC's. Throws `Error`.
  std::span<std::byte> add_region(RegionId id, std::size_t bytes, Exposure exposure = {});

  /// Replaces any with that id. A call never changes its function midway: it ends as `no_function`
  /// on a node that lacks the old one, which those that had it keep for a second. The SoC and the
  /// clients follow within about 10 ms. Both throw `Error`.
  void load(FunctionId id, const Function& function, const Grant& grant);
  void unload(FunctionId id);

 private:
  friend class Node;
  std::shared_ptr<class Shelf> shelf_;
};

enum class Outcome : std::uint8_t {
  ok,
  /// There is no such function, or no longer the one that the call began with.
  no_function,
  /// A region is not in the function's grant.
  denied,
  /// A region does not exist, or has not those bytes; or an atomic is not aligned.
  out_of_bounds,
  out_of_steps,
  /// It divided by zero, gave a length that its state does not have, or has a memory operation
  /// within a `switch`.
  fault,
  /// The caller's bytes are more than its state, or the message is damaged.
  bad_message,
  /// A node that it needed is not connected. It may have run in part.
  unreachable,
  /// A server had no room for it, as under a flood of datagrams.
  busy,
};

const char* describe(Outcome outcome) noexcept;

struct Result {
  std::uint64_t tag = 0;
  Outcome outcome = Outcome::ok;
  /// Where it ended.
  Place place = Place::host;
  std::uint64_t value = 0;
  /// Valid until the next `poll`.
  std::span<const std::byte> bytes{};
};

using offpath::Address;

struct SteeringOptions {
  /// By `Place`: where the flows are while all is well. They are rounded to tenths.
  std::array<double, 3> shares{1, 0, 0};
  /// A place where calls wait for longer than this, on average, is overloaded.
  std::chrono::nanoseconds threshold = std::chrono::microseconds(200);
};

/// For a SoC that tells its card's switch which flows of datagrams to send it in its host's place.
struct SwitchOptions {
  /// The bridge's OpenFlow socket, such as /var/run/openvswitch/ovsbr1.mgmt.
  std::filesystem::path socket{};
  /// Where clients send: the host's `udp`, by IPv4.
  Address service{};
  /// Of the interface that has the SoC's own `udp` address.
  std::string mac{};
  /// Flow `i` comes from this port plus `i`.
  std::uint16_t first_source_port = 0;
};

struct NodeOptions {
  Place place = Place::host;
  /// `shm`, `tcp` or `rdma`. `endpoint.max_peers` bounds a server's clients.
  std::string transport = "tcp";
  EndpointOptions endpoint{};
  /// Of all nodes, and of the two servers alone; 8 to 256 bytes. Without the second, a host
  /// takes no SoC.
  std::string secret{};
  std::string soc_secret{};
  /// A peer that does not poll for this long is lost. Lost links are made anew.
  std::chrono::nanoseconds patience = std::chrono::seconds(10);

  /// A server's own.
  Address listen{};
  /// The servers that this node calls: a SoC its host, and a client its host and perhaps the SoC.
  std::optional<Address> host{};
  std::optional<Address> soc{};
  /// On both servers: the SoC reaches the host's regions by `doca-dma`, with these options.
  std::optional<EndpointOptions> dma{};

  /// Where a server also takes calls as datagrams, from anyone who can reach it.
  std::optional<Address> udp{};
  std::optional<SwitchOptions> flow_switch{};
  SteeringOptions steering{};
};

/// One thread's part of a client, a SoC or a host. Only one thread at a time may call it, and it
/// works only within `poll`, which a server must call without sleeping.
class Node {
 public:
  /// A client has no use for a registry. Throws `Error`.
  explicit Node(const NodeOptions& options, const Registry& registry = {});
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// Those of `listen` and `udp`, or 0.
  [[nodiscard]] std::uint16_t port() const noexcept;
  [[nodiscard]] std::uint16_t udp_port() const noexcept;

  /// Before the first call: polls until it is connected to its servers. Throws an `Error` with the
  /// reason after `patience`.
  void connect();
  [[nodiscard]] bool can_run_on(Place place) const noexcept;
  /// Why a server or the switch cannot be reached now; empty if all can.
  [[nodiscard]] std::string problem() const;

  /// Where that flow, modulo `kFlows`, should run now.
  [[nodiscard]] Place place_for(std::size_t flow) const noexcept;

  /// Copies `bytes` as the start of the function's state. Each call gets one `Result`. False while
  /// 64 are open in that place: poll, and try again.
  [[nodiscard]] bool call(Place place, FunctionId function, std::span<const std::byte> bytes,
                          std::uint64_t tag = 0);

  /// Serves the peers, and returns this node's own calls that have ended. It waits only to make a
  /// connection (up to 5 s) and to compile a function that it has fetched.
  std::span<const Result> poll();

 private:
  friend struct Backstage;
  explicit Node(std::unique_ptr<class Station> station) noexcept;
  static const std::shared_ptr<Shelf>& shelf_of(const Registry& its) noexcept { return its.shelf_; }

  std::unique_ptr<Station> station_;
};

}  // namespace offpath::active
