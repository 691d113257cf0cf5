#include "wire/post.h"

namespace offpath::replication {
namespace {

constexpr std::size_t kMessagesPerPeer = 16;
constexpr std::uint64_t kMessageTag = std::uint64_t{1} << 63U;

}  // namespace

Post::Post(const Link& link, const Sizes& sizes, const Wiring& wiring)
    : receive_bytes_(sizes.receive_bytes),
      messages_at_(sizes.receives * sizes.receive_bytes),
      peers_(sizes.peers) {
  EndpointOptions options = link.endpoint;
  options.max_peers = sizes.peers;
  options.queue_depth = kChunksUnderWay + kMessagesPerPeer;
  options.receive_depth = std::max<std::size_t>(sizes.receives, 1);
  endpoint_ = wiring.open(link.transport, options);
  clock_ = PollerClock(*endpoint_);
  if (sizes.receives == 0) return;
  if (!endpoint_->capabilities().sends || endpoint_->capabilities().lossy) {
    fail("replication needs sends that are never lost, which {} lacks. Use rdma, tcp or shm.",
         link.transport);
  }
  memory_.emplace(messages_at_ + sizes.peers * kMessagesPerPeer * kMessageBytes);
  region_ = endpoint_->register_region(memory_->bytes(), {});
  for (std::size_t buffer = 0; buffer < sizes.receives; ++buffer) give_back(buffer);
}

void Post::open(PeerId peer) { peers_[peer] = {Peer::State::open, {}}; }

void Post::close(PeerId peer) { hang_up(peer, Peer::State::closed); }

void Post::hang_up(PeerId id, Peer::State state) {
  Peer& peer = peers_[id];
  if (std::exchange(peer.state, state) != Peer::State::open) return;
  endpoint_->disconnect(id);
  for (const Op& op : std::exchange(peer.waiting, {})) {
    if (op.tag < kMessageTag) pending_.push_back({Arrival::What::failed, id, {}, {}, op.tag});
  }
}

void Post::send(PeerId id, Kind kind, Bytes first, Bytes second) {
  Peer& peer = peers_[id];
  const std::size_t length = first.size() + second.size();
  require_range("a message's length", length, 0, kMessageBytes);
  if (peer.messages_sent - peer.messages_gone == kMessagesPerPeer) take_end(id);
  if (peer.state != Peer::State::open) return;
  const std::size_t slot = id * kMessagesPerPeer + peer.messages_sent++ % kMessagesPerPeer;
  const Segment bytes = region_.segment(messages_at_ + slot * kMessageBytes, length);
  std::ranges::copy(second, std::ranges::copy(first, bytes.data).out);
  start({.peer = id,
         .tag = kMessageTag,
         .local = bytes,
         .immediate = 2 * static_cast<std::uint32_t>(kind)});
}

bool Post::has_sent_all(PeerId peer) const noexcept {
  return peers_[peer].messages_sent == peers_[peer].messages_gone;
}

void Post::send_chunk(PeerId peer, Segment bytes, ChunkLabel label, std::uint64_t tag) {
  start({.peer = peer, .tag = tag, .local = bytes, .immediate = label.immediate});
}

void Post::start(const Op& op) {
  Peer& peer = peers_[op.peer];
  if (peer.state != Peer::State::open) {
    return pending_.push_back({Arrival::What::failed, op.peer, {}, {}, op.tag});
  }
  peer.waiting.push_back(op);
  flush(peer);
}

void Post::flush(Peer& peer) {
  while (!peer.waiting.empty() && endpoint_->post({&peer.waiting.front(), 1}) == 1) {
    peer.waiting.pop_front();
  }
}

std::span<Arrival> Post::poll() {
  for (const Arrival& last : arrivals_) {
    if (last.what == Arrival::What::message) give_back(last.tag);
  }
  std::array<Completion, 32> completions;
  for (const Completion& each : std::span(completions).first(endpoint_->poll(completions))) {
    if (each.event == Event::op) take_op(each);
    if (each.event == Event::receive) take_receive(each);
    if (each.event == Event::disconnect) take_end(each.peer);
  }
  for (Peer& peer : peers_) flush(peer);
  arrivals_.clear();
  std::swap(arrivals_, pending_);
  return arrivals_;
}

void Post::take_op(const Completion& completion) {
  const bool is_ok = completion.status == Status::ok;
  if (!is_ok) take_end(completion.peer);
  if (completion.tag == kMessageTag) {
    ++peers_[completion.peer].messages_gone;
  } else {
    const auto what = is_ok ? Arrival::What::finished : Arrival::What::failed;
    pending_.push_back({what, completion.peer, {}, {}, completion.tag});
  }
}

void Post::take_receive(const Completion& completion) {
  if (completion.status != Status::ok || peers_[completion.peer].state != Peer::State::open) {
    return give_back(completion.tag);
  }
  pending_.push_back({completion.immediate % 2 == 1 ? Arrival::What::chunk : Arrival::What::message,
                      completion.peer,
                      static_cast<Kind>(completion.immediate / 2),
                      {completion.immediate},
                      completion.tag,
                      region_.bytes.subspan(completion.tag * receive_bytes_, completion.length)});
}

void Post::take_end(PeerId id) {
  if (peers_[id].state != Peer::State::open) return;
  pending_.push_back({Arrival::What::end, id});
  hang_up(id, Peer::State::ended);
}

bool Post::is_void(const Arrival& arrival) const noexcept {
  return !arrival.is_of_op() && peers_[arrival.peer].state == Peer::State::closed;
}

Segment Post::segment_of(const Arrival& chunk) const noexcept {
  return region_.segment(chunk.tag * receive_bytes_, chunk.body.size());
}

void Post::give_back(std::uint64_t buffer) {
  const Receive receive{region_.segment(buffer * receive_bytes_, receive_bytes_), buffer};
  endpoint_->post_receives({&receive, 1});
}

}  // namespace offpath::replication
