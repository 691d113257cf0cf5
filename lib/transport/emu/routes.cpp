#include "transport/emu/routes.h"

#include <algorithm>

#include "system/clock.h"
#include "system/failure.h"
#include "transport/op_rules.h"

namespace offpath::emu {
namespace {

bool is_on_card(Place place) noexcept { return place == Place::host || place == Place::soc; }

/// The NIC's link to the switch is shared by host and SoC. A client has only delays: it stands for
/// as many machines as it takes.
class RouteBuilder {
 public:
  explicit RouteBuilder(const CardSpec& spec) : spec_(spec), route_(1) {}

  Route by_rdma(Place from, Place to, OpCode op, bool batched) && {
    const bool inside = is_on_card(from) && is_on_card(to);
    wait(one_way(from) + (batched ? round_trip(from) : 0));
    const double fetching = batched ? round_trip(from) / spec_.nic.requests_per_fetch : 0;
    process(from, inside ? to : from, fetching);
    if (carries_payload(op)) {
      fetch(from, false);
      cross(from, to, true);
      process(to, to, 0);
      store(to, op == OpCode::write);
      if (op == OpCode::send) land(to);
      cross(to, from, false);
      wait(one_way(from));
    } else {
      cross(from, to, false);
      process(to, to, 0);
      fetch(to, true);
      cross(to, from, true);
      store(from, false);
    }
    return std::move(route_);
  }

  /// It crosses the host's link, and never the NIC's.
  Route by_dma(OpCode op) && {
    wait(spec_.pcie.delay);
    add({.resource = kDmaRequests, .fixed = spec_.dma.per_request, .delay = spec_.dma.delay});
    add({.resource = kDmaBytes, .per_byte = kSecond / spec_.dma.bytes_per_s});
    pcie(op == OpCode::read ? kFromHost : kToHost, Place::host);
    wait(op == OpCode::read ? round_trip(Place::host) : 2 * one_way(Place::host));
    return std::move(route_);
  }

 private:
  void add(const Stage& stage) { route_.push_back(stage); }
  void wait(double delay) { route_.back().delay += delay; }

  [[nodiscard]] double one_way(Place place) const noexcept {
    return spec_.pcie.delay + (is_on_card(place) ? spec_.machine(place).switch_delay : 0);
  }
  [[nodiscard]] double round_trip(Place place) const noexcept {
    return 2 * one_way(place) + spec_.machine(place).memory_delay;
  }

  /// A NIC core is held for its own work, and for a share of its waits for the memory of `place`.
  void process(Place place, Place destination, double more_waiting) {
    const auto& nic = spec_.nic;
    if (place == Place::client) return wait(nic.per_request);
    const double work = nic.per_request + (round_trip(place) + more_waiting) / nic.overlap;
    if (place == Place::baseline) {
      return add({.resource = kBaselineCores, .fixed = work / nic.cores, .delay = nic.per_request});
    }
    const double shared = nic.cores - 2 * nic.reserved_cores;
    add({.resource = kSharedCores, .fixed = work / shared, .delay = nic.per_request});
    if (nic.reserved_cores == 0) return;
    route_.back().reserve = destination == Place::host ? kHostCores : kSocCores;
    route_.back().reserve_cost = shared / nic.reserved_cores;
  }

  void pcie(Resource link, Place place) {
    const double per_byte = kSecond / spec_.pcie.bytes_per_s;
    add({.resource = link,
         .per_byte = per_byte,
         .per_packet = per_byte * spec_.pcie.header,
         .packet_bytes = spec_.machine(place).pcie_mtu});
  }

  void packets(Place place) {
    add({.resource = kPacketEngine,
         .per_packet = kSecond / spec_.nic.packets_per_s,
         .packet_bytes = spec_.machine(place).pcie_mtu});
  }

  void bank(Place place, double Machine::*cost) {
    const Machine& machine = spec_.machine(place);
    if (!is_on_card(place) || machine.banks == 0) return;
    add({.resource = kFirstBank + (place == Place::soc ? spec_.host.banks : 0),
         .fixed = machine.*cost,
         .banks = machine.banks,
         .bank_bytes = machine.bank_bytes});
  }

  /// From memory to the NIC. Only an op's remote address is known, and so only its bank.
  void fetch(Place place, bool addressed) {
    // What a client sends is small enough to come with the request, or is fetched ahead.
    if (place == Place::client) return;
    wait(round_trip(place));
    if (addressed) bank(place, &Machine::bank_read);
    if (place == Place::baseline) return pcie(kFromBaseline, place);
    if (place == Place::host) pcie(kFromHost, place);
    pcie(kToNic, place);
    packets(place);
  }

  void store(Place place, bool addressed) {
    if (place == Place::baseline) pcie(kToBaseline, place);
    if (is_on_card(place)) {
      packets(place);
      pcie(kFromNic, place);
      if (place == Place::host) pcie(kToHost, place);
      if (addressed) bank(place, &Machine::bank_write);
    }
    wait(one_way(place));
  }

  void land(Place place) {
    route_.back().arrival =
        route_.back().delay + (place == Place::client ? 0 : spec_.machine(place).receive_delay);
  }

  void cross(Place from, Place to, bool with_payload) {
    if (is_on_card(from) && is_on_card(to)) return;
    if (from != Place::client) wire(is_on_card(from) ? kWireOut : kBaselineWireOut, with_payload);
    wait(spec_.link.delay);
    if (to != Place::client) wire(is_on_card(to) ? kWireIn : kBaselineWireIn, with_payload);
  }

  void wire(Resource direction, bool with_payload) {
    const double per_byte = kSecond / spec_.link.bytes_per_s;
    const double header = per_byte * spec_.link.header;
    if (!with_payload) return add({.resource = direction, .fixed = header});
    add({.resource = direction,
         .per_byte = per_byte,
         .per_packet = header,
         .packet_bytes = spec_.link.mtu});
  }

  const CardSpec& spec_;
  Route route_;
};

}  // namespace

Place place_named(std::string_view name) {
  const auto* found = std::find(kPlaceNames.begin(), kPlaceNames.end(), name);
  if (found == kPlaceNames.end()) fail("an emulated card has no \"{}\"", name);
  return static_cast<Place>(found - kPlaceNames.begin());
}

std::size_t count_resources(const CardSpec& spec) noexcept {
  return kFirstBank + spec.host.banks + spec.soc.banks;
}

Route route_of(const CardSpec& spec, Place from, Place to, Engine engine, OpCode op, bool batched) {
  return engine == Engine::dma ? RouteBuilder(spec).by_dma(op)
                               : RouteBuilder(spec).by_rdma(from, to, op, batched);
}

}  // namespace offpath::emu
