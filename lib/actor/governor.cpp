#include "actor/governor.h"

#include <algorithm>
#include <utility>

namespace offpath::actor {
namespace {

constexpr double kMemory = 8 * Governor::kPeriod;
constexpr double kRememberedMessages = 1000;
constexpr double kFewestMessages = 16;
constexpr double kFewestForDispersion = 64;
/// An actor that is not so much more dispersed than the steadiest would gain nobody anything.
constexpr double kStandsOut = 1.5;
/// The estimates of actors that are alike differ by less, once they have settled.
constexpr double kBlendsIn = 1.35;
/// An upgrade is a trial. Each that fails doubles the wait for the next.
constexpr Nanos kShortestStay = 16 * Governor::kPeriod;
constexpr Nanos kLongestStay = kSecond;
constexpr double kSaturated = 0.95;
/// FCFS also gives up a core if the rest would be no busier than this.
constexpr double kSpare = 0.4;
constexpr double kStarvedAfter = 20 * kMillisecond;

}  // namespace

Governor::Governor(Scheduler& scheduler, const SchedulerOptions& options) noexcept
    : scheduler_(scheduler),
      discipline_(options.discipline),
      tail_threshold_(static_cast<double>(options.tail_threshold.count())) {}

void Governor::add(Task& task) {
  task.uses_drr = discipline_ == Discipline::drr;
  watched_.push_back({&task});
}

void Governor::review(Nanos time, Nanos other_work) noexcept {
  const auto elapsed = static_cast<double>(std::max<Nanos>(time - std::min(last_review_, time), 1));
  last_review_ = time;
  // A fixed floor keeps the sums of an idle node out of the slow denormal range.
  const double kept = kMemory / (kMemory + elapsed);
  const auto fade = [kept](Sums& sums, const Sums& more) {
    sums.fold(more, sums.count > 1e-6 ? kept : 0);
  };
  span_ = span_ * kept + elapsed;
  std::array<Sums, 2> service{};
  std::array<Sums, 2> sojourn{};
  for (Watched& each : watched_) {
    const Sums all_service = each.task->service.read();
    const Sums all_sojourn = each.task->sojourn.read();
    const Sums new_service = all_service - std::exchange(each.last_service, all_service);
    const Sums new_sojourn = all_sojourn - std::exchange(each.last_sojourn, all_sojourn);
    each.service.fold(new_service, kRememberedMessages / (kRememberedMessages + new_service.count));
    fade(each.recent_service, new_service);
    fade(each.recent_sojourn, new_sojourn);
    if (new_service.count == 0) continue;
    each.task->estimate.store(static_cast<Nanos>(each.service.mean()), std::memory_order_relaxed);
    service[each.task->uses_drr].fold(new_service);
    sojourn[each.task->uses_drr].fold(new_sojourn);
  }
  service[0].sum += static_cast<double>(other_work - std::exchange(last_other_work_, other_work));
  for (const std::size_t i : {0, 1}) {
    Group& group = i == 0 ? fcfs_ : drr_;
    fade(group.sojourn, sojourn[i]);
    group.work = (group.work > 1 ? group.work * kept : 0) + service[i].sum;
  }
  if (discipline_ != Discipline::hybrid) return;
  regroup_actors(time);
  regroup_cores();
}

void Governor::regroup_actors(Nanos time) noexcept {
  Watched* most = nullptr;
  Watched* least = nullptr;
  double steadiest = std::numeric_limits<double>::infinity();
  for (Watched& each : watched_) {
    const double dispersion = each.service.tail();
    const bool is_known =
        each.service.count >= kFewestForDispersion && each.recent_service.count > 0;
    if (is_known) steadiest = std::min(steadiest, dispersion);
    if (!each.task->uses_drr) {
      if (is_known && (most == nullptr || dispersion > most->service.tail())) most = &each;
    } else if (time >= each.stays_until &&
               (least == nullptr || dispersion < least->service.tail())) {
      least = &each;
    }
  }
  const double bar = std::max(tail_threshold_, kStandsOut * steadiest);
  const double low_bar = std::max(kHysteresis * tail_threshold_, kBlendsIn * steadiest);
  const double tail = fcfs_.sojourn.tail();
  if (tail > tail_threshold_ && most != nullptr && most->service.tail() > bar) {
    const bool came_back_soon = time < most->stays_until + kLongestStay;
    most->stay = std::clamp(came_back_soon ? 2 * most->stay : 0, kShortestStay, kLongestStay);
    most->stays_until = time + most->stay;
    assign(*most, true);
  } else if (least != nullptr &&
             (tail < kHysteresis * tail_threshold_ || least->service.tail() < low_bar)) {
    least->stays_until = time;
    assign(*least, false);
  }
}

void Governor::assign(Watched& watched, bool uses_drr) noexcept {
  watched.task->uses_drr = uses_drr;
  drr_.members += uses_drr ? 1 : -1;
  // Its work goes with it, so that cores can follow at once.
  const double work = std::min(watched.recent_service.sum, (uses_drr ? fcfs_ : drr_).work);
  drr_.work += uses_drr ? work : -work;
  fcfs_.work -= uses_drr ? work : -work;
}

void Governor::regroup_cores() noexcept {
  const auto all = static_cast<double>(scheduler_.cores());
  double for_drr = std::clamp<double>(scheduler_.drr_cores, drr_.members > 0, drr_.members);
  const double for_fcfs = all - for_drr;
  const double drr_load = drr_.work / span_;
  const double fcfs_load = fcfs_.work / span_;
  const bool drr_needs = drr_load >= kSaturated * for_drr && fcfs_load < for_fcfs - 1;
  const bool fcfs_needs =
      fcfs_load >= kSaturated * for_fcfs && drr_load < kSaturated * (for_drr - 1);
  if ((drr_needs || fcfs_load < kSpare * (for_fcfs - 1)) && for_drr < drr_.members) {
    ++for_drr;
  } else if (fcfs_needs) {
    --for_drr;
  }
  scheduler_.drr_cores = static_cast<std::size_t>(for_drr);
  scheduler_.is_drr_starved = drr_.sojourn.mean() > kStarvedAfter;
}

Activity Governor::activity(std::size_t task) const noexcept {
  const Watched& its = watched_[task];
  const Sums& service =
      its.recent_service.count >= kFewestMessages ? its.recent_service : its.service;
  return {its.recent_service.count / span_, service.mean(),
          its.recent_sojourn.mean() - its.recent_service.mean(), its.task->uses_drr};
}

double Governor::utilization() const noexcept {
  return (fcfs_.work + drr_.work) / span_ / static_cast<double>(scheduler_.cores());
}

}  // namespace offpath::actor
