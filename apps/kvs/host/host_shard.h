#pragma once

#include "host/soc_keeper.h"
#include "wire/door.h"

namespace offpath::kvs {

struct HostOptions {
  Link link{};
  /// For a SoC that reads by DMA.
  std::optional<Link> dma{};
  /// Further shards take the next ports, or any if this is 0.
  RendezvousOptions listen{};
  /// Each has a thread, and its part of the keys and the memory.
  std::size_t shards = 1;
  /// For the index and the items.
  std::size_t memory_bytes = 256U << 20U;
  /// The most that it holds. 0 means one for every 128 bytes of memory.
  std::size_t keys = 0;
  Nanos lease_term = 200 * kMillisecond;
};

/// Of each shard. Throws `Error` if the options do not fit together.
Geometry geometry_for(const HostOptions& options, std::uint64_t seed);

/// One thread's part of the host server.
class HostShard {
 public:
  /// Listens. Throws `Error`.
  HostShard(const HostOptions& options, std::size_t shard, const Geometry& geometry,
            Wiring wiring = {});

  [[nodiscard]] std::uint16_t port() const noexcept { return door_.port(); }
  [[nodiscard]] const Exchange& exchange() const noexcept { return exchange_; }

  /// Both before the first step. `ports` are those of all shards. `load` passes over the keys of
  /// other shards, and is false if there is no room.
  void introduce(std::span<const std::uint16_t> ports);
  bool load(Item item) noexcept;

  /// Does what has come, and says whether there was anything.
  bool step();

 private:
  void hash_and_prefetch(std::span<const Arrival> arrivals);
  void serve(const Arrival& request, std::uint64_t hash);
  void take_message(const Arrival& message, std::uint64_t hash);

  Wiring wiring_;
  Exchange exchange_;
  Region region_;
  Table table_;
  SocKeeper keeper_;
  Door door_;
  HostWelcome welcome_;
  std::vector<std::uint64_t> hashes_;
};

}  // namespace offpath::kvs
