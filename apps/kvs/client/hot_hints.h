#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "wire/messages.h"

namespace offpath::kvs {

/// A client's guess at which keys the SoC caches, and its sample of Gets, which tells the SoC what
/// to cache. A wrong guess costs a detour, and nothing else.
class HotHints {
 public:
  /// Forgets all.
  void size_for(std::size_t cached_keys) {
    marks_.assign(std::bit_ceil(std::clamp<std::size_t>(2 * cached_keys, 1U << 10U, 1U << 22U)), 0);
    cache_has_room_ = true;
  }

  [[nodiscard]] bool is_hot(std::uint64_t hash) const noexcept {
    return marks_[place_of(hash)] == mark_of(hash);
  }
  void forget(std::uint64_t hash) noexcept {
    if (is_hot(hash)) marks_[place_of(hash)] = 0;
  }

  /// For every Get. Says whether the sample is full.
  bool note(std::uint64_t hash, bool hot) noexcept {
    if ((cache_has_room_ && !hot) || random_.next() % kGetsPerSample == 0)
      sample_[sampled_++] = hash;
    return sampled_ == sample_.size();
  }
  /// Until the next `note`.
  Bytes take_sample() noexcept {
    return std::as_bytes(std::span(sample_).first(std::exchange(sampled_, 0)));
  }

  void learn(Bytes cached, bool cache_has_room) noexcept {
    while (const auto hash = take<std::uint64_t>(cached)) marks_[place_of(*hash)] = mark_of(*hash);
    cache_has_room_ = cache_has_room;
  }

 private:
  static constexpr std::uint64_t kGetsPerSample = 8;

  [[nodiscard]] std::size_t place_of(std::uint64_t hash) const noexcept {
    return hash & (marks_.size() - 1);
  }
  static std::uint16_t mark_of(std::uint64_t hash) noexcept { return (hash >> 48U) | 1U; }

  std::vector<std::uint16_t> marks_;
  std::array<std::uint64_t, kTouchesPerMessage> sample_{};
  std::size_t sampled_ = 0;
  SeededRandom random_{1};
  bool cache_has_room_ = true;
};

}  // namespace offpath::kvs
