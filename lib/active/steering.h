#pragma once

#include <utility>

#include "offpath/active.h"
#include "system/clock.h"

namespace offpath::active {

/// The mean of the delays in one window.
class DelayWindow {
 public:
  void add(Nanos delay) noexcept {
    sum_ += delay;
    ++count_;
  }
  /// Empty if there was none. It starts the next.
  std::optional<Nanos> close() noexcept {
    const DelayWindow ended = std::exchange(*this, {});
    return ended.count_ > 0 ? std::optional(ended.sum_ / ended.count_) : std::nullopt;
  }

 private:
  Nanos sum_ = 0;
  Nanos count_ = 0;
};

/// Says where each flow runs. It reads no clock: `end_window` is called once a `kWindow`.
class Steering {
 public:
  static constexpr Nanos kWindow = 10 * kMillisecond;

  using Usable = std::array<bool, 3>;

  /// Throws `Error`.
  explicit Steering(const SteeringOptions& options);

  [[nodiscard]] Place place_for(std::size_t flow) const noexcept { return places_[flow % kFlows]; }

  /// How long a call has waited there. Each place in use must report at least once a window.
  void observe(Place place, Nanos delay) noexcept { watch(place).delays.add(delay); }
  /// It had no room for a call.
  void note_refusal(Place place) noexcept { watch(place).has_refused = true; }

  void end_window(const Usable& usable) noexcept;

 private:
  struct Watch {
    DelayWindow delays;
    bool has_refused = false;
    /// A bit for each window that was above the threshold; the last is the lowest.
    std::uint32_t above = 0;
    /// In windows: since the last of those, what a flow's return takes of that, and since the last.
    std::uint32_t calm = 0;
    std::uint32_t hold = 0;
    std::uint32_t since_return = UINT32_MAX / 2;
  };

  Watch& watch(Place place) noexcept { return watches_[static_cast<std::size_t>(place)]; }
  [[nodiscard]] std::optional<Place> refuge_from(Place place, const Usable& usable,
                                                 bool needs_calm) const noexcept;
  void relieve(Place place, const Usable& usable) noexcept;
  void bring_back(Place place) noexcept;

  Nanos threshold_;
  bool may_use_client_;
  std::array<Place, kFlows> homes_{};
  std::array<Place, kFlows> places_{};
  std::array<Watch, 3> watches_{};
};

}  // namespace offpath::active
