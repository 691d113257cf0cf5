#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "system/failure.h"

namespace offpath::packet {

/// The packet replication kernel: one link of a replication chain, for one thread.
///
/// It takes packets in sequence, from 0, and keeps a copy of each until the tail has acknowledged
/// it, so that a new successor can be sent what it lacks. Moving them is up to the caller.
class ChainReplica {
 public:
  enum class Verdict : std::uint8_t { stored, duplicate, gap, full, too_large };

  ChainReplica(std::size_t capacity, std::size_t packet_bytes) : packet_bytes_(packet_bytes) {
    require_range("a replica's capacity", capacity, 1, 1U << 24U);
    require_range("a replicated packet's size", packet_bytes, 1, UINT32_MAX);
    sizes_.resize(capacity);
    bytes_.resize(capacity * packet_bytes);
  }

  /// The sequence that it awaits, which is the one for a head to give its next packet.
  [[nodiscard]] std::uint64_t next() const noexcept { return next_; }

  /// All before this are acknowledged.
  [[nodiscard]] std::uint64_t acknowledged() const noexcept { return acknowledged_; }

  Verdict store(std::uint64_t sequence, std::span<const std::byte> packet) noexcept {
    if (sequence != next_) return sequence < next_ ? Verdict::duplicate : Verdict::gap;
    if (packet.size() > packet_bytes_) return Verdict::too_large;
    if (next_ - acknowledged_ == sizes_.size()) return Verdict::full;
    const std::size_t slot = next_++ % sizes_.size();
    std::copy(packet.begin(), packet.end(), &bytes_[slot * packet_bytes_]);
    sizes_[slot] = packet.size();
    return Verdict::stored;
  }

  /// A packet that is stored and not yet acknowledged.
  [[nodiscard]] std::optional<std::span<const std::byte>> pending(
      std::uint64_t sequence) const noexcept {
    if (sequence < acknowledged_ || sequence >= next_) return std::nullopt;
    const std::size_t slot = sequence % sizes_.size();
    return std::span(&bytes_[slot * packet_bytes_], sizes_[slot]);
  }

  /// Frees all before `end`. False, and nothing is freed, if that includes one that never came.
  bool acknowledge(std::uint64_t end) noexcept {
    if (end > next_) return false;
    acknowledged_ = std::max(acknowledged_, end);
    return true;
  }

 private:
  std::vector<std::uint32_t> sizes_;
  std::vector<std::byte> bytes_;
  std::size_t packet_bytes_;
  std::uint64_t next_ = 0;
  std::uint64_t acknowledged_ = 0;
};

}  // namespace offpath::packet
