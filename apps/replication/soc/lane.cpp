#include "soc/lane.h"

#include "system/alignment.h"

namespace offpath::replication {
namespace {

constexpr std::size_t kLanePeers = 8;
constexpr std::size_t kLaneReceives = 32;
/// Another volume may have the lane once its primary has been silent for so long.
constexpr unsigned kSecondsUntilFree = 10;

std::size_t slot_bytes() noexcept {
  return kMostChunkBytes + round_up(Compressor::most_output(), kDiskBlock);
}

RendezvousOptions for_lane(RendezvousOptions options, std::size_t number) {
  if (options.port == 0) return options;
  require_range("the port of the last thread", options.port + number, 1, UINT16_MAX);
  options.port += number;
  return options;
}

}  // namespace

Lane::Lane(const SocOptions& options, std::size_t number, const Wiring& wiring)
    : news_(number == 0 ? options.news : [](const std::string&) {}),
      clock_(wiring.clock),
      memory_(kChunksPerLane * slot_bytes()),
      post_(options.link, {kLanePeers, kLaneReceives}, wiring),
      buffers_(post_.endpoint().register_region(memory_.bytes(), {})),
      porch_(post_, for_lane(options.listen, number)),
      onward_(post_, options.listen.secret),
      fetcher_(post_, buffers_, options.dma, wiring),
      compressor_(options.cards, post_.clock(), options.modelled_bytes_per_s) {
  lanes_.number = number;
}

void Lane::introduce(std::span<const std::uint16_t> ports) {
  lanes_.count = ports.size();
  std::ranges::copy(ports, lanes_.ports.begin());
}

bool Lane::step() {
  const std::span<Arrival> arrivals = post_.poll();
  for (Arrival& arrival : arrivals) take(arrival);
  const std::span<Arrival> copies = fetcher_.poll_dma();
  for (const Arrival& copy : copies) {
    if (copy.is_of_op()) take_op(copy);
  }
  if (onward_.tend() && primary_) post_.send(*primary_, Kind::ready, bytes_in(view_));
  const bool has_admitted = porch_.tend(
      clock_(), [this](PeerId peer) { return peer == primary_ ? Porch::kSilentSeconds : 0; },
      [this](PeerId silent) { drop(silent); });
  fetch_ordered();
  return send_next() || has_admitted || !arrivals.empty() || !copies.empty();
}

void Lane::take(Arrival& arrival) try {
  if (arrival.is_of_op()) return take_op(arrival);
  if (arrival.what == Arrival::What::chunk) return post_.give_back(arrival.tag);
  if (post_.is_void(arrival)) return;
  if (arrival.peer == onward_.peer()) return onward_.take(arrival);
  if (arrival.what == Arrival::What::end) return drop(arrival.peer);
  porch_.hear(arrival.peer);
  arrival.peer == primary_ ? take_from_primary(arrival) : enlist(arrival);
} catch (const Error& error) {
  porch_.refuse(arrival.peer, error.what());
}

void Lane::enlist(Arrival& message) {
  if (message.kind != Kind::enlist) fail("this is a SoC, and not a replica. Name it with --soc.");
  const auto enlistment = message.take<Enlistment>();
  if (enlistment.version != kWireVersion) fail("the SoC is of another release");
  if (primary_ && enlistment.volume != volume_ &&
      porch_.silent_seconds(*primary_) < kSecondsUntilFree) {
    fail("it serves another volume. Start one for each, on ports of its own.");
  }
  if (primary_) drop(*primary_);
  const Blob offer = fetcher_.connect(message.peer, enlistment, message.body);
  primary_ = message.peer;
  volume_ = enlistment.volume;
  compressor_.start_afresh();
  post_.send(message.peer, Kind::lanes, bytes_in(lanes_), offer);
  news_("serves a primary");
}

void Lane::take_from_primary(Arrival& message) {
  if (message.kind == Kind::ping) {
    post_.send(message.peer, Kind::ping);
  } else if (message.kind == Kind::order && orders_.size() < kChunksPerLane) {
    orders_.push_back(message.take<Order>());
  } else if (message.kind == Kind::aim) {
    const auto view = message.take<View>();
    view_ = view.id;
    orders_.clear();
    onward_.dial(view, message.peer);
  } else if (message.kind == Kind::dma) {
    const auto length = std::min(message.take<std::uint64_t>(), std::uint64_t{kMessageBytes});
    if (length > message.body.size()) fail("a message is too short");
    fetcher_.complete_dma(message.body.first(length), message.body.subspan(length));
  } else {
    fail("the SoC did not expect that message");
  }
}

void Lane::drop(PeerId peer) {
  porch_.close(peer);
  if (peer != primary_) return;
  primary_.reset();
  view_ = 0;
  orders_.clear();
  onward_.hang_up();
  fetcher_.disconnect();
  news_("has no primary");
}

void Lane::fetch_ordered() try {
  for (std::size_t number = 0; number < slots_.size() && !orders_.empty(); ++number) {
    if (slots_[number].stage != Slot::Stage::free) continue;
    const Order order = orders_.front();
    orders_.pop_front();
    fetcher_.start(order, number * slot_bytes(), number);
    slots_[number] = {Slot::Stage::fetching, order, {view_, 0}};
  }
} catch (const Error& error) {
  if (primary_) porch_.refuse(*primary_, error.what());
}

void Lane::take_op(const Arrival& op) {
  Slot& slot = slots_[op.tag];
  const bool was_fetching = std::exchange(slot.stage, Slot::Stage::free) == Slot::Stage::fetching;
  if (!primary_ || slot.delivery.view != view_) return;
  if (op.what == Arrival::What::failed) {
    if (was_fetching) porch_.refuse(*primary_, "it cannot read the log");
  } else if (was_fetching) {
    slot.stage = Slot::Stage::fetched;
  } else {
    post_.send(*primary_, Kind::done, bytes_in(slot.delivery));
  }
}

/// One at a time, so that the others are fetched and sent meanwhile.
bool Lane::send_next() {
  const auto turn = [](const Slot& slot) {
    return slot.stage == Slot::Stage::fetched ? slot.order.position : UINT64_MAX;
  };
  const std::size_t number = std::ranges::min_element(slots_, {}, turn) - slots_.begin();
  Slot& slot = slots_[number];
  if (slot.stage != Slot::Stage::fetched) return false;
  slot.stage = Slot::Stage::free;
  const std::optional<PeerId> replica = onward_.peer();
  if (!replica || slot.delivery.view != view_) return true;
  const std::size_t offset = number * slot_bytes();
  const std::size_t deflated = compressor_.deflate(
      buffers_.bytes.subspan(offset, slot.order.length),
      buffers_.bytes.subspan(offset + kMostChunkBytes, slot_bytes() - kMostChunkBytes));
  const Segment chunk = deflated > 0 ? buffers_.segment(offset + kMostChunkBytes, deflated)
                                     : buffers_.segment(offset, slot.order.length);
  slot.stage = Slot::Stage::sending;
  slot.delivery.bytes = chunk.length;
  post_.send_chunk(*replica, chunk, ChunkLabel::of(slot.order.position, deflated > 0), number);
  return true;
}

}  // namespace offpath::replication
