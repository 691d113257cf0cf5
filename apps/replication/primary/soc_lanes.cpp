#include "primary/soc_lanes.h"

namespace offpath::replication {

SocLanes::SocLanes(Post& post, const Region& log, std::uint64_t volume,
                   const VolumeOptions& options, const Wiring& wiring)
    : post_(post),
      options_(options),
      server_(options.soc.value_or(Server{})),
      enlistment_{kWireVersion, options.dma_transport.empty() ? 0U : 1U, volume,
                  log.bytes.size() - DurableLog::kLongestRun},
      descriptor_(log.descriptor),
      bulletin_(options.news, "soc " + name_of(server_)),
      beats_(options.patience.count() / kBeatsPerPatience) {
  if (options.dma_transport.empty()) return;
  dma_.emplace(Link{options.dma_transport, options.dma_endpoint},
               Post::Sizes{.peers = 2 * kMaxLanes}, wiring);
  dma_descriptor_ = dma_->endpoint().register_region(log.bytes, {.read = true}).descriptor;
}

void SocLanes::tend(Nanos time, const View* view) try {
  if (view != nullptr && std::exchange(view_, view->id) != view->id) has_carried_ = false;
  if (view == nullptr) view_ = 0;
  if (beats_.beats(time) && beats_until_dialling_ > 0) --beats_until_dialling_;
  if (!options_.soc || beats_until_dialling_ > 0) return;
  if (lanes_.empty()) lanes_.emplace_back(post_, server_, options_);
  for (Remote& lane : lanes_) tend_lane(lane, time, view);
  if (dma_ && dma_->endpoint().capabilities().target_must_poll) poll_dma();
} catch (const Error& error) {
  drop(error.what());
}

void SocLanes::tend_lane(Remote& lane, Nanos time, const View* view) {
  if (lane.contact.tend(time)) lane.contact.send(Kind::enlist, bytes_in(enlistment_), descriptor_);
  if (!lane.is_enlisted || view == nullptr || lane.aimed_at == view->id) return;
  lane.aimed_at = view->id;
  lane.orders = 0;
  lane.contact.send(Kind::aim, bytes_in(*view));
}

bool SocLanes::take(Arrival& arrival) {
  const auto lane = std::ranges::find_if(
      lanes_, [&](const Remote& each) { return each.contact.peer() == arrival.peer; });
  if (lane == lanes_.end()) return false;
  try {
    take_message(*lane, arrival);
  } catch (const Error& error) {
    drop(error.what(), arrival.kind == Kind::refusal ? kBeatsPerPatience : 1);
  }
  return true;
}

void SocLanes::take_message(Remote& lane, Arrival& message) {
  lane.contact.hear(message);
  if (message.kind == Kind::done) {
    const auto delivery = message.take<Delivery>();
    if (delivery.view != lane.aimed_at) return;
    if (lane.orders-- == 0) fail("it has done more than it was asked");
    bytes_sent_ += delivery.bytes;
  } else if (message.kind == Kind::lanes && !lane.is_enlisted) {
    take_lanes(lane, message);
  } else if (message.kind == Kind::ready) {
    lane.ready_for = message.take<std::uint64_t>();
    if (!is_ready()) return;
    const char* dma = has_dma_ ? ", with DMA" : dma_ ? ", but it was started without DMA" : "";
    bulletin_.tell(
        text("live, on {} thread{}{}", lanes_.size(), lanes_.size() > 1 ? "s" : "", dma));
  } else if (message.kind == Kind::trouble) {
    if (message.take<std::uint64_t>() != view_) return;
    fail("it cannot reach the first replica: {}", reason_in(message.body));
  } else if (message.kind != Kind::ping) {
    fail("it is not a SoC");
  }
}

void SocLanes::take_lanes(Remote& lane, Arrival& message) {
  const auto all = message.take<Lanes>();
  require_range("its number of threads", all.count, 1, kMaxLanes);
  if (&lane == &lanes_.front()) {
    if (all.number != 0) fail("that is the port of a later thread. Use port {}.", all.ports[0]);
    has_dma_ = dma_ && !message.body.empty();
    while (lanes_.size() < all.count) {
      lanes_.emplace_back(post_, Server{server_.address, all.ports[lanes_.size()]}, options_);
    }
  }
  lane.is_enlisted = true;
  if (!dma_ || !has_dma_) return;
  Handshake answer = dma_->endpoint().accept(message.body);
  dma_->open(lane.dma_peer.emplace(answer.peer));
  const std::uint64_t length = answer.blob.size();
  answer.blob.insert(answer.blob.end(), dma_descriptor_.begin(), dma_descriptor_.end());
  lane.contact.send(Kind::dma, bytes_in(length), answer.blob);
}

void SocLanes::drop(const std::string& why, unsigned beats_out) {
  for (const Remote& lane : lanes_) {
    // Only a new view makes the replica let go of a connection that RDMA never reports as dead.
    was_lost_from_view_ |= view_ != 0 && lane.ready_for == view_;
    if (dma_ && lane.dma_peer) dma_->close(*lane.dma_peer);
  }
  poll_dma();
  lanes_.clear();
  beats_until_dialling_ = beats_out;
  has_carried_ = false;
  bulletin_.tell("left out, and the host carries on: " + why);
}

/// This end starts nothing, but frees the ids of closed connections.
void SocLanes::poll_dma() {
  if (!dma_) return;
  dma_->poll();
  if (ModelClock* model = dma_->clock().model()) model->rest();
}

bool SocLanes::is_ready() const noexcept {
  const auto is_aimed = [this](const Remote& lane) { return lane.ready_for == view_; };
  return view_ != 0 && !lanes_.empty() && std::ranges::all_of(lanes_, is_aimed);
}

bool SocLanes::order(const Order& order) {
  // Among lanes that are equally busy, each has its turn.
  std::size_t best = (last_lane_ + 1) % lanes_.size();
  for (std::size_t step = 2; step <= lanes_.size(); ++step) {
    const std::size_t each = (last_lane_ + step) % lanes_.size();
    if (lanes_[each].orders < lanes_[best].orders) best = each;
  }
  Remote& lane = lanes_[best];
  if (lane.orders == kChunksPerLane) return false;
  last_lane_ = best;
  ++lane.orders;
  has_carried_ = true;
  lane.contact.send(Kind::order, bytes_in(order));
  return true;
}

}  // namespace offpath::replication
