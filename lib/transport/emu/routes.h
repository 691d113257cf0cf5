/// The card's resources, and which of them an op passes in what order.
#pragma once

#include "transport/emu/card_spec.h"

namespace offpath::emu {

/// Each serves one piece of work at a time, in the order of arrival.
enum Resource : std::uint32_t {
  kNoResource,
  kWireIn,
  kWireOut,
  kSharedCores,
  kHostCores,
  kSocCores,
  kPacketEngine,
  kToNic,
  kFromNic,
  kToHost,
  kFromHost,
  kDmaRequests,
  kDmaBytes,
  kBaselineWireIn,
  kBaselineWireOut,
  kBaselineCores,
  kToBaseline,
  kFromBaseline,
  kFirstBank,
};

struct Stage {
  std::uint32_t resource = kNoResource;
  /// How long the resource is held.
  double fixed = 0;
  double per_byte = 0;
  double per_packet = 0;
  double packet_bytes = 1;
  /// Until the next stage; it holds nothing.
  double delay = 0;
  /// NIC cores that may serve instead, and how many times longer they take.
  std::uint32_t reserve = kNoResource;
  double reserve_cost = 1;
  /// The address picks one of this many resources, from `resource` on.
  std::uint32_t banks = 0;
  std::uint32_t bank_bytes = 1;
  /// A send can be polled at its target this long after it has left this stage.
  std::optional<double> arrival{};
};

using Route = std::vector<Stage>;

std::size_t count_resources(const CardSpec& spec) noexcept;

/// `batched` ops are fetched by the NIC; a lone one comes with its doorbell.
Route route_of(const CardSpec& spec, Place from, Place to, Engine engine, OpCode op, bool batched);

}  // namespace offpath::emu
