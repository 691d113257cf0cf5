#include "primary/dispatcher.h"

namespace offpath::replication {
namespace {

/// Twice, for connections that are closing.
constexpr std::size_t kPrimaryPeers = 2 * (kMaxReplicas + kMaxLanes);
constexpr std::size_t kPrimaryReceives = 128;
constexpr std::size_t kMostDirectSends = 16;
/// Longer than silence takes to tell, since that knows whom to blame.
constexpr unsigned kBeatsForChunk = 3 * kBeatsPerPatience;
/// The SoC may make up for this much time in which it did not use its budget.
constexpr Nanos kBudgetBurst = 200 * kMicrosecond;

}  // namespace

Dispatcher::Dispatcher(Journal& journal, Quorum& quorum, Copier& copier, Routing routing,
                       const VolumeOptions& options, const Wiring& wiring)
    : log_(journal.store().log()),
      clock_(wiring.clock),
      routing_(std::move(routing)),
      post_({options.transport, options.endpoint}, {kPrimaryPeers, kPrimaryReceives}, wiring),
      ring_(post_.endpoint().register_region(log_.memory(), {.read = options.soc.has_value()})),
      chain_(post_, journal.store(), quorum, copier, options),
      soc_(post_, ring_, journal.store().identity().volume, options, wiring),
      beats_(options.patience.count() / kBeatsPerPatience) {}

/// A model takes a poll to mean that the thread has done all that it could, so that comes second.
bool Dispatcher::step() {
  const bool has_sent = tend();
  const std::span<Arrival> arrivals = post_.poll();
  for (Arrival& arrival : arrivals) take(arrival);
  if (!arrivals.empty()) tend();
  return has_sent || !arrivals.empty();
}

void Dispatcher::take(Arrival& arrival) {
  if (arrival.is_of_op()) {
    --direct_sends_;
    return;
  }
  if (arrival.what == Arrival::What::chunk) post_.give_back(arrival.tag);
  if (!post_.is_void(arrival) && !chain_.take(arrival)) soc_.take(arrival);
}

bool Dispatcher::tend() {
  const Nanos time = clock_();
  seen_synced_ = log_.synced().position;
  if (beats_.beats(time)) watch_flow();
  if (soc_.take_loss()) chain_.renew_view();
  chain_.tend(time);
  const std::optional<Chain::Entrance> entrance = chain_.entrance();
  soc_.tend(time, entrance ? &entrance->view : nullptr);
  if (!entrance) return false;
  if (std::exchange(view_, entrance->view.id) != view_) {
    sent_ = entrance->view.start;
    chunks_sent_ = chunks_arrived_ = 0;
  }
  if (std::exchange(chunks_arrived_, chain_.chunks_at_last()) != chunks_arrived_) beats_.hear();
  return send_chunks(*entrance);
}

/// For a way that is cut between two servers that both still answer.
void Dispatcher::watch_flow() {
  if (!chain_.entrance() || chunks_arrived_ >= chunks_sent_) beats_.hear();
  if (beats_.silent_beats() <= kBeatsForChunk) return;
  beats_.hear();
  if (soc_.has_carried() && chain_.chunks_at_first() < chunks_sent_) {
    soc_.drop("its chunks do not arrive", 5 * kBeatsPerPatience);
  } else {
    chain_.evict_short_of(chunks_sent_);
  }
}

bool Dispatcher::send_chunks(const Chain::Entrance& entrance) {
  const std::size_t chunk_bytes = std::min(routing_.chunk_bytes(), entrance.largest_chunk) / 8 * 8;
  const Position limit = chain_.limit();
  const Position before = sent_;
  while (sent_ < seen_synced_ && chunks_sent_ < chunks_arrived_ + kChunksUnderWay) {
    const std::size_t length = std::min<Position>(chunk_bytes, seen_synced_ - sent_);
    if (sent_ + length > limit || !send_chunk(entrance, length)) break;
    sent_ += length;
    ++chunks_sent_;
  }
  return sent_ != before;
}

bool Dispatcher::send_chunk(const Chain::Entrance& entrance, std::size_t length) {
  unsigned open = bit_of(Alternative::host_direct);
  if (soc_.is_ready()) {
    open |= bit_of(Alternative::soc_rdma) | (soc_.has_dma() ? bit_of(Alternative::soc_dma) : 0);
  }
  const bool is_kept = chosen_ && (open & bit_of(*chosen_)) != 0;
  const Alternative way = is_kept ? *chosen_ : routing_.choose(open, post_.clock().now());
  chosen_ = way;
  if (way == Alternative::host_direct) {
    if (direct_sends_ == kMostDirectSends) return false;
    ++direct_sends_;
    post_.send_chunk(entrance.peer, ring_.segment(sent_ % log_.capacity(), length),
                     ChunkLabel::of(sent_, false), 0);
  } else if (!order_fetch(way, length)) {
    return false;
  }
  carried_[static_cast<std::size_t>(way)] += length;
  chosen_.reset();
  return true;
}

bool Dispatcher::order_fetch(Alternative alternative, std::size_t length) {
  Nanos& from = in_budget_from_[static_cast<std::size_t>(alternative)];
  const Nanos time = post_.clock().now();
  if (time < from) {
    post_.clock().set_alarm(from);
    return false;
  }
  const std::uint32_t by_dma = alternative == Alternative::soc_dma ? 1 : 0;
  if (!soc_.order({sent_, static_cast<std::uint32_t>(length), by_dma})) return false;
  if (const double budget = routing_.budget_bytes_per_s(alternative); budget >= 1) {
    from = std::max(from, time - kBudgetBurst) + static_cast<Nanos>(1e9 * length / budget);
  }
  return true;
}

}  // namespace offpath::replication
