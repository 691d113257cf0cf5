#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "system/failure.h"

namespace offpath::packet {

struct Scored {
  std::uint32_t id = 0;
  std::uint32_t score = 0;

  bool operator==(const Scored&) const = default;
};

/// The top ranker kernel: the highest scores since `clear`, for one thread. Of equal scores, the
/// lower id ranks first. An id that is offered twice is ranked twice.
class TopRanker {
 public:
  explicit TopRanker(std::size_t count) : count_(count) {
    require_range("the length of a ranking", count, 1, 1U << 24U);
    items_.resize(count + std::max(count, kSortedAtOnce));
  }

  /// Sorts them in with the ranking, and keeps the top.
  void offer(std::span<const Scored> offered) noexcept {
    while (!offered.empty()) {
      const std::size_t taken = std::min(offered.size(), items_.size() - size_);
      const auto end = std::copy_n(offered.begin(), taken, items_.data() + size_);
      std::sort(items_.data(), end, [](const Scored& a, const Scored& b) {
        return a.score != b.score ? a.score > b.score : a.id < b.id;
      });
      size_ = std::min(size_ + taken, count_);
      offered = offered.subspan(taken);
    }
  }

  /// The highest first.
  [[nodiscard]] std::span<const Scored> top() const noexcept { return {items_.data(), size_}; }

  void clear() noexcept { size_ = 0; }

 private:
  static constexpr std::size_t kSortedAtOnce = 256;

  std::vector<Scored> items_;
  std::size_t count_;
  std::size_t size_ = 0;
};

}  // namespace offpath::packet
