/// The structure of an emulated card. docs/emulation.md explains each field. Times are nanoseconds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "offpath/transport.h"

namespace offpath::emu {

enum class Place : std::uint8_t { client, host, soc, baseline };
inline constexpr std::array<std::string_view, 4> kPlaceNames{"client", "host", "soc", "baseline"};

/// Throws `Error` for any other name.
Place place_named(std::string_view name);

enum class Engine : std::uint8_t { rdma, dma };

/// A processor, and what posting and polling cost it.
struct Cpu {
  double cores;
  double per_op;
  double per_doorbell;
  double per_receive;
};

struct Machine {
  Cpu cpu;
  /// Until a message that has landed in memory can be polled.
  double receive_delay;
  double memory_delay;
  double switch_delay;
  double pcie_mtu;
  /// 0 if a cache takes the NIC's accesses.
  std::uint32_t banks;
  std::uint32_t bank_bytes;
  double bank_read;
  double bank_write;
};

/// A slowdown whose mechanism is unknown: ops that meet every condition hold each resource longer.
struct Anomaly {
  double cost = 1;
  std::optional<Place> from{};
  std::optional<Place> to{};
  std::optional<Engine> engine{};
  std::optional<OpCode> op{};
  std::uint64_t above_bytes = 0;
  std::uint64_t up_to_bytes = ~std::uint64_t{0};
  std::uint32_t above_queue_pairs = 0;
  std::uint32_t above_batch = 0;
  /// Only while this other path has ops under way.
  std::optional<std::pair<Place, Place>> beside{};
};

struct CardSpec {
  /// Card time runs at least this many times slower than real time.
  double slowdown;
  struct {
    double bytes_per_s, delay, mtu, header, window;
  } link;
  struct {
    double cores, reserved_cores, per_request, overlap, requests_per_fetch, packets_per_s;
  } nic;
  struct {
    double bytes_per_s, delay, header;
  } pcie;
  struct {
    double per_request, bytes_per_s, delay, per_doorbell;
  } dma;
  Cpu client;
  Machine host;
  Machine soc;
  std::vector<Anomaly> anomalies;

  /// The baseline is the same machine as the host.
  [[nodiscard]] const Machine& machine(Place place) const noexcept {
    return place == Place::soc ? soc : host;
  }
  [[nodiscard]] const Cpu& cpu(Place place) const noexcept {
    return place == Place::client ? client : machine(place).cpu;
  }
};

}  // namespace offpath::emu
