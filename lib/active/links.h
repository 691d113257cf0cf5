#pragma once

#include "active/invocations.h"
#include "active/memory_port.h"
#include "channel/port.h"
#include "system/fifo.h"

namespace offpath::active {

/// A node's connections: their making and ending, and what it learns of the servers' regions.
class Links {
 public:
  /// Calls that are open with one peer.
  static constexpr std::size_t kMostCalls = 64;
  /// In the tag of a request that is no call, beside its `Kind`.
  static constexpr std::uint64_t kControl = std::uint64_t{1} << 63U;
  static std::uint64_t tag_of(Kind kind) noexcept {
    return kControl | static_cast<std::uint64_t>(kind);
  }

  /// The other end of a connection.
  struct Neighbour {
    std::uint32_t epoch = 0;
    /// Empty until it has said what it is.
    std::optional<Place> place{};
    MemoryPort* memory = nullptr;
    std::optional<PeerId> memory_peer{};
  };

  /// The way to a server.
  struct Server {
    std::optional<PeerId> peer;
    /// Its regions are known.
    bool is_ready = false;
    Port::Call call;
  };

  /// How another node's region is reached.
  struct Remote {
    Place owner = Place::host;
    std::optional<RemoteRegion> direct{};
    bool may_write = false;
  };

  /// Throws `Error`.
  Links(const NodeOptions& options, Shelf& shelf, Invocations& invocations,
        const PortWiring& wiring);

  [[nodiscard]] Port& port() noexcept { return port_; }
  [[nodiscard]] const Port& port() const noexcept { return port_; }
  [[nodiscard]] std::span<const std::unique_ptr<MemoryPort>> memory_ports() const noexcept {
    return memory_ports_;
  }
  [[nodiscard]] const RegionViews& regions() const noexcept { return regions_; }
  [[nodiscard]] const Remote& remote(RegionId id) const noexcept { return remotes_[id]; }
  [[nodiscard]] const Neighbour& neighbour(PeerId peer) const noexcept { return neighbours_[peer]; }
  /// Null unless it is ready.
  [[nodiscard]] const Neighbour* server(Place place) const noexcept;
  [[nodiscard]] std::optional<Place> server_at(PeerId peer) const noexcept;
  [[nodiscard]] std::string problem() const;

  /// Lets callers in, and calls the servers that it lacks.
  void tend(Nanos time);
  Sent ask(Place server, Bytes message, std::uint64_t tag) noexcept;
  /// Its `disconnect` follows.
  void hang_up(PeerId peer, std::string why, Nanos time);

  /// For a `hello`, an `attach` or a `region`, and for their answers. Both throw `Error`.
  Bytes answer(PeerId peer, const Header& header, Bytes body, Draft& draft);
  void take_answer(PeerId peer, Kind asked, Bytes body, Draft& draft);
  /// Returns which server that was, if any.
  std::optional<Place> note_end(PeerId peer, Status status, Nanos time);
  void note_end(const MemoryPort& memory, PeerId memory_peer, Nanos time);

 private:
  Server& way_to(Place place) noexcept { return servers_[static_cast<std::size_t>(place)]; }
  Bytes welcome(PeerId peer, Bytes body, Draft& draft);
  void ask_for_region(Place server, std::uint16_t from, Draft& draft) noexcept;
  void learn_region(Place server, const RegionNote& note, Bytes descriptor);

  const NodeOptions& options_;
  const std::deque<Shelf::OwnRegion>& own_regions_;
  Port port_;
  std::vector<std::unique_ptr<MemoryPort>> memory_ports_;
  /// Two of those, or null. A client's own is the second.
  MemoryPort* for_clients_ = nullptr;
  MemoryPort* for_servers_ = nullptr;
  std::vector<Neighbour> neighbours_;
  std::array<Server, 2> servers_;
  RegionViews regions_{};
  std::array<Remote, kMaxRegion + 1> remotes_{};
};

const char* name_of(Place place) noexcept;

}  // namespace offpath::active
