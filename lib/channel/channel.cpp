#include "channel/channel.h"

#include "channel/conversation.h"
#include "channel/ring_sends.h"
#include "system/alignment.h"
#include "transport/blob.h"
#include "transport/peer_table.h"

namespace offpath {
namespace channel {
namespace {

constexpr std::size_t kMaxWindow = 1024;
constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 20U;
constexpr std::size_t kMaxBufferBytes = std::size_t{4} << 30U;
constexpr std::size_t kMaxReceives = 4096;
constexpr std::size_t kPollBatch = 64;
constexpr Nanos kLongestTick = 50 * kMillisecond;
constexpr Nanos kTicksPerTimeout = 32;

/// The endpoint's own blob follows it.
struct Hello {
  static constexpr Stamp kStamp{"chan.1"};
  static constexpr std::string_view kWhat = "a channel's address";
  std::uint32_t window;
  std::uint32_t max_message_bytes;
  Nanos timeout;
};
static_assert(sizeof(Hello) == 16);

class SendChannel final : public Channel {
 public:
  SendChannel(std::unique_ptr<Endpoint> endpoint, const ChannelOptions& options, Clock clock)
      : terms_{options.window, options.max_message_bytes},
        timeout_(options.timeout.count()),
        resend_after_(endpoint->capabilities().lossy ? options.resend_after.count() : 0),
        clock_(clock),
        last_tick_(clock()),
        receive_count_(endpoint_options_for(options).receive_depth),
        receive_stride_(round_up(terms_.max_message_bytes, kCacheLine)),
        memory_(receive_count_ * receive_stride_ +
                options.endpoint.max_peers * Conversation::buffer_bytes(terms_)),
        endpoint_(std::move(endpoint)),
        region_(endpoint_->register_region(memory_.bytes(), {})),
        peers_(options.endpoint.max_peers),
        peer_by_wire_(options.endpoint.max_peers),
        arrivals_(receive_count_ + options.endpoint.max_peers * (terms_.window + 1)) {
    for (std::size_t i = 0; i < receive_count_; ++i) give_back(i * receive_stride_);
    post_receives();
    unflushed_.reserve(options.endpoint.max_peers);
    if (resend_after_ > 0) tick_ = std::min(tick_, resend_after_ / 2);
    tick_for(timeout_);
  }

  Handshake offer() override {
    const PeerId peer = peers_.next_id();
    return adopt(peer, endpoint_->offer());
  }

  Handshake accept(std::span<const std::byte> offer) override {
    const PeerId peer = peers_.next_id();
    const Nanos peer_timeout = read_hello(offer);
    Handshake answer = adopt(peer, endpoint_->accept(offer));
    begin(peer, peer_timeout);
    return answer;
  }

  void complete(PeerId peer, std::span<const std::byte> answer) override {
    const PeerId wire = peers_.require(peer, PeerState::offered).wire();
    const Nanos peer_timeout = read_hello(answer);
    endpoint_->complete(wire, answer);
    begin(peer, peer_timeout);
  }

  void disconnect(PeerId peer) noexcept override {
    if (Conversation* conversation = peers_.mark_closed(peer)) {
      std::erase(unflushed_, peer);
      endpoint_->disconnect(conversation->wire());
    }
  }

  Sent request(PeerId peer, std::span<const std::byte> bytes, std::uint64_t tag) noexcept override {
    return with_open(peer, [&](Conversation& open) { return open.request(bytes, tag); });
  }

  Sent reply(const Message& request, std::span<const std::byte> bytes) noexcept override {
    if (request.kind != Message::Kind::request) return Sent::no;
    return with_open(request.peer,
                     [&](Conversation& open) { return open.reply(request.tag, bytes); });
  }

  void flush() noexcept override {
    std::erase_if(unflushed_, [&](PeerId peer) {
      Conversation& conversation = *peers_.at(peer);
      conversation.post(*endpoint_);
      return !conversation.has_unposted();
    });
  }

  std::size_t poll(std::span<Message> out) noexcept override {
    flush();
    post_receives();
    for (const Completion& each : std::span(completions_).first(endpoint_->poll(completions_))) {
      take(each);
    }
    if (const Nanos time = clock_(); time - last_tick_ >= tick_) tick(time);
    const std::size_t count = std::min(out.size(), arrivals_.size());
    for (Message& message : out.first(count)) {
      const Arrival arrival = arrivals_.pop();
      message = arrival.message;
      if (arrival.buffer) give_back(*arrival.buffer);
      if (message.kind == Message::Kind::disconnect) peers_.mark_free(message.peer);
    }
    return count;
  }

 private:
  Handshake adopt(PeerId peer, const Handshake& wire) {
    const std::size_t start =
        receive_count_ * receive_stride_ + peer * Conversation::buffer_bytes(terms_);
    peers_.add(peer, std::make_unique<Conversation>(terms_, peer, wire.peer, ++generations_,
                                                    region_.segment(start, 0)));
    peer_by_wire_[wire.peer] = peer;
    return {peer, pack(Hello{static_cast<std::uint32_t>(terms_.window),
                             static_cast<std::uint32_t>(terms_.max_message_bytes), timeout_},
                       wire.blob)};
  }

  /// Returns the peer's timeout, and leaves the endpoint's blob.
  Nanos read_hello(std::span<const std::byte>& blob) const {
    const auto theirs = unpack_front<Hello>(blob);
    if (theirs.window != terms_.window || theirs.max_message_bytes != terms_.max_message_bytes) {
      fail("the ends of a channel differ: window {} and {}, max_message_bytes {} and {}",
           terms_.window, theirs.window, terms_.max_message_bytes, theirs.max_message_bytes);
    }
    return theirs.timeout;
  }

