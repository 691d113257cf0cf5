#include "steering.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace offpath::router {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();
/// The plan's shares hold from this part of its rate, so that a closed loop can grow into them.
constexpr double kPlanReachedAt = 0.85;
/// The load is taken to have fallen once it is below this part of what it was.
constexpr double kLoadBand = 0.75;
constexpr double kLoadSmoothing = 0.25;
/// An alternative this many times slower than it can be is worth comparing with idle ones.
constexpr double kSuspect = 3;
/// After this many intervals, one that was open to no request is no measure for the others.
constexpr int kLongClosed = 16;
/// At least, however far apart they come.
constexpr std::uint64_t kRequestsPerProbe = 16;
constexpr std::uint32_t kGoldenSection = 0x9e3779b9;

}  // namespace

void Steering::follow(const BoundClass& bound, const Timing& timing) noexcept {
  if (bound_ == nullptr) load_per_s_ = kEndless;
  bound_ = &bound;
  timing_ = timing;
  divide();
}

int Steering::choose(std::uint64_t open, std::int64_t now_ns,
                     const std::vector<Steering>& all) noexcept {
  int chosen = is_due(now_ns) ? reconsider(open, now_ns, all) : OFFPATH_NONE;
  if (chosen == OFFPATH_NONE) {
    chosen = turns_[std::exchange(turn_, (turn_ + kStride) % kTurns)];
    if ((open >> static_cast<unsigned>(chosen) & 1U) == 0) chosen = choose_among(open);
  }
  if (chosen != OFFPATH_NONE) routed_[chosen].count();
  return chosen;
}

int Steering::reconsider(std::uint64_t open, std::int64_t now_ns,
                         const std::vector<Steering>& all) noexcept {
  due_ns_ = now_ns + std::min(timing_.interval_ns, INT64_MAX - std::max<std::int64_t>(now_ns, 0));
  const std::int64_t began_ns = std::exchange(began_ns_, now_ns);
  if (began_ns == INT64_MIN) {
    for (const Steering& each : all) routed_by_all_before_ += each.routed();
    return OFFPATH_NONE;
  }
  const double elapsed_ns = std::max(static_cast<double>(now_ns) - began_ns, 1.0);
  follow_load(elapsed_ns, all);
  bool any_answered = false;
  for (std::size_t each = 0; each < size(); ++each) {
    lanes_[each].health.close(routed_[each].get(), elapsed_ns);
    const bool has_answered = lanes_[each].health.has_answered();
    any_answered = any_answered || has_answered;
    is_reported_ = is_reported_ || has_answered;
    const bool is_open = has_answered || (open >> each & 1U) != 0;
    lanes_[each].closed_for = is_open ? 0 : std::min(lanes_[each].closed_for + 1, kLongClosed);
  }
  for (const std::uint8_t each : bound_->by_latency) {
    lanes_[each].health.judge(yardstick(each), any_answered, now_ns);
  }
  divide();
  return probe(open, now_ns);
}

std::uint64_t Steering::routed() const noexcept {
  std::uint64_t sum = 0;
  for (std::size_t each = 0; each < size(); ++each) sum += routed_[each].get();
  return sum;
}

/// The classes share paths. So one that has less than its planned part of the requests is still
/// taken to have that part.
void Steering::follow_load(double elapsed_ns, const std::vector<Steering>& all) noexcept {
  std::uint64_t by_all = 0;
  double planned_for_all = 0;
  for (const Steering& each : all) {
    by_all += each.routed();
    planned_for_all += each.bound_->planned->planned_per_s;
  }
  const double part = planned_for_all > 0 ? bound_->planned->planned_per_s / planned_for_all : 0;
  const std::uint64_t own = routed();
  const double arrivals =
      std::max(static_cast<double>(own - std::exchange(routed_before_, own)),
               part * static_cast<double>(by_all - std::exchange(routed_by_all_before_, by_all)));
  const double per_s = 1e9 * arrivals / elapsed_ns / timing_.traffic_share;
  const bool is_first = load_per_s_ == kEndless;
  recent_per_s_ += (per_s - recent_per_s_) * (is_first ? 1 : kLoadSmoothing);
  if (recent_per_s_ > load_per_s_ || recent_per_s_ < kLoadBand * load_per_s_) {
    load_per_s_ = recent_per_s_;
  }
}

double Steering::unloaded_ns(std::size_t alternative) const noexcept {
  const double known = planned(alternative).latency_ns;
  return known > 0 ? known : lanes_[alternative].health.lowest_latency_ns();
}

