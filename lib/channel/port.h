#pragma once

#include <array>
#include <functional>
#include <map>

#include "channel/joining.h"
#include "offpath/channel.h"
#include "system/bytes.h"
#include "system/clock.h"

namespace offpath {

/// What tests replace.
struct PortWiring {
  std::function<std::unique_ptr<Endpoint>(std::string_view, const EndpointOptions&)> open =
      open_endpoint;
  Clock clock = now;
};

/// A channel, and the making of its connections without waiting.
class Port final : private Connector {
 public:
  static constexpr std::size_t kBatch = 32;

  /// Keeps calling a list of addresses in turn.
  struct Call {
    std::vector<Address> addresses{};
    std::size_t tries = 0;
    Nanos next_try = 0;
    Nanos gives_up = 0;
    std::unique_ptr<Joining> joining{};
    /// Since when it has been failing, and why it last did.
    std::optional<Nanos> failing_since{};
    std::string failure{};
    bool is_reported = false;
  };

  /// The channel's timeout also bounds each call. Throws `Error`.
  Port(const std::string& transport, ChannelOptions terms, const std::optional<Address>& listen,
       std::string secret, const PortWiring& wiring);

  [[nodiscard]] Channel& channel() const noexcept { return *channel_; }
  [[nodiscard]] std::size_t max_message_bytes() const noexcept { return max_message_bytes_; }
  [[nodiscard]] const std::string& device() const noexcept { return device_; }
  [[nodiscard]] std::uint16_t number() const noexcept { return lobby_ ? lobby_->port() : 0; }

  /// A caller that has been connected. With a `refusal`, new callers are told that instead.
  std::optional<PeerId> admit(const char* refusal);

  std::optional<PeerId> dial(Call& call, Nanos time);
  /// For a connection that ended before it was of use, and for one that has proved itself.
  static void note_failure(Call& call, Nanos time, std::string why);
  static void note_success(Call& call) noexcept;
  /// True once in each run of failures that has outlasted the patience.
  bool is_to_be_reported(Call& call, Nanos time) const noexcept;

  /// It returns fewer than `kBatch` only if it has left none waiting.
  std::span<const Message> poll();

 private:
  Handshake offer() override;
  Handshake accept(Bytes offer) override;
  void complete(PeerId peer, Bytes answer) override { channel_->complete(peer, answer); }
  void disconnect(PeerId peer) noexcept override;

  std::string secret_;
  Nanos patience_;
  std::size_t max_message_bytes_;
  std::string device_;
  std::unique_ptr<Channel> channel_;
  const char* refusal_ = nullptr;
  /// The call that `dial` works on, and those that have a peer's id but are not yet through.
  Call* dialling_ = nullptr;
  std::map<PeerId, Call*> unfinished_;
  std::optional<Rendezvous> lobby_;
  std::array<Message, kBatch> messages_{};
};

}  // namespace offpath
