#pragma once

#include <array>

#include "binding.h"
#include "health.h"

namespace offpath::router {

struct Timing {
  double traffic_share;
  std::int64_t interval_ns;
  std::int64_t probe_interval_ns;
};

/// Divides one class's requests. Once an interval it works out the shares, from the plan, the load
/// and each alternative's health. In between, a request is a look-up in a table of turns.
class Steering {
 public:
  /// Once, before any other call.
  void declare(std::size_t alternatives) { lanes_ = std::vector<Lane>(alternatives); }

  /// `bound` must outlive the next call of this.
  void follow(const BoundClass& bound, const Timing& timing) noexcept;

  /// Takes the next turn, unless the interval is over or that alternative is not open.
  bool choose_quickly(std::uint64_t open, std::int64_t now_ns, std::uint32_t& chosen) noexcept {
    chosen = turns_[turn_];
    if (is_due(now_ns) || (open >> chosen & 1U) == 0) return false;
    turn_ = (turn_ + kStride) % kTurns;
    routed_[chosen].count();
    return true;
  }

  [[nodiscard]] bool is_due(std::int64_t now_ns) const noexcept { return now_ns >= due_ns_; }
  /// `all` are the router's classes, this one among them.
  int choose(std::uint64_t open, std::int64_t now_ns, const std::vector<Steering>& all) noexcept;

  void report(std::size_t alternative, bool served, std::int64_t started_ns,
              std::int64_t now_ns) noexcept {
    if (lanes_[alternative].health.report(served, started_ns, now_ns)) divide();
  }

  [[nodiscard]] std::size_t size() const noexcept { return lanes_.size(); }
  [[nodiscard]] const Alternative& planned(std::size_t alternative) const noexcept {
    return *bound_->alternatives[alternative];
  }
  [[nodiscard]] offpath_counters counters(std::size_t alternative) const noexcept;

 private:
  static constexpr std::uint32_t kTurns = 1024;
  /// Near the golden section, so that every stretch of requests keeps to the shares.
  static constexpr std::uint32_t kStride = 633;

  struct Lane {
    Health health;
    Shown<double> share;
    std::int64_t probe_at_ns = INT64_MIN;
    std::uint64_t probe_at_routed = 0;
    int closed_for = 0;
  };

  /// Ends the interval. Returns the alternative that this request should probe, if any.
  int reconsider(std::uint64_t open, std::int64_t now_ns,
                 const std::vector<Steering>& all) noexcept;
  int choose_among(std::uint64_t open) noexcept;
  [[nodiscard]] std::uint64_t routed() const noexcept;
  void follow_load(double elapsed_ns, const std::vector<Steering>& all) noexcept;
  [[nodiscard]] double unloaded_ns(std::size_t alternative) const noexcept;
  [[nodiscard]] Health::Yardstick yardstick(std::size_t alternative) const noexcept;
  [[nodiscard]] double share_at_load(std::size_t alternative) const noexcept;
  void divide() noexcept;
  int probe(std::uint64_t open, std::int64_t now_ns) noexcept;

  std::int64_t due_ns_ = INT64_MIN;
  std::uint32_t turn_ = 0;
  std::array<Shown<std::uint64_t>, OFFPATH_MAX_ALTERNATIVES> routed_;
  std::array<std::uint8_t, kTurns> turns_{};

  std::vector<Lane> lanes_;
  const BoundClass* bound_ = nullptr;
  Timing timing_{};
  std::int64_t began_ns_ = INT64_MIN;
  std::uint64_t routed_before_ = 0;
  std::uint64_t routed_by_all_before_ = 0;
  std::uint32_t detours_ = 0;
  bool is_reported_ = false;
  double recent_per_s_ = 0;
  /// The load that the shares are for. It follows a rise at once and a fall late.
  double load_per_s_ = 0;
};

}  // namespace offpath::router
