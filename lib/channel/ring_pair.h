#pragma once

#include "channel/sealed_ring.h"
#include "transport/software_queues.h"

namespace offpath::channel {

/// One connection's two rings, which lie in the host's memory. The host works on them in place.
/// The SoC works on a mirror, and keeps that in step by DMA.
class RingPair {
 public:
  /// `peer` is the id that its completions carry.
  RingPair(Endpoint& dma, PeerId peer, std::size_t max_length);
  RingPair(const RingPair&) = delete;
  RingPair& operator=(const RingPair&) = delete;
  ~RingPair() { dma_.deregister_region(region_); }

  /// The host's is for the SoC's `attach`; the SoC's is empty.
  [[nodiscard]] const Blob& descriptor() const noexcept { return region_.descriptor; }
  void attach(std::uint64_t salt, std::span<const std::byte> descriptor);

  /// False if there is no room.
  bool write(const Op& op) noexcept;
  /// Delivers what has arrived, and returns what ends the connection, or `ok`.
  Status read(SoftwareQueues& queues) noexcept;
  /// Starts the SoC's copy of what was written, unless one is under way; and all that are due.
  void push() noexcept;
  void synchronize() noexcept;
  void on_copied(std::uint64_t tag) noexcept;
  /// The host's end tells the SoC. The SoC's cannot wait for that, and just falls silent.
  void say_goodbye() noexcept;

  /// The DMA endpoint's id for the peer.
  PeerId wire = 0;
  Status cause = Status::flushed;
  /// False if connecting threw, so that the caller never learnt its id.
  bool announced = true;

 private:
  /// One of each is in flight at most, since copies take effect in any order.
  enum Errand : std::uint8_t { fetch_records, push_records, fetch_head, push_head, errands };

  void start(Errand errand, std::byte* local, std::size_t length) noexcept;
  void start_fetch() noexcept;
  void learn_peer_head() noexcept;
  [[nodiscard]] std::byte* head_of(bool soc) const noexcept;

  Endpoint& dma_;
  PeerId peer_;
  bool is_soc_;
  std::size_t max_length_;
  Memory memory_;
  Region region_;
  RemoteRegion remote_;
  SealedRing inbox_;
  SealedRing outbox_;

  std::uint64_t read_ = 0;
  std::uint64_t told_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t peer_read_ = 0;
  bool peer_closed_ = false;

  // The rest is the SoC's.
  std::array<bool, errands> under_way_{};
  /// The mirror holds the inbox from `read_` up to here.
  std::uint64_t fetched_ = 0;
  std::size_t fetch_bytes_;
  std::uint64_t fetches_ = 0;
  /// The last fetch began after the host had closed, so it missed nothing.
  bool fetched_all_ = false;
  std::uint64_t pushing_ = 0;
  std::uint64_t pushed_ = 0;
};

}  // namespace offpath::channel
