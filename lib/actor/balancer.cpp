#include "actor/balancer.h"

#include <algorithm>

namespace offpath::actor {
namespace {

/// Shares of the SoC's time, or of one core's for one actor: above the first a queue will not go
/// away by itself, and the second must hold after a pull.
constexpr double kBusy = 0.85;
constexpr double kRoomy = 0.6;
/// In cores, on the host, for any actor.
constexpr double kEnoughRoom = 0.5;
constexpr double kLongestDrrMailbox = 64;
constexpr Nanos kPushAfter = 20 * kMillisecond;
constexpr Nanos kPullAfter = 100 * kMillisecond;
/// An actor that is pushed soon after it was pulled stays away twice as long as the last time.
constexpr Nanos kSoon = kSecond;
constexpr Nanos kLongestExile = 30 * kSecond;
/// Assumed of the SoC's cores until an actor has run on them.
constexpr double kSlowness = 3;

}  // namespace

Balancer::Balancer(std::size_t cores, const SchedulerOptions& options) noexcept
    : cores_(static_cast<double>(cores)),
      mean_threshold_(static_cast<double>(options.mean_threshold.count())) {}

bool Balancer::suffers(const Candidate& each, double utilization) const noexcept {
  const Activity& its = each.on_soc;
  const bool has_long_mailbox = its.uses_drr && its.rate * its.wait > kLongestDrrMailbox;
  return each.is_on_soc && its.wait > mean_threshold_ &&
         (utilization >= kBusy || its.load() >= kBusy || has_long_mailbox);
}

std::optional<std::size_t> Balancer::choose(Nanos time, double utilization,
                                            std::span<const Candidate> candidates) {
  pasts_.resize(candidates.size());
  if (calm_since_ == kNever) wait(time);
  const auto suffering = [&](const Candidate& each) { return suffers(each, utilization); };
  (std::ranges::any_of(candidates, suffering) ? calm_since_ : strained_since_) = time;
  if (time - strained_since_ >= kPushAfter) return push(time, candidates);
  if (time - calm_since_ >= kPullAfter) return pull(time, utilization, candidates);
  return std::nullopt;
}

std::optional<std::size_t> Balancer::push(Nanos time, std::span<const Candidate> candidates) {
  const auto weight = [](const Candidate& each) {
    return each.is_on_soc && each.may_move ? each.on_soc.load() : 0;
  };
  const auto heaviest = std::ranges::max_element(candidates, {}, weight);
  // A host that is as busy would only take over the queue.
  if (weight(*heaviest) == 0 || host_room_ < std::min(weight(*heaviest), kEnoughRoom)) {
    return std::nullopt;
  }
  Past& past = pasts_[heaviest - candidates.begin()];
  past.exile =
      std::clamp(time < past.pulled + kSoon ? 2 * past.exile : 0, kPullAfter, kLongestExile);
  past.may_return = time + past.exile;
  return heaviest - candidates.begin();
}

std::optional<std::size_t> Balancer::pull(Nanos time, double utilization,
                                          std::span<const Candidate> candidates) {
  std::optional<std::size_t> lightest;
  double room = std::min(kRoomy, (kRoomy - utilization) * cores_);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& each = candidates[i];
    if (each.is_on_soc || !each.may_move || time < pasts_[i].may_return) continue;
    // What it took here may have been another kind of work, or have been interrupted.
    const double at_worst = kSlowness * each.on_host.service;
    const double service = each.on_soc.service > 0
                               ? std::clamp(each.on_soc.service, each.on_host.service, 2 * at_worst)
                               : at_worst;
    if (const double load = each.on_host.rate * service; load < room) {
      room = load;
      lightest = i;
    }
  }
  if (lightest) pasts_[*lightest].pulled = time;
  return lightest;
}

}  // namespace offpath::actor