  void begin(PeerId peer, Nanos peer_timeout) noexcept {
    peers_.at(peer)->peer_timeout = peer_timeout;
    tick_for(peer_timeout);
    peers_.mark_connected(peer);
  }

  void tick_for(Nanos timeout) noexcept {
    if (timeout > 0) tick_ = std::min(tick_, std::max(timeout / kTicksPerTimeout, kMicrosecond));
  }

  /// Runs `act` on a connected peer's conversation, and sees that what it queues is flushed.
  template <class Act>
  Sent with_open(PeerId peer, Act&& act) noexcept {
    Conversation* conversation = peers_.find(peer);
    if (conversation == nullptr) return Sent::no;
    const bool listed = conversation->has_unposted();
    const Sent result = act(*conversation);
    if (!listed && conversation->has_unposted()) unflushed_.push_back(peer);
    return result;
  }

  void take(const Completion& completion) noexcept {
    const PeerId peer = peer_by_wire_[completion.peer];
    if (completion.event == Event::op) {
      peers_.at(peer)->on_sent(completion.tag, arrivals_);
    } else if (completion.event == Event::disconnect) {
      peers_.mark_closed(peer);
      std::erase(unflushed_, peer);
      peers_.at(peer)->on_ended(completion.status, arrivals_);
    } else if (completion.status != Status::ok ||
               with_open(peer, [&](Conversation& open) {
                 const auto bytes = region_.bytes.subspan(completion.tag, completion.length);
                 return open.on_received(completion, bytes, arrivals_) ? Sent::yes : Sent::no;
               }) == Sent::no) {
      give_back(completion.tag);
    }
  }

  /// Time in which this end did not poll is not held against its peers.
  void tick(Nanos time) noexcept {
    const Nanos elapsed = time - last_tick_;
    const Nanos listened =
        std::min(elapsed, std::max({2 * tick_, 10 * kMillisecond, timeout_ / 8}));
    last_tick_ = time;
    peers_.for_each_connected([&](PeerId peer, Conversation& conversation) {
      with_open(peer, [&](Conversation& open) {
        open.tick(elapsed, listened, resend_after_);
        return Sent::yes;
      });
      if (timeout_ == 0 || conversation.silence() <= timeout_) return;
      conversation.verdict = Status::peer_lost;
      disconnect(peer);
    });
    flush();
  }

  /// It is posted by the next poll, so its message stays valid until then.
  void give_back(std::uint64_t offset) noexcept {
    unposted_receives_.push_back({region_.segment(offset, terms_.max_message_bytes), offset});
  }

  void post_receives() noexcept {
    if (unposted_receives_.empty()) return;
    const auto posted = static_cast<std::ptrdiff_t>(endpoint_->post_receives(unposted_receives_));
    unposted_receives_.erase(unposted_receives_.begin(), unposted_receives_.begin() + posted);
  }

  Terms terms_;
  Nanos timeout_;
  Nanos resend_after_;
  Clock clock_;
  Nanos tick_ = kLongestTick;
  Nanos last_tick_;
  std::size_t receive_count_;
  std::size_t receive_stride_;
  /// The receive buffers, then each peer's. It outlives the endpoint.
  Memory memory_;
  std::unique_ptr<Endpoint> endpoint_;
  Region region_;
  /// Its ids are not the endpoint's, which come free before the application has seen the end.
  PeerTable<Conversation> peers_;
  std::vector<PeerId> peer_by_wire_;
  std::uint32_t generations_ = 0;
  std::vector<PeerId> unflushed_;
  std::vector<Receive> unposted_receives_;
  Fifo<Arrival> arrivals_;
  std::array<Completion, kPollBatch> completions_{};
};

}  // namespace
}  // namespace channel

EndpointOptions endpoint_options_for(const ChannelOptions& options) {
  require_range("window", options.window, 1, channel::kMaxWindow);
  require_range("max_message_bytes", options.max_message_bytes, 1, channel::kMaxMessageBytes);
  using std::chrono::hours;
  if (options.timeout.count() < 0 || options.resend_after.count() <= 0 ||
      options.resend_after > hours(1)) {
    fail("timeout must not be negative, and resend_after must be above 0 and at most an hour");
  }
  EndpointOptions wanted = options.endpoint;
  wanted.queue_depth = 2 * options.window + 2;
  wanted.receive_depth = std::min(wanted.max_peers * wanted.queue_depth, channel::kMaxReceives);
  const std::size_t buffers = wanted.receive_depth + 2 * wanted.max_peers * options.window;
  if (buffers * options.max_message_bytes > channel::kMaxBufferBytes) {
    fail(
        "the channel would need {} of buffers, and the limit is {}. Lower max_peers, window or "
        "max_message_bytes.",
        size_text(buffers * options.max_message_bytes), size_text(channel::kMaxBufferBytes));
  }
  return wanted;
}

std::unique_ptr<Channel> channel_on(std::unique_ptr<Endpoint> endpoint,
                                    const ChannelOptions& options, Clock clock) {
  const EndpointOptions opened_with = endpoint_options_for(options);
  if (!endpoint->capabilities().sends) {
    endpoint = with_ring_sends(std::move(endpoint), opened_with, options.max_message_bytes);
  }
  if (const std::size_t most = endpoint->capabilities().max_op_bytes;
      options.max_message_bytes > most) {
    fail("max_message_bytes is {}, and this transport carries at most {} in one message",
         options.max_message_bytes, most);
  }
  return std::make_unique<channel::SendChannel>(std::move(endpoint), options, clock);
}

std::unique_ptr<Channel> open_channel(std::string_view transport, const ChannelOptions& options) {
  return channel_on(open_endpoint(transport, endpoint_options_for(options)), options);
}

}  // namespace offpath
