#pragma once

#include "store/table.h"
#include "system/fifo.h"
#include "system/lease.h"
#include "wire/exchange.h"

namespace offpath::kvs {

/// Carries out a shard's writes so that no client can get an older value from the SoC afterwards.
///
/// While a SoC is enrolled, a write first has it lock the key's bucket and drop the key from its
/// cache. If the SoC does not answer, the write waits until every lease on its data has ended, and
/// that enrolment is over for good.
class SocKeeper {
 public:
  /// With `dma`, a SoC can also read `memory`, which is the table's, that way. Throws `Error`.
  SocKeeper(Exchange& exchange, Table& table, std::span<std::byte> memory,
            const std::optional<Link>& dma, Nanos lease_term, const Wiring& wiring);

  /// A Put or a Delete. It is answered when it has taken effect.
  void write(const Arrival& request, std::uint64_t hash, Item item);

  void answer_lease(const Arrival& request);
  void enrol(const Arrival& request);
  void take_ack(const Arrival& ack);
  void take_end(PeerId peer) noexcept;

  /// Sends images and heartbeats, and gives a silent SoC up.
  void tend(Nanos time);

 private:
  enum class State : std::uint8_t { absent, enrolling, copying, confirming, serving, fenced };

  struct Write {
    Caller caller;
    std::uint32_t ticket = 0;
    /// The count of locks and pings that includes its own.
    std::uint32_t lock = 0;
    std::uint64_t hash = 0;
    /// Empty for a Delete.
    Slot staged{};
  };

  [[nodiscard]] bool is_enrolled() const noexcept {
    return state_ != State::absent && state_ != State::fenced;
  }
  /// An enrolling SoC is setting up its DMA, and has no copy yet.
  [[nodiscard]] bool follows_writes() const noexcept {
    return is_enrolled() && state_ != State::enrolling;
  }
  [[nodiscard]] unsigned patience() const noexcept;
  void reply(Caller caller, std::uint32_t ticket, Outcome outcome);
  void apply(const Write& write, std::string_view key);
  void apply_oldest();
  Blob connect_dma(Bytes offer);
  void send_images();
  void ping();
  void fence() noexcept;

  Exchange& exchange_;
  Table& table_;
  const Wiring& wiring_;
  Nanos term_;
  LeaseGrantor leases_;
  Heartbeat heartbeat_;
  std::optional<Exchange> dma_;
  Blob dma_descriptor_;
  std::optional<PeerId> dma_peer_;

  State state_ = State::absent;
  PeerId soc_ = 0;
  SocAddress address_{};
  std::uint64_t session_ = 0;
  std::size_t images_sent_ = 0;
  /// Counts of locks and pings: those sent, those acknowledged, and up to the last image's ping.
  std::uint32_t sent_ = 0;
  std::uint32_t acked_ = 0;
  std::uint32_t confirmation_ = 0;
  Fifo<Write> writes_;
  /// Of the Deletes among them.
  std::deque<std::string> keys_;
};

}  // namespace offpath::kvs
