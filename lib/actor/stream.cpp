#include "actor/stream.h"

#include <algorithm>

#include "system/bytes.h"
#include "system/failure.h"

namespace offpath::actor {
namespace {

/// "act" and a number.
constexpr std::uint32_t kStreamVersion = 0x61637401;
/// It fits the smallest MTU that RoCE has on Ethernet.
constexpr std::size_t kDatagramBytes = 1024;
/// The rest of the window stays free for frames.
constexpr std::size_t kBulkWindow = Stream::kWindow - 2;

/// Returns how many bytes the whole frames took.
std::size_t read_frames(Bytes bytes, Stream::Sink& sink) {
  std::size_t at = 0;
  while (bytes.size() - at >= sizeof(Frame)) {
    const Frame frame = frame_at(bytes.subspan(at));
    if (frame.length > kMaxMessageBytes) fail("it sent a message that is too long");
    if (bytes.size() - at < frame.extent()) break;
    sink.on_frame(frame, bytes.subspan(at + sizeof frame, frame.length));
    at += frame.extent();
  }
  return at;
}

}  // namespace

ChannelOptions Stream::terms_for(const std::string& transport, const EndpointOptions& endpoint,
                                 std::size_t batch_bytes, std::chrono::nanoseconds patience) {
  if (transport.starts_with("emu-")) fail("actors do not run on the emulated card");
  const bool has_datagrams = transport == "rdma-ud" || transport == "dpdk-eth";
  return {has_datagrams ? kDatagramBytes : batch_bytes, kWindow, patience,
          std::chrono::milliseconds(2), endpoint};
}

Stream::Stream(Channel& channel, PeerId peer, std::size_t batch_bytes, std::uint16_t group,
               bool has_called) noexcept
    : channel_(channel),
      peer_(peer),
      most_body_(batch_bytes - sizeof(Header)),
      group_(group),
      has_called_(has_called) {}

bool Stream::send(std::span<std::byte> body, bool is_bulk, const Owed* as_reply) {
  const Header header{sent_, kStreamVersion, group_, is_bulk, kept_.empty()};
  std::array<std::byte, sizeof header> saved{};
  std::byte* start = body.empty() ? saved.data() : body.data() - sizeof header;
  std::memmove(saved.data(), start, sizeof header);
  std::memcpy(start, &header, sizeof header);
  const Bytes batch(start, sizeof header + body.size());
  const Sent sent = as_reply != nullptr
                        ? channel_.reply({.peer = peer_, .tag = as_reply->tag}, batch)
                        : channel_.request(peer_, batch);
  std::memmove(start, saved.data(), sizeof header);
  if (sent != Sent::yes) return false;
  ++sent_;
  in_flight_ += as_reply == nullptr ? 1 : 0;
  return true;
}

bool Stream::flush(FrameQueue& queue) {
  if (sent_ > 0 ? owed_.empty() && queue.empty() : !has_called_ && peer_group_ == 0) return false;
  const std::uint64_t before = sent_;
  const auto send_some = [&](const Owed* as_reply) {
    const auto body = queue.bytes().first(std::min(queue.size(), most_body_));
    const bool is_sent = send(body, false, as_reply);
    if (is_sent) queue.consume(body.size());
    return is_sent;
  };
  const bool had_owed = !owed_.empty();
  for (const Owed& owed : owed_) {
    if (queue.empty() || !owed.wants_more || !send_some(&owed)) {
      channel_.reply({.peer = peer_, .tag = owed.tag}, {});
    }
  }
  owed_.clear();
  while ((sent_ == 0 || !queue.empty()) && send_some(nullptr)) {
  }
  return had_owed || sent_ != before;
}

bool Stream::send_bulk(std::span<std::byte>& bytes) {
  const std::size_t before = bytes.size();
  while (!bytes.empty() && in_flight_ < kBulkWindow) {
    const auto body = bytes.first(std::min(bytes.size(), most_body_));
    if (!send(body, true, nullptr)) break;
    bytes = bytes.subspan(body.size());
    // While it is still in the cache.
    channel_.flush();
  }
  return bytes.size() != before;
}

void Stream::take(const offpath::Message& message, Sink* sink) {
  const bool is_reply = message.kind == offpath::Message::Kind::reply;
  in_flight_ -= is_reply ? 1 : 0;
  Bytes body = message.bytes;
  if (is_reply && body.empty()) return;
  const std::optional<Header> header = offpath::take<Header>(body);
  if (!header || header->version != kStreamVersion) fail("it runs no actors, or another release's");
  if (header->group == 0 || header->group > kMaxNumber || header->number < read_ ||
      (peer_group_ != 0 && header->group != peer_group_) || kept_.size() > 2 * kWindow) {
    fail("it broke the protocol");
  }
  peer_group_ = header->group;
  const auto owed =
      is_reply ? std::nullopt : std::optional(Owed{message.tag, header->wants_more != 0});
  if (sink != nullptr && header->number == read_ && kept_.empty()) {
    return read(*header, owed, body, *sink);
  }
  if (!kept_.try_emplace(header->number, Kept{*header, owed, {body.begin(), body.end()}}).second) {
    fail("it broke the protocol");
  }
}

bool Stream::read_kept(Sink& sink) {
  const std::uint64_t before = read_;
  while (!kept_.empty() && kept_.begin()->first == read_) {
    const Kept kept = std::move(kept_.extract(kept_.begin()).mapped());
    read(kept.header, kept.owed, kept.body, sink);
  }
  return read_ != before;
}

void Stream::read(const Header& header, const std::optional<Owed>& owed, Bytes body, Sink& sink) {
  ++read_;
  if (owed) owed_.push_back(*owed);
  if (header.is_bulk != 0) return sink.on_bulk(body);
  if (partial_.empty()) return partial_.append(body.subspan(read_frames(body, sink)));
  partial_.append(body);
  partial_.consume(read_frames(partial_.bytes(), sink));
}

}  // namespace offpath::actor
