#pragma once

#include "soc/get_service.h"
#include "wire/door.h"
#include "wire/greeting.h"

namespace offpath::kvs {

struct SocOptions {
  Link link{};
  std::optional<Link> dma{};
  /// Of the host's first shard.
  RendezvousOptions host{};
  /// For clients. Further shards take the next ports, or any if this is 0.
  RendezvousOptions listen{};
  /// For the copy of the index, and the cache in what is left.
  std::size_t memory_bytes = 256U << 20U;
};

/// A mistake in the options, which trying again cannot mend.
class Misfit : public Error {
 public:
  using Error::Error;
};

/// One enrolment with one shard of the host, for one thread. When that ends, so does its use:
/// a new one starts from nothing.
class SocShard {
 public:
  /// Throws `Misfit`.
  SocShard(const SocOptions& options, std::uint16_t host_port, Wiring wiring = {});

  [[nodiscard]] const Exchange& exchange() const noexcept { return exchange_; }
  /// Empty until the host has answered.
  [[nodiscard]] const std::optional<HostWelcome>& host() const noexcept { return host_; }
  /// For clients; 0 until the host has answered.
  [[nodiscard]] std::uint16_t port() const noexcept { return door_ ? door_->port() : 0; }
  [[nodiscard]] bool is_serving() const noexcept { return is_serving_; }

  /// Does what has come, and says whether there was anything. Throws `Error` when it has ended.
  bool step();
  /// Whether to poll on: no message would wake it for a copy's end.
  [[nodiscard]] bool is_reading_by_dma() const noexcept {
    return gets_ && gets_->is_reading_by_dma();
  }

 private:
  void take_from_host(const Arrival& message);
  void take_from_client(const Arrival& message);
  void build(Bytes welcome);
  void enrol();
  void watch_host();
  void take_enrolment(Bytes body);
  bool follow_write(const Arrival& message);
  bool poll_dma();

  SocOptions options_;
  Wiring wiring_;
  Exchange exchange_;
  std::optional<Exchange> dma_;
  std::optional<Greeting> greeting_;
  std::optional<PeerId> host_peer_;
  Handshake dma_offer_;
  std::optional<Nanos> enrol_at_;
  unsigned enrolments_ = 0;
  Heartbeat silence_{kSecond};

  std::optional<HostWelcome> host_;
  Region region_;
  std::optional<IndexCopy> index_;
  std::optional<HotCache> cache_;
  std::optional<GetService> gets_;
  std::optional<Door> door_;
  /// 0 until it is enrolled.
  std::uint64_t session_ = 0;
  /// Counts of the host's locks and pings.
  std::uint32_t heard_ = 0;
  std::uint32_t acked_ = 0;
  /// Cached keys that a write has dropped, to be fetched again after it. Clashes lose some.
  std::array<std::uint64_t, 1024> dropped_{};
  bool is_serving_ = false;
};

}  // namespace offpath::kvs
