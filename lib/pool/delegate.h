#pragma once

#include <deque>

#include "channel/port.h"
#include "pool/wire.h"

namespace offpath::pool {

/// A gateway's end of one replica: their connection, the packets that are there, and the state
/// that is on its way. A connection that ends is made anew, with a fresh replica.
class Delegate {
 public:
  /// What an answer has brought.
  enum class News : std::uint8_t { none, opened, changes, loss };

  Delegate(Port& port, Blueprint& blueprint, const Address& address, std::uint32_t stage,
           std::uint32_t writer);
  Delegate(const Delegate&) = delete;
  Delegate& operator=(const Delegate&) = delete;
  ~Delegate();

  [[nodiscard]] const Address& address() const noexcept { return call_.addresses.front(); }
  [[nodiscard]] std::uint32_t writer() const noexcept { return writer_; }
  [[nodiscard]] std::optional<PeerId> peer() const noexcept { return peer_; }
  /// Why it is not open, if that is known.
  [[nodiscard]] const std::string& problem() const noexcept { return call_.failure; }
  /// From the first of the failures since it last was open, to the try that follows the last.
  [[nodiscard]] Nanos failing_for() const noexcept {
    return call_.next_try - call_.failing_since.value_or(call_.next_try);
  }
  [[nodiscard]] std::uint64_t packets() const noexcept { return packets_; }

  [[nodiscard]] bool is_open() const noexcept { return is_open_; }
  /// It has the state that its packets need.
  [[nodiscard]] bool is_ready() const noexcept { return is_open_ && needed_ == 0 && !buckets_; }
  /// For so many more parts.
  [[nodiscard]] std::size_t room() const noexcept { return is_ready() ? kParts - open_parts_ : 0; }
  /// Nothing is there that the gateway lacks.
  [[nodiscard]] bool is_drained() const noexcept {
    return open_parts_ == 0 && !has_changes_ && !is_syncing_;
  }
  [[nodiscard]] std::size_t backlog() const noexcept { return outbox_.size(); }

  /// Sends as many of those as it has room for, and moves them from `unsent` to `away`.
  void send(Burst& burst, Mask packets, Draft& draft) noexcept;
  /// With `is_needed`, it gets no packets before it has this.
  void tell(const Change& change, bool is_needed);
  /// It forgets all other flows.
  void confine_to(const Buckets& buckets) noexcept { buckets_ = buckets; }

  void dial(Nanos time);
  /// Sends what is due of the assignment and the state. It asks for changes if it `collects`.
  void talk(bool collects, Draft& draft);
  /// `changes` gets those of a `sync`. Throws `Error` if the stage has thrown.
  News take_answer(const Message& answer, std::vector<Change>& changes, Nanos time);

 private:
  struct Part {
    Burst* burst = nullptr;
    Mask packets = 0;
  };

  bool ask(Bytes message, std::uint64_t tag) noexcept;
  [[nodiscard]] Header header_of(Header::Kind kind, unsigned flags) const noexcept {
    return {.kind = kind, .flags = static_cast<std::uint16_t>(flags), .sequence = sequence_};
  }
  News take_changes(const Header& header, Bytes body, std::vector<Change>& changes, Nanos time);
  void leave() noexcept;
  News lose(std::string why, Nanos time);

  Port& port_;
  Blueprint& blueprint_;
  std::uint32_t stage_;
  std::uint32_t writer_;
  Port::Call call_;
  std::optional<PeerId> peer_;
  std::uint32_t sequence_ = 0;

  /// What is left to send of it.
  std::string assignment_;
  bool is_open_ = false;

  std::array<Part, kParts> parts_{};
  std::size_t open_parts_ = 0;
  std::uint64_t packets_ = 0;

  std::deque<Change> outbox_;
  /// So many at its front must go before any packet.
  std::size_t needed_ = 0;
  std::optional<Buckets> buckets_;
  /// An `open` or a `sync` is unanswered.
  bool is_syncing_ = false;
  bool is_collecting_ = false;
  bool has_changes_ = false;
  /// The last answer left some behind.
  bool has_more_ = false;
};

}  // namespace offpath::pool
