#include "channel/port.h"

#include <algorithm>
#include <utility>

#include "channel/channel.h"
#include "system/failure.h"

namespace offpath {
namespace {

constexpr Nanos kRedialAfter = 10 * kMillisecond;

}  // namespace

Port::Port(const std::string& transport, ChannelOptions terms, const std::optional<Address>& listen,
           std::string secret, const PortWiring& wiring)
    : secret_(std::move(secret)),
      patience_(terms.timeout.count()),
      max_message_bytes_(terms.max_message_bytes) {
  require_range("the secret's length", secret_.size(), 8, 256);
  // Else its data would be offered on loopback, wherever it listens.
  if (transport == "tcp" && listen && terms.endpoint.address.empty()) {
    terms.endpoint.address = listen->address;
  }
  std::unique_ptr<Endpoint> opened = wiring.open(transport, endpoint_options_for(terms));
  device_ = opened->capabilities().device;
  channel_ = channel_on(std::move(opened), terms, wiring.clock == now ? coarse_now : wiring.clock);
  if (listen) {
    lobby_.emplace(static_cast<Connector&>(*this),
                   RendezvousOptions{listen->address, listen->port, secret_});
  }
}

Handshake Port::offer() {
  if (refusal_ != nullptr) throw Error(refusal_);
  return channel_->offer();
}

Handshake Port::accept(Bytes offer) {
  Handshake answer = channel_->accept(offer);
  unfinished_[answer.peer] = dialling_;
  return answer;
}

void Port::disconnect(PeerId peer) noexcept {
  unfinished_.erase(peer);
  channel_->disconnect(peer);
}

std::span<const Message> Port::poll() {
  const auto messages = std::span(messages_).first(channel_->poll(messages_));
  for (const Message& message : messages) {
    if (message.kind != Message::Kind::disconnect) continue;
    // Its id is free from now on, so the call must not go through with it.
    if (const auto found = unfinished_.find(message.peer); found != unfinished_.end()) {
      found->second->joining.reset();
    }
  }
  return messages;
}

std::optional<PeerId> Port::admit(const char* refusal) {
  refusal_ = refusal;
  const std::optional<PeerId> peer = lobby_ ? lobby_->admit() : std::nullopt;
  if (!peer || refusal == nullptr) return peer;
  channel_->disconnect(*peer);
  return std::nullopt;
}

std::optional<PeerId> Port::dial(Call& call, Nanos time) try {
  if (!call.joining) {
    if (time < call.next_try) return std::nullopt;
    const Address& next = call.addresses[call.tries % call.addresses.size()];
    call.joining = std::make_unique<Joining>(
        static_cast<Connector&>(*this),
        RendezvousOptions{next.address, next.port, secret_, std::chrono::hours(1)},
        Joining::Absence::fails);
    call.gives_up = time + patience_;
  }
  dialling_ = &call;
  const std::optional<PeerId> peer = call.joining->advance();
  if (peer) {
    unfinished_.erase(*peer);
    call.joining.reset();
  } else if (time > call.gives_up) {
    const Address& its = call.addresses[call.tries % call.addresses.size()];
    fail("{} port {} does not answer", its.address, its.port);
  }
  return peer;
} catch (const Error& error) {
  note_failure(call, time, error.what());
  return std::nullopt;
}

void Port::note_failure(Call& call, Nanos time, std::string why) {
  call.joining.reset();
  call.failing_since = call.failing_since.value_or(time);
  // The reasons of all the addresses.
  const bool is_first = call.tries++ % call.addresses.size() == 0;
  call.failure = is_first || call.failure.empty() ? std::move(why) : call.failure + "; " + why;
  call.next_try = time + std::clamp((time - *call.failing_since) / 16, kRedialAfter, kSecond / 2);
}

void Port::note_success(Call& call) noexcept {
  call.failing_since.reset();
  call.failure.clear();
  call.is_reported = false;
}

bool Port::is_to_be_reported(Call& call, Nanos time) const noexcept {
  return call.failing_since && time - *call.failing_since >= patience_ &&
         call.tries % call.addresses.size() == 0 && !std::exchange(call.is_reported, true);
}

}  // namespace offpath
