#include "wire/exchange.h"

#include "system/failure.h"
#include "wire/resending.h"

namespace offpath::kvs {
namespace {

/// With a server's peers and receives, this fits the smallest completion queue: Soft-RoCE's.
constexpr std::size_t kQueueDepth = 120;
/// What an MTU of 1500 B leaves for RoCE, whatever this end's is.
constexpr std::size_t kDatagramBytes = 1024;

}  // namespace

Exchange::Exchange(const Link& link, std::size_t peers, std::size_t receives, const Wiring& wiring)
    : peers_(peers),
      completions_(kCompletionsPerPoll),
      probes_by_writing_(link.transport == "rdma") {
  arrivals_.reserve(kCompletionsPerPoll);
  unflushed_.reserve(peers);
  EndpointOptions options = link.endpoint;
  options.max_peers = peers;
  options.queue_depth = kQueueDepth;
  options.receive_depth = std::max<std::size_t>(receives, 1);
  endpoint_ = wiring.open(link.transport, options);
  clock_ = PollerClock(*endpoint_);
  if (receives == 0) return;
  if (!endpoint_->capabilities().sends) {
    fail("{} has no sends, so it can only be the store's way for DMA", link.transport);
  }
  if (endpoint_->capabilities().lossy) {
    frame_bytes_ = std::min(kDatagramBytes, endpoint_->capabilities().max_op_bytes);
    endpoint_ = with_resending(std::move(endpoint_), options, wiring.clock);
  }
  inbox_ = allocate(receives * kFrameBytes);
  for (std::size_t at = 0; at < inbox_.bytes.size(); at += kFrameBytes) {
    used_receives_.push_back({inbox_.segment(at, kFrameBytes), at});
  }
  endpoint_->post_receives(used_receives_);
  used_receives_.clear();
}

Region Exchange::allocate(std::size_t bytes, Access access) {
  access.read = access.read && can_read();
  const bool shared = access.read && endpoint_->capabilities().needs_shared_memory;
  Memory memory(bytes, shared ? Memory::Sharing::between_processes : Memory::Sharing::none);
  Region region = endpoint_->register_region(memory.bytes(), access);
  memory_.push_back(std::move(memory));
  return region;
}

void Exchange::open(PeerId peer) try {
  Peer& opened = peers_[peer];
  if (opened.staging.data == nullptr && !inbox_.bytes.empty()) {
    opened.staging = allocate(Outbox::kStagingBytes).segment(0, Outbox::kStagingBytes);
  }
  opened.outbox.emplace(peer, opened.staging, frame_bytes_);
  opened.has_offended = false;
  ++opened.generation;
  ++connections_;
} catch (const Error&) {
  endpoint_->disconnect(peer);
  throw;
}

void Exchange::probe(PeerId peer) {
  if (!is_open(peer) || !has_sent_all(peer)) return;
  if (probes_by_writing_) return outbox_to_fill(peer)->add_empty_write();
  if (!can_read()) send(peer, {.kind = Kind::probe});
}

void Exchange::flush() {
  std::erase_if(unflushed_, [this](PeerId id) {
    Peer& peer = peers_[id];
    peer.is_unflushed = peer.outbox && !peer.outbox->flush(*endpoint_);
    if (backlog_bytes(id) > kMaxBacklogBytes) expel(id);
    return !peer.is_unflushed;
  });
}

void Exchange::release_arrivals() {
  if (!used_receives_.empty()) endpoint_->post_receives(used_receives_);
  used_receives_.clear();
  assembled_.clear();
  arrivals_.clear();
}

std::span<const Arrival> Exchange::poll() {
  release_arrivals();
  const std::size_t count = endpoint_->poll(completions_);
  was_busy_ = count > 0;
  for (const Completion& each : std::span(completions_).first(count)) {
    if (each.event == Event::op) {
      take_op(each);
    } else if (each.event == Event::receive) {
      take_frame(each);
    } else {
      take_end(each.peer);
    }
  }
  return arrivals_;
}

void Exchange::take_op(const Completion& completion) {
  if (completion.tag < Outbox::kSendTag) {
    Arrival& read = arrivals_.emplace_back();
    read.what = completion.status == Status::ok ? Arrival::What::read : Arrival::What::failed_read;
    read.header.ticket = static_cast<std::uint32_t>(completion.tag);
  } else if (completion.status == Status::ok && is_open(completion.peer)) {
    peers_[completion.peer].outbox->complete_send(completion.tag);
  }
}

void Exchange::take_frame(const Completion& completion) {
  Receive& used = used_receives_.emplace_back();
  used.buffer = inbox_.segment(completion.tag, kFrameBytes);
  used.tag = completion.tag;
  Peer& peer = peers_[completion.peer];
  if (completion.status != Status::ok || !peer.outbox || peer.has_offended) return;
  Bytes bytes(used.buffer.data, completion.length);
  if (completion.immediate == kMoreFrames || !peer.assembly.empty()) [[unlikely]] {
    if (peer.assembly.size() + bytes.size() > sizeof(Header) + kMaxBodyBytes) {
      return expel(completion.peer);
    }
    peer.assembly.insert(peer.assembly.end(), bytes.begin(), bytes.end());
    if (completion.immediate == kMoreFrames) return;
    bytes = assembled_.emplace_back(std::exchange(peer.assembly, {}));
  }
  if (bytes.size() < sizeof(Header)) [[unlikely]] {
    return refuse({.peer = completion.peer}, "the message is shorter than a header");
  }
  Arrival& message = arrivals_.emplace_back();
  message.peer = completion.peer;
  std::memcpy(&message.header, bytes.data(), sizeof(Header));
  message.body = bytes.subspan(sizeof(Header));
}

void Exchange::take_end(PeerId id) {
  Peer& peer = peers_[id];
  if (!peer.outbox) return;
  for (const Op& op : peer.outbox->unposted()) take_op({.tag = op.tag, .status = Status::flushed});
  peer.outbox.reset();
  --connections_;
  peer.assembly = Blob();
  arrivals_.push_back({.what = Arrival::What::end, .peer = id});
}

void Exchange::expel(PeerId id) noexcept {
  if (!std::exchange(peers_[id].has_offended, true)) endpoint_->disconnect(id);
}

}  // namespace offpath::kvs
