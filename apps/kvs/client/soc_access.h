#pragma once

#include "client/hot_hints.h"
#include "system/lease.h"
#include "wire/greeting.h"

namespace offpath::kvs {

/// A client's connection to the SoC of one shard, and its lease on that SoC's data. It connects to
/// whichever SoC the host gives leases on, and again if that one is lost.
class SocAccess {
 public:
  /// `host` is the shard's table, and must outlive it.
  SocAccess(Exchange& exchange, const View& host, std::string secret, const Wiring& wiring)
      : exchange_(exchange), host_(host), secret_(std::move(secret)), wiring_(wiring) {}

  [[nodiscard]] std::optional<PeerId> peer() const noexcept { return peer_; }
  [[nodiscard]] bool has_dma() const noexcept { return has_dma_; }
  /// The SoC's index with the host's items, and the SoC's cache.
  [[nodiscard]] const View& index() const noexcept { return index_; }
  [[nodiscard]] const View& cache() const noexcept { return cache_; }
  /// Why it last failed to connect.
  [[nodiscard]] const std::string& problem() const noexcept { return problem_; }

  /// What the SoC gave is good if this is true after it has come, and `losses` is as it was before
  /// it was asked for.
  [[nodiscard]] bool is_leased(Nanos time) const noexcept {
    return is_welcome_ && (lease_.holds(time) || !wiring_.checks_leases);
  }
  [[nodiscard]] std::uint32_t losses() const noexcept { return losses_; }

  /// For every Get, while it is leased. Says whether the key seems to be cached.
  bool note_get(std::uint64_t hash) {
    const bool hot = hints_.is_hot(hash);
    if (hints_.note(hash, hot)) send_sample();
    return hot;
  }
  void note_miss(std::uint64_t hash) noexcept { hints_.forget(hash); }
  void note_answer() noexcept { silent_for_ = 0; }

  /// Renews the lease, and goes on connecting.
  void tend(Nanos time);
  /// Now and then. A SoC that leaves requests unanswered for a lease's term is dropped.
  void watch(Nanos interval, bool is_awaited);

  void take_grant(Bytes body);
  /// Any but an answer to a Get.
  void take_message(const Arrival& message);
  void give_up();
  void drop() noexcept;

 private:
  void take_welcome(Bytes body);
  void send_sample();

  Exchange& exchange_;
  const View& host_;
  std::string secret_;
  const Wiring& wiring_;
  Lease lease_;
  Nanos term_ = 0;
  std::uint64_t session_ = 0;
  std::optional<Greeting> greeting_;
  std::optional<PeerId> peer_;
  bool is_welcome_ = false;
  bool has_dma_ = false;
  std::uint32_t losses_ = 0;
  Nanos silent_for_ = 0;
  View index_;
  View cache_;
  HotHints hints_;
  std::string problem_ = "the host has no SoC";
};

}  // namespace offpath::kvs
