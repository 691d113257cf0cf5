/// Go-back-N: a receiver takes only the next send, and a sender that hears nothing starts again
/// from its oldest.

#include "wire/resending.h"

#include <bit>

#include "system/fifo.h"
#include "transport/decorator.h"

namespace offpath::kvs {
namespace {

constexpr std::size_t kMostInFlight = 32;
constexpr Nanos kFirstWait = kMillisecond;
constexpr Nanos kLongestWait = kSecond;
constexpr unsigned kMostResends = 70;
constexpr std::size_t kNumberMask = (1U << 15U) - 1;

/// What travels as the immediate.
struct Label {
  std::uint32_t immediate : 1;
  /// Otherwise it only acknowledges.
  std::uint32_t is_send : 1;
  std::uint32_t number : 15;
  /// How many of the other side's have arrived.
  std::uint32_t arrived : 15;
};

class Resending final : public Decorator {
 public:
  Resending(std::unique_ptr<Endpoint> inner, const EndpointOptions& options, Clock clock)
      : Decorator(std::move(inner)),
        clock_(clock),
        depth_(options.queue_depth),
        streams_(options.max_peers),
        buffers_(options.receive_depth),
        finished_(options.max_peers * (depth_ + 1) + options.receive_depth) {
    can_.lossy = false;
    can_.ordered = true;
    for (std::size_t number = 0; number < buffers_.size(); ++number) spare_.push_back(number);
  }

  Handshake offer() override { return begin(inner_->offer()); }
  Handshake accept(std::span<const std::byte> offer) override {
    return begin(inner_->accept(offer));
  }

  std::size_t post(std::span<const Op> ops) noexcept override {
    std::size_t count = 0;
    for (; count < ops.size() && !streams_[ops[count].peer].sends.full(); ++count) {
      Stream& stream = streams_[ops[count].peer];
      if (stream.sends.empty()) stream.resend_at = clock_() + kFirstWait;
      stream.sends.push(ops[count]);
      transmit(ops[count].peer);
    }
    return count;
  }

  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    const std::size_t count = std::min(receives.size(), spare_.size());
    for (const Receive& each : receives.first(count)) {
      buffers_[spare_.back()] = each;
      offer_buffer(spare_.back());
      spare_.pop_back();
    }
    return count;
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    if (finished_.empty()) {
      const Nanos time = clock_();
      for (const Completion& each : out.first(inner_->poll(out))) take(each, time);
      for (const PeerId peer : peers_) tend(peer, time);
    }
    const std::size_t count = std::min(out.size(), finished_.size());
    for (Completion& each : out.first(count)) each = finished_.pop();
    return count;
  }

 private:
  struct Stream {
    /// Those that are not acknowledged. The counts are from the start of the connection.
    Fifo<Op> sends;
    std::size_t transmitted = 0;
    std::size_t arrived = 0;
    Nanos resend_at = 0;
    unsigned resends = 0;
    bool owes_ack = false;
  };

  Handshake begin(Handshake handshake) {
    streams_[handshake.peer] = {Fifo<Op>(depth_)};
    peers_.push_back(handshake.peer);
    return handshake;
  }

  void offer_buffer(std::size_t number) noexcept {
    const Receive receive{buffers_[number].buffer, number};
    inner_->post_receives({&receive, 1});
  }

  bool emit(Op op, bool is_send) noexcept {
    Stream& stream = streams_[op.peer];
    op.lazy = false;
    op.immediate = std::bit_cast<std::uint32_t>(Label{
        op.immediate & 1U, is_send, static_cast<std::uint32_t>(stream.transmitted & kNumberMask),
        static_cast<std::uint32_t>(stream.arrived & kNumberMask)});
    if (inner_->post({&op, 1}) == 0) return false;
    stream.owes_ack = false;
    return true;
  }

  void transmit(PeerId peer) noexcept {
    Stream& stream = streams_[peer];
    const std::size_t end = stream.sends.popped() + std::min(stream.sends.size(), kMostInFlight);
    while (stream.transmitted < end &&
           emit(stream.sends[stream.transmitted - stream.sends.popped()], true)) {
      ++stream.transmitted;
    }
  }

  void tend(PeerId peer, Nanos time) noexcept {
    Stream& stream = streams_[peer];
    if (!stream.sends.empty() && time >= stream.resend_at) {
      if (++stream.resends > kMostResends) return inner_->disconnect(peer);
      stream.transmitted = stream.sends.popped();
      stream.resend_at = time + std::min(kFirstWait << std::min(stream.resends, 10U), kLongestWait);
    }
    transmit(peer);
    if (stream.owes_ack) emit({.peer = peer}, false);
  }

  void take(Completion completion, Nanos time) noexcept {
    Stream& stream = streams_[completion.peer];
    if (completion.event == Event::op) {
      // The peer's MTU is too small.
      if (completion.status == Status::invalid) inner_->disconnect(completion.peer);
    } else if (completion.event == Event::disconnect) {
      while (!stream.sends.empty()) finish_oldest(stream, Status::flushed);
      std::erase(peers_, completion.peer);
      finished_.push(completion);
    } else if (completion.status == Status::ok && is_next(stream, completion.immediate, time)) {
      spare_.push_back(completion.tag);
      completion.tag = buffers_[completion.tag].tag;
      completion.immediate &= 1U;
      finished_.push(completion);
    } else {
      offer_buffer(completion.tag);
    }
  }

  /// Takes its acknowledgement either way.
  bool is_next(Stream& stream, std::uint32_t immediate, Nanos time) noexcept {
    const auto label = std::bit_cast<Label>(immediate);
    std::size_t acknowledged = (label.arrived - stream.sends.popped()) & kNumberMask;
    if (acknowledged > 0 && acknowledged <= stream.sends.size()) {
      for (; acknowledged > 0; --acknowledged) finish_oldest(stream, Status::ok);
      stream.transmitted = std::max(stream.transmitted, stream.sends.popped());
      stream.resends = 0;
      stream.resend_at = time + kFirstWait;
    }
    stream.owes_ack |= label.is_send != 0;
    if (label.is_send == 0 || label.number != (stream.arrived & kNumberMask)) return false;
    ++stream.arrived;
    return true;
  }

  void finish_oldest(Stream& stream, Status status) noexcept {
    const Op op = stream.sends.pop();
    finished_.push({op.tag, 0, 0, op.peer, Event::op, status});
  }

  Clock clock_;
  std::size_t depth_;
  std::vector<Stream> streams_;
  std::vector<PeerId> peers_;
  /// Posted receives, by the tags that `inner_` knows them by, and the tags that are not in use.
  std::vector<Receive> buffers_;
  std::vector<std::size_t> spare_;
  Fifo<Completion> finished_;
};

}  // namespace

std::unique_ptr<Endpoint> with_resending(std::unique_ptr<Endpoint> inner,
                                         const EndpointOptions& options, Clock clock) {
  return std::make_unique<Resending>(std::move(inner), options, clock);
}

}  // namespace offpath::kvs
