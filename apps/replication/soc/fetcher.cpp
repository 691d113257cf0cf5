#include "soc/fetcher.h"

#include <algorithm>

namespace offpath::replication {

Fetcher::Fetcher(Post& post, const Region& buffers, const std::optional<Link>& dma,
                 const Wiring& wiring)
    : post_(post), buffers_(buffers) {
  if (!dma) return;
  dma_.emplace(*dma, Post::Sizes{.peers = 4}, wiring);
  if (!dma_->endpoint().capabilities().one_sided) {
    fail("this end of {} cannot read. Run it on the SoC.", dma->transport);
  }
  if (ModelClock* model = dma_->clock().model()) model->share_core();
  dma_buffers_ = dma_->endpoint().register_region(buffers.bytes, {});
}

Fetcher::Source Fetcher::import(Post& post, PeerId peer, Bytes descriptor) const {
  const RemoteRegion log = post.endpoint().import_region(peer, descriptor);
  if (log.size < capacity_ + kMostChunkBytes) fail("the log is smaller than the primary says");
  return {peer, log};
}

Blob Fetcher::connect(PeerId primary, const Enlistment& enlistment, Bytes descriptor) {
  require_range("the log's size", enlistment.capacity, DurableLog::kLeastCapacity,
                DurableLog::kMostCapacity);
  capacity_ = enlistment.capacity;
  by_connection_ = import(post_, primary, descriptor);
  if (!dma_ || enlistment.wants_dma == 0) return {};
  Handshake offer = dma_->endpoint().offer();
  dma_->open(dma_offered_.emplace(offer.peer));
  return std::move(offer.blob);
}

void Fetcher::complete_dma(Bytes answer, Bytes descriptor) {
  if (!dma_ || !dma_offered_) fail("no DMA was offered");
  dma_->endpoint().complete(*dma_offered_, answer);
  by_dma_ = import(*dma_, *dma_offered_, descriptor);
}

void Fetcher::disconnect() {
  by_connection_ = by_dma_ = std::nullopt;
  if (!dma_ || !dma_offered_) return;
  dma_->close(*dma_offered_);
  dma_offered_.reset();
  if (is_reading_by_dma()) return;
  // This frees the connection's id.
  dma_->poll();
  if (ModelClock* model = dma_->clock().model()) model->rest();
}

void Fetcher::start(const Order& order, std::size_t buffer_offset, std::uint64_t tag) {
  const bool by_dma = dma_ && order.by_dma != 0;
  const std::optional<Source>& source = by_dma ? by_dma_ : by_connection_;
  if (!source || order.length == 0 || order.length > kMostChunkBytes)
    fail("the order is malformed");
  Post& post = by_dma ? *dma_ : post_;
  ModelClock* const model = post.clock().model();
  if (by_dma && model != nullptr) model->catch_up(post_.clock().now());
  dma_reads_ += by_dma ? 1 : 0;
  post.start({.code = OpCode::read,
              .peer = source->peer,
              .tag = tag,
              .local = (by_dma ? dma_buffers_ : buffers_).segment(buffer_offset, order.length),
              .remote_address = source->log.address + order.position % capacity_,
              .remote_key = source->log.key});
}

std::span<Arrival> Fetcher::poll_dma() {
  if (!dma_ || !is_reading_by_dma()) return {};
  ModelClock* const own = post_.clock().model();
  ModelClock* const model = own != nullptr ? dma_->clock().model() : nullptr;
  if (model != nullptr) model->catch_up(own->now());
  const std::span<Arrival> arrivals = dma_->poll();
  dma_reads_ -= std::ranges::count_if(arrivals, &Arrival::is_of_op);
  if (model != nullptr) own->catch_up(model->now());
  if (model != nullptr && !is_reading_by_dma()) model->rest();
  return arrivals;
}

}  // namespace offpath::replication
