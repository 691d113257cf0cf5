#pragma once

#include <optional>

#include "system/clock.h"
#include "system/failure.h"
#include "system/fifo.h"

namespace offpath::packet {

/// The rate limiter kernel: a queue that drains at a set rate, for one thread. Idle time earns no
/// credit. The caller gives the time, which must not go back.
template <class Packet>
class LeakyBucket {
 public:
  LeakyBucket(std::uint64_t bytes_per_s, std::size_t capacity)
      : queue_(capacity), bytes_per_s_(bytes_per_s) {
    require_range("a rate limit in bytes per second", bytes_per_s, 1, std::size_t{1} << 50U);
    require_range("a bucket's capacity", capacity, 1, SIZE_MAX);
  }

  [[nodiscard]] std::size_t size() const noexcept { return queue_.size(); }

  /// False if the bucket is full, and the packet is to be dropped.
  bool offer(const Packet& packet, std::uint32_t bytes, Nanos time) noexcept {
    if (queue_.full()) return false;
    if (time > free_at_) {
      free_at_ = time;
      remainder_ = 0;
    }
    queue_.push({packet, free_at_});
    const std::uint64_t owed = std::uint64_t{bytes} * kSecond + remainder_;
    free_at_ += static_cast<Nanos>(owed / bytes_per_s_);
    remainder_ = owed % bytes_per_s_;
    return true;
  }

  /// The oldest packet, if its turn has come.
  std::optional<Packet> release(Nanos time) noexcept {
    if (queue_.empty() || queue_.front().due > time) return std::nullopt;
    return queue_.pop().packet;
  }

 private:
  struct Waiting {
    Packet packet{};
    Nanos due = 0;
  };

  Fifo<Waiting> queue_;
  std::uint64_t bytes_per_s_;
  Nanos free_at_ = 0;
  /// Carries fractions of a nanosecond, which at 200 Gb/s are a fifth of a small packet.
  std::uint64_t remainder_ = 0;
};

}  // namespace offpath::packet