Health::Yardstick Steering::yardstick(std::size_t alternative) const noexcept {
  double elsewhere_ns = kEndless;
  for (const std::uint8_t other : bound_->by_latency) {
    const Health& its = lanes_[other].health;
    if (other == alternative || its.is_left() || lanes_[other].closed_for == kLongClosed) continue;
    elsewhere_ns = std::min(elsewhere_ns, std::max(its.latency_ns(), unloaded_ns(other)));
  }
  const double due_per_s =
      planned(alternative).share * bound_->planned->planned_per_s * timing_.traffic_share;
  return {std::max({elsewhere_ns, unloaded_ns(alternative), 1.0}),
          due_per_s > 0 && !bound_->for_latency ? kPlanReachedAt * due_per_s : kEndless};
}

/// The rates lie on the line from where the quickest has all to where the plan's shares hold.
double Steering::share_at_load(std::size_t alternative) const noexcept {
  const double share = planned(alternative).share;
  const double full = kPlanReachedAt * bound_->planned->planned_per_s;
  const double light = bound_->planned->spill_from_per_s;
  if (light == 0 || load_per_s_ >= full) return share;
  const double quickest = alternative == bound_->by_latency.front() ? 1 : 0;
  if (load_per_s_ <= light) return quickest;
  const double along = (load_per_s_ - light) / (full - light);
  return ((1 - along) * light * quickest + along * full * share) / load_per_s_;
}

void Steering::divide() noexcept {
  std::array<double, OFFPATH_MAX_ALTERNATIVES> shares{};
  double kept = 0;
  double takers = 0;
  std::size_t reserve = bound_->by_latency.front();
  const auto is_taker = [this](std::size_t each) { return lanes_[each].health.trust() == 1; };
  for (const std::uint8_t each : bound_->by_latency) {
    const double trust = lanes_[each].health.trust();
    kept += shares[each] = share_at_load(each) * trust;
    if (is_taker(each)) takers += planned(each).share;
    if (trust > lanes_[reserve].health.trust()) reserve = each;
  }
  // What the ailing give up goes to the plan's healthy ones, or else to the most trusted.
  for (const std::uint8_t each : bound_->by_latency) {
    if (takers > 0 && is_taker(each)) shares[each] += (1 - kept) * planned(each).share / takers;
  }
  if (takers == 0) shares[reserve] += 1 - kept;

  double sum = 0;
  auto next = turns_.begin();
  for (std::size_t each = 0; each < lanes_.size(); ++each) {
    const double share = std::max(shares[each], 0.0);
    lanes_[each].share.set(share);
    sum += share;
    const auto end = turns_.begin() + std::min<long>(std::lround(sum * kTurns), kTurns);
    std::fill(std::exchange(next, end), end, each);
  }
  std::fill(next, turns_.end(), reserve);
}

int Steering::probe(std::uint64_t open, std::int64_t now_ns) noexcept {
  const bool any_suspect =
      std::any_of(bound_->by_latency.begin(), bound_->by_latency.end(), [this](std::uint8_t each) {
        const Lane& lane = lanes_[each];
        const bool is_slow = lane.health.latency_ns() > kSuspect * unloaded_ns(each);
        return lane.share.get() > 0 && (is_slow || (is_reported_ && lane.health.is_silent()));
      });
  for (const std::uint8_t each : bound_->by_latency) {
    Lane& lane = lanes_[each];
    const bool is_idle = lane.share.get() * kTurns < 1;
    const bool in_question = is_idle && (lane.health.trust() < 1 || any_suspect);
    const bool is_time = (now_ns >= lane.probe_at_ns && routed_before_ >= lane.probe_at_routed) ||
                         lane.health.is_recovering();
    if (!in_question || !is_time || (open >> each & 1U) == 0) continue;
    lane.probe_at_ns = due_ns_ + std::min(timing_.probe_interval_ns - timing_.interval_ns,
                                          INT64_MAX - std::max<std::int64_t>(due_ns_, 0));
    lane.probe_at_routed = routed_before_ + kRequestsPerProbe;
    lane.health.note_probe();
    return each;
  }
  return OFFPATH_NONE;
}

int Steering::choose_among(std::uint64_t open) noexcept {
  const auto is_open = [open](std::size_t each) { return (open >> each & 1U) != 0; };
  double total = 0;
  for (const std::uint8_t each : bound_->by_latency) {
    if (is_open(each)) total += lanes_[each].share.get();
  }
  detours_ += kGoldenSection;
  double left = std::ldexp(total * detours_, -32);
  int best = OFFPATH_NONE;
  for (const std::uint8_t each : bound_->by_latency) {
    if (!is_open(each)) continue;
    if ((left -= lanes_[each].share.get()) < 0) return each;
    if (best < 0 || lanes_[each].health.trust() > lanes_[best].health.trust()) best = each;
  }
  for (std::size_t each = 0; best < 0 && each < lanes_.size(); ++each) {
    if (is_open(each)) best = static_cast<int>(each);
  }
  return best;
}

offpath_counters Steering::counters(std::size_t alternative) const noexcept {
  offpath_counters found = lanes_[alternative].health.counters();
  found.routed = routed_[alternative].get();
  found.share = lanes_[alternative].share.get();
  return found;
}

}  // namespace offpath::router
