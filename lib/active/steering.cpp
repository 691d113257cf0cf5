#include "active/steering.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "system/failure.h"

namespace offpath::active {
namespace {

constexpr std::array kPlaces{Place::host, Place::soc, Place::client};
/// Three of the last five windows.
constexpr std::uint32_t kLastWindows = 0b11111;
constexpr int kTooMany = 3;
/// In windows. A return that is soon undone doubles the calm that the next one needs.
constexpr std::uint32_t kShortestHold = 10;
constexpr std::uint32_t kLongestHold = 320;
constexpr std::uint32_t kBetweenReturns = 5;
constexpr std::uint32_t kSoon = 20;

}  // namespace

Steering::Steering(const SteeringOptions& options)
    : threshold_(options.threshold.count()), may_use_client_(options.shares[2] > 0) {
  const auto [host, soc, client] = options.shares;
  const double total = host + soc + client;
  if (!(std::min({host, soc, client}) >= 0 && total > 0 && std::isfinite(total)) ||
      threshold_ <= 0) {
    fail(
        "steering needs a threshold above 0, and shares of which none is negative and one is above "
        "0");
  }
  for (std::size_t flow = 0; flow < kFlows; ++flow) {
    const double middle = (static_cast<double>(flow) + 0.5) / kFlows * total;
    places_[flow] = homes_[flow] = middle < host         ? Place::host
                                   : middle < host + soc ? Place::soc
                                                         : Place::client;
  }
}

void Steering::end_window(const Usable& usable) noexcept {
  for (const Place place : kPlaces) {
    Watch& its = watch(place);
    // One that is silent does not get to run.
    const bool is_above = its.delays.close().value_or(threshold_ + 1) > threshold_ ||
                          !usable[static_cast<std::size_t>(place)] || its.has_refused;
    its.has_refused = false;
    its.above = its.above << 1U | (is_above ? 1U : 0U);
    its.calm = is_above ? 0 : std::min(its.calm + 1, kLongestHold);
    its.since_return = std::min(its.since_return + 1, kLongestHold);
  }
  for (const Place place : kPlaces) {
    relieve(place, usable);
    bring_back(place);
  }
}

std::optional<Place> Steering::refuge_from(Place place, const Usable& usable,
                                           bool needs_calm) const noexcept {
  for (const Place other : kPlaces) {
    const auto number = static_cast<std::size_t>(other);
    const std::uint32_t above = watches_[number].above;
    const bool is_calm = (above & 1U) == 0 && std::popcount(above & kLastWindows) < kTooMany;
    if (other != place && usable[number] && (is_calm || !needs_calm) &&
        (other != Place::client || may_use_client_)) {
      return other;
    }
  }
  return std::nullopt;
}

void Steering::relieve(Place place, const Usable& usable) noexcept {
  Watch& its = watch(place);
  if (!usable[static_cast<std::size_t>(place)]) {
    std::ranges::replace(places_, place, refuge_from(place, usable, false).value_or(place));
    return;
  }
  if ((its.above & 1U) == 0 || std::popcount(its.above & kLastWindows) < kTooMany) return;
  const std::optional<Place> refuge = refuge_from(place, usable, true);
  // A guest goes first.
  std::optional<std::size_t> leaving;
  for (std::size_t flow = 0; flow < kFlows; ++flow) {
    if (places_[flow] == place && (!leaving || homes_[flow] != place)) leaving = flow;
  }
  if (!refuge || !leaving) return;
  places_[*leaving] = *refuge;
  if (its.since_return < kSoon)
    its.hold = std::clamp(2 * its.hold, 2 * kShortestHold, kLongestHold);
  its.since_return = std::max(its.since_return, kSoon);
}

void Steering::bring_back(Place place) noexcept {
  Watch& its = watch(place);
  if (its.calm < std::max(its.hold, kShortestHold) || its.since_return < kBetweenReturns) return;
  for (std::size_t flow = 0; flow < kFlows; ++flow) {
    if (homes_[flow] != place || places_[flow] == place) continue;
    places_[flow] = place;
    its.since_return = 0;
    return;
  }
  if (its.since_return >= kSoon) its.hold = 0;
}

}  // namespace offpath::active
