#include "channel/ring_pair.h"

#include "system/failure.h"

namespace offpath::channel {
namespace {

/// The host's head, then the SoC's, each on a cache line of its own.
constexpr std::size_t kHeadsBytes = 2 * kCacheLine;
/// An idle SoC reads this much, so that a short message takes a single copy.
constexpr std::size_t kShortestFetch = 256;
constexpr std::uint64_t kFetchesPerLookAtHead = 256;

}  // namespace

RingPair::RingPair(Endpoint& dma, PeerId peer, std::size_t max_length)
    : dma_(dma),
      peer_(peer),
      is_soc_(dma.capabilities().one_sided),
      max_length_(max_length),
      memory_(kHeadsBytes + 2 * SealedRing::extent_for(max_length),
              dma.capabilities().needs_shared_memory ? Memory::Sharing::between_processes
                                                     : Memory::Sharing::none),
      region_(dma.register_region(memory_.bytes(), {.read = !is_soc_, .write = !is_soc_})),
      inbox_(nullptr, max_length, 0),
      outbox_(inbox_),
      fetch_bytes_(kShortestFetch) {}

void RingPair::attach(std::uint64_t salt, std::span<const std::byte> descriptor) {
  std::byte* to_soc = memory_.bytes().data() + kHeadsBytes;
  std::byte* to_host = to_soc + SealedRing::extent_for(max_length_);
  inbox_ = {is_soc_ ? to_soc : to_host, max_length_, salt};
  outbox_ = {is_soc_ ? to_host : to_soc, max_length_, salt};
  if (!is_soc_) return;
  remote_ = dma_.import_region(wire, descriptor);
  if (remote_.size != memory_.bytes().size()) fail("the host's rings have another size");
}

std::byte* RingPair::head_of(bool soc) const noexcept {
  return memory_.bytes().data() + (soc ? kCacheLine : 0);
}

void RingPair::learn_peer_head() noexcept {
  const std::optional<SealedHead> head = SealedHead::load(head_of(!is_soc_));
  if (!head || head->position < peer_read_ || head->position > written_) return;
  peer_read_ = head->position;
  peer_closed_ = head->closed != 0;
}

bool RingPair::write(const Op& op) noexcept {
  const auto length = static_cast<std::uint32_t>(total_length(op));
  const auto fits = [&] {
    const std::uint64_t reusable = is_soc_ ? std::min(peer_read_, pushed_) : peer_read_;
    return written_ + record_bytes(length) - reusable <= outbox_.capacity();
  };
  if (!is_soc_ && !fits()) learn_peer_head();
  if (!fits()) return false;
  outbox_.write(written_, op, length);
  written_ += record_bytes(length);
  return true;
}

Status RingPair::read(SoftwareQueues& queues) noexcept {
  if (under_way_[fetch_records]) return Status::ok;
  while (!is_soc_ || read_ < fetched_) {
    const std::optional<RecordHeader> header = inbox_.peek(read_);
    const std::size_t size = header ? record_bytes(header->length) : 0;
    if (header && !queues.has_receive()) return Status::ok;
    if (!header || (is_soc_ && read_ + size > fetched_) ||
        !inbox_.read(read_, *header, queues.next_receives()[0].buffer)) {
      fetched_ = read_;
      fetch_bytes_ = header ? std::max(size, fetch_bytes_) : kShortestFetch;
      if (!header && fetched_all_) return Status::peer_lost;
      break;
    }
    const Receive receive = queues.take_receive();
    if (header->length > receive.buffer.length) {
      queues.finish_receive(peer_, receive.tag, Status::too_long);
      return Status::too_long;
    }
    queues.finish_receive(peer_, receive.tag, Status::ok, header->length, header->immediate);
    // What follows a record in the slack is not the start of the ring.
    if (inbox_.offset(read_) + size >= inbox_.capacity()) fetched_ = 0;
    read_ += size;
  }
  // A quarter held back still leaves the writer room for the longest record.
  if (read_ - told_ >= inbox_.capacity() / 4 && !under_way_[push_head]) {
    SealedHead::store(head_of(is_soc_), told_ = read_, false);
    if (is_soc_) start(push_head, head_of(true), sizeof(SealedHead));
  }
  return Status::ok;
}

void RingPair::say_goodbye() noexcept {
  if (!is_soc_) SealedHead::store(head_of(false), read_, true);
}

void RingPair::synchronize() noexcept {
  if (!is_soc_) return;
  push();
  const bool fetch_is_due = !under_way_[fetch_records] && fetched_ <= read_;
  if (fetch_is_due) start_fetch();
  const bool head_is_due = written_ - peer_read_ > outbox_.capacity() / 2 ||
                           (fetch_is_due && fetches_ % kFetchesPerLookAtHead == 0);
  if (head_is_due && !under_way_[fetch_head]) start(fetch_head, head_of(false), sizeof(SealedHead));
}

void RingPair::start_fetch() noexcept {
  const std::size_t room = SealedRing::extent_for(max_length_) - inbox_.offset(read_);
  const std::size_t length = std::min(fetch_bytes_, room);
  fetched_ = read_ + length;
  // It stays doubled only if all that this one brings turns out to be messages.
  fetch_bytes_ = std::min(2 * fetch_bytes_, inbox_.capacity() / 2);
  fetched_all_ = peer_closed_;
  ++fetches_;
  start(fetch_records, inbox_.at(read_), length);
}

void RingPair::push() noexcept {
  if (!is_soc_ || under_way_[push_records] || pushed_ == written_) return;
  const std::uint64_t lap_end = pushed_ - outbox_.offset(pushed_) + outbox_.capacity();
  pushing_ = written_;
  if (written_ > lap_end) {
    for (pushing_ = pushed_; pushing_ < lap_end;) {
      pushing_ += record_bytes(outbox_.peek(pushing_).value_or(RecordHeader{}).length);
    }
  }
  start(push_records, outbox_.at(pushed_), pushing_ - pushed_);
}

void RingPair::start(Errand errand, std::byte* local, std::size_t length) noexcept {
  const auto offset = static_cast<std::size_t>(local - memory_.bytes().data());
  const Op copy{
      .code = errand == fetch_records || errand == fetch_head ? OpCode::read : OpCode::write,
      .peer = wire,
      .tag = errand,
      .local = region_.segment(offset, length),
      .remote_address = remote_.address + offset,
      .remote_key = remote_.key};
  // The endpoint's queue is at least as deep as there are errands.
  under_way_[errand] = dma_.post({&copy, 1}) == 1;
}

void RingPair::on_copied(std::uint64_t tag) noexcept {
  under_way_[tag] = false;
  if (tag == push_records) pushed_ = pushing_;
  if (tag == fetch_head) learn_peer_head();
}

}  // namespace offpath::channel
