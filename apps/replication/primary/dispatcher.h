#pragma once

#include "primary/chain.h"
#include "primary/routing.h"
#include "primary/soc_lanes.h"

namespace offpath::replication {

/// What has left the primary, counting again what a new view sends again.
struct Carried {
  /// Bytes of the log, by alternative.
  std::array<std::uint64_t, kAlternativeNames.size()> bytes{};
  /// What the SoC made of its part.
  std::uint64_t soc_bytes_sent = 0;
};

/// The primary's network thread: it cuts the synced log into chunks, and sends each its way.
class Dispatcher {
 public:
  /// Throws `Error`.
  Dispatcher(Journal& journal, Quorum& quorum, Copier& copier, Routing routing,
             const VolumeOptions& options, const Wiring& wiring);

  [[nodiscard]] const Post& post() const noexcept { return post_; }
  [[nodiscard]] const Chain& chain() const noexcept { return chain_; }
  [[nodiscard]] const SocLanes& soc() const noexcept { return soc_; }
  [[nodiscard]] const Routing& routing() const noexcept { return routing_; }
  [[nodiscard]] Carried carried() const noexcept { return {carried_, soc_.bytes_sent()}; }

  /// Says whether there was anything to do.
  bool step();
  /// Whether more has been synced since.
  [[nodiscard]] bool has_news() const { return log_.synced().position != seen_synced_; }

 private:
  void take(Arrival& arrival);
  bool tend();
  void watch_flow();
  bool send_chunks(const Chain::Entrance& entrance);
  bool send_chunk(const Chain::Entrance& entrance, std::size_t length);
  bool order_fetch(Alternative alternative, std::size_t length);

  DurableLog& log_;
  Clock clock_;
  Routing routing_;
  Post post_;
  Region ring_;
  Chain chain_;
  SocLanes soc_;
  Heartbeat beats_;

  std::uint64_t view_ = 0;
  /// In that view.
  Position sent_ = 0;
  std::uint64_t chunks_sent_ = 0;
  std::uint64_t chunks_arrived_ = 0;
  Position seen_synced_ = 0;
  /// The next chunk waits for room on its way, or the plan's shares would not hold.
  std::optional<Alternative> chosen_;
  std::size_t direct_sends_ = 0;
  std::array<Nanos, kAlternativeNames.size()> in_budget_from_{};
  std::array<std::uint64_t, kAlternativeNames.size()> carried_{};
};

}  // namespace offpath::replication
