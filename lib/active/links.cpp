#include "active/links.h"

#include <algorithm>
#include <utility>

#include "system/sockets.h"

namespace offpath::active {
namespace {

constexpr std::array kServers{Place::host, Place::soc};
/// Of a window: for a status, a fetch, and the making of the link.
constexpr std::size_t kControlRoom = 3;
/// The servers, and connections that are closing.
constexpr std::size_t kSparePeers = 4;

ChannelOptions terms_of(const NodeOptions& options) {
  if (options.transport != "shm" && options.transport != "tcp" && options.transport != "rdma") {
    fail("active messages run over shm, tcp or rdma, and not over {}", options.transport);
  }
  ChannelOptions terms{kMaxMessageBytes, Links::kMostCalls + kControlRoom, options.patience};
  terms.endpoint = options.endpoint;
  terms.endpoint.max_peers =
      (options.place == Place::client ? 0 : options.endpoint.max_peers) + kSparePeers;
  return terms;
}

bool is_same_secret(Bytes given, std::string_view secret) noexcept {
  std::byte difference{given.size() != secret.size() || secret.empty()};
  for (std::size_t i = 0; i < std::min(given.size(), secret.size()); ++i)
    difference |= given[i] ^ bytes_of(secret)[i];
  return difference == std::byte{};
}

}  // namespace

const char* name_of(Place place) noexcept {
  return place == Place::host ? "host" : place == Place::soc ? "SoC" : "client";
}

Links::Links(const NodeOptions& options, Shelf& shelf, Invocations& invocations,
             const PortWiring& wiring)
    : options_(options),
      own_regions_(shelf.seal()),
      port_(options.transport, terms_of(options),
            options.place == Place::client ? std::nullopt : std::optional(options.listen),
            options.secret, wiring),
      neighbours_(terms_of(options).endpoint.max_peers) {
  using Audience = MemoryPort::Audience;
  const bool is_client = options.place == Place::client;
  const auto open = [&](bool by_dma, std::size_t peers, Audience audience) {
    EndpointOptions its = by_dma ? *options.dma : options.endpoint;
    if (options.transport == "tcp" && !by_dma && !is_client && its.address.empty())
      its.address = options.listen.address;
    its.max_peers = peers;
    its.receive_depth = 1;
    const auto frames =
        audience == Audience::clients ? std::span<std::byte>() : invocations.frames();
    return memory_ports_
        .emplace_back(
            std::make_unique<MemoryPort>(wiring.open(by_dma ? "doca-dma" : options.transport, its),
                                         frames, invocations.capacity(), own_regions_, audience))
        .get();
  };
  if (is_client && !own_regions_.empty()) fail("a client has no regions");
  if (std::ranges::any_of(own_regions_, [](auto& its) { return its.exposure != Exposure::none; })) {
    for_clients_ = open(false, neighbours_.size(), Audience::clients);
  }
  if (is_client || !options.soc_secret.empty()) {
    const bool by_dma = options.dma && !is_client;
    // Only the SoC can start a DMA.
    for_servers_ =
        open(by_dma, kSparePeers,
             by_dma && options.place == Place::soc ? Audience::nobody : Audience::server);
  }
  for (const auto& each : own_regions_)
    regions_[each.id] = {each.memory.bytes().size(), each.memory.bytes().data()};
  for (const auto& [place, address] :
       {std::pair(Place::host, options.host), {Place::soc, options.soc}}) {
    if (!address) continue;
    require_numeric_address(address->address);
    require_range("a server's port", address->port, 1, UINT16_MAX);
    way_to(place).call.addresses = {*address};
  }
}

const Links::Neighbour* Links::server(Place place) const noexcept {
  if (place == Place::client) return nullptr;
  const Server& its = servers_[static_cast<std::size_t>(place)];
  return its.is_ready && its.peer ? &neighbours_[*its.peer] : nullptr;
}

std::optional<Place> Links::server_at(PeerId peer) const noexcept {
  for (const Place place : kServers) {
    if (servers_[static_cast<std::size_t>(place)].peer == peer) return place;
  }
  return std::nullopt;
}

std::string Links::problem() const {
  for (const Place place : kServers) {
    const Server& its = servers_[static_cast<std::size_t>(place)];
    if (its.is_ready || its.call.addresses.empty()) continue;
    return text("cannot reach the {}: {}", name_of(place),
                its.call.failure.empty() ? "it has not answered yet" : its.call.failure);
  }
  return {};
}

void Links::tend(Nanos time) {
  port_.admit(nullptr);
  for (const Place place : kServers) {
    Server& its = way_to(place);
    if (its.peer || its.call.addresses.empty() || !(its.peer = port_.dial(its.call, time)))
      continue;
    neighbours_[*its.peer].place = place;
    const bool is_soc = options_.place == Place::soc;
    Draft draft;
    const Hello hello{options_.place, place, is_soc && options_.dma};
    ask(place,
        draft.of({.kind = Kind::hello}, bytes_in(hello),
                 is_soc ? bytes_of(options_.soc_secret) : Bytes()),
        tag_of(Kind::hello));
  }
}

Sent Links::ask(Place server, Bytes message, std::uint64_t tag) noexcept {
  const std::optional<PeerId> peer = way_to(server).peer;
  return peer ? port_.channel().request(*peer, message, tag) : Sent::no;
}

void Links::hang_up(PeerId peer, std::string why, Nanos time) {
  port_.channel().disconnect(peer);
  neighbours_[peer].place.reset();
  if (const std::optional<Place> place = server_at(peer)) {
    Server& its = way_to(*place);
    its.is_ready = false;
    if (!its.call.addresses.empty()) Port::note_failure(its.call, time, std::move(why));
  }
}

Bytes Links::welcome(PeerId peer, Bytes body, Draft& draft) {
  Neighbour& its = neighbours_[peer];
  const std::optional<Hello> hello = take<Hello>(body);
  if (!hello || its.place) fail("that is no greeting");
  if (hello->called != options_.place) fail("a {} listens there", name_of(options_.place));
  if (hello->caller != Place::client) {
    if (options_.place != Place::host || !is_same_secret(body, options_.soc_secret)) {
      fail("soc_secret differs from the host's");
    }
    if ((hello->uses_dma != 0) != options_.dma.has_value())
      fail("only one of the host and the SoC has `dma`");
    if (way_to(Place::soc).peer) fail("this thread of the host has a SoC");
    way_to(Place::soc).peer = peer;
  }
  its.place = hello->caller == Place::client ? Place::client : Place::soc;
  its.memory = its.place == Place::client ? for_clients_ : for_servers_;
  if (its.memory == nullptr) return draft.of({.kind = Kind::hello});
  const Handshake offer = its.memory->endpoint().offer();
  its.memory_peer = offer.peer;
  return draft.of({.kind = Kind::hello}, offer.blob);
}

Bytes Links::answer(PeerId peer, const Header& header, Bytes body, Draft& draft) {
  if (header.kind == Kind::hello) return welcome(peer, body, draft);
  const Neighbour& its = neighbours_[peer];
  if (!its.place) fail("it has not greeted");
  if (header.kind == Kind::attach && its.memory_peer) {
    its.memory->endpoint().complete(*its.memory_peer, body);
    if (its.place == Place::soc) ask_for_region(Place::soc, 0, draft);
    return draft.of({.kind = Kind::attach});
  }
  if (header.kind != Kind::region) fail("that is no request");
  for (std::uint32_t id = header.number; id <= kMaxRegion; ++id) {
    const auto own = std::ranges::find(own_regions_, id, &Shelf::OwnRegion::id);
    if (own == own_regions_.end()) continue;
    const RegionNote note{regions_[id].size, id,
                          its.place != Place::client || own->exposure == Exposure::read_and_write};
    return draft.of({.kind = Kind::region}, bytes_in(note),
                    its.memory != nullptr ? its.memory->descriptor_of(id) : Bytes());
  }
  return draft.of({.kind = Kind::region}, bytes_in(RegionNote{}));
}

void Links::ask_for_region(Place server, std::uint16_t from, Draft& draft) noexcept {
  ask(server, draft.of({.kind = Kind::region, .number = from}), tag_of(Kind::region));
}

void Links::take_answer(PeerId peer, Kind asked, Bytes body, Draft& draft) {
  Neighbour& its = neighbours_[peer];
  if (!its.place) return;
  const Place server = *its.place;
  if (asked == Kind::hello && !body.empty()) {
    const Handshake answer = for_servers_->endpoint().accept(body);
    its.memory = for_servers_;
    its.memory_peer = answer.peer;
    ask(server, draft.of({.kind = Kind::attach}, answer.blob), tag_of(Kind::attach));
  } else if (asked != Kind::region) {
    ask_for_region(server, 0, draft);
  } else if (const auto note = take<RegionNote>(body).value_or(RegionNote{}); note.size > 0) {
    learn_region(server, note, body);
    ask_for_region(server, note.id + 1, draft);
  } else {
    way_to(server).is_ready = true;
    Port::note_success(way_to(server).call);
  }
}

void Links::learn_region(Place server, const RegionNote& note, Bytes descriptor) {
  require_range("a region's id", note.id, 0, kMaxRegion);
  // The SoC finds the same, and has a `problem` to tell it by.
  if (regions_[note.id].size != 0 && options_.place == Place::host) return;
  if (regions_[note.id].size != 0) fail("both the host and the SoC have a region {}", note.id);
  const Neighbour& its = neighbours_[way_to(server).peer.value_or(0)];
  Remote remote{server, std::nullopt, note.may_write != 0};
  if (!descriptor.empty() && its.memory_peer && its.memory->can_post()) {
    remote.direct = its.memory->endpoint().import_region(*its.memory_peer, descriptor);
  }
  regions_[note.id].size = note.size;
  remotes_[note.id] = remote;
}

std::optional<Place> Links::note_end(PeerId peer, Status status, Nanos time) {
  Neighbour& its = neighbours_[peer];
  if (its.place) hang_up(peer, describe(status), time);
  if (its.memory_peer) its.memory->endpoint().disconnect(*its.memory_peer);
  its = {its.epoch + 1};
  const std::optional<Place> place = server_at(peer);
  if (!place) return std::nullopt;
  way_to(*place).peer.reset();
  for (std::size_t id = 0; id <= kMaxRegion; ++id) {
    if (regions_[id].local != nullptr || remotes_[id].owner != place) continue;
    regions_[id] = {};
    remotes_[id] = {};
  }
  return place;
}

void Links::note_end(const MemoryPort& memory, PeerId memory_peer, Nanos time) {
  for (std::size_t peer = 0; peer < neighbours_.size(); ++peer) {
    Neighbour& its = neighbours_[peer];
    if (its.memory != &memory || its.memory_peer != memory_peer) continue;
    its.memory_peer.reset();
    hang_up(peer, "the connection for one-sided ops has ended", time);
  }
}

}  // namespace offpath::active
