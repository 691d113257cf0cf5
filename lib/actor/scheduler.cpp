#include "actor/scheduler.h"

#include <algorithm>
#include <mutex>

namespace offpath::actor {
namespace {

constexpr Nanos kMostCredit = kMillisecond;

}  // namespace

Scheduler::Scheduler(std::size_t cores, const SchedulerOptions& options)
    : drr_cores(options.discipline == Discipline::drr ? cores : 0),
      cores_(cores),
      quantum_(options.tail_threshold.count()) {
  for (Core& core : cores_) core.heap.reserve(kMaxNumber);
}

bool Scheduler::has_work() const noexcept {
  return has_drr_work() || std::ranges::any_of(cores_, [](const Core& core) {
           return core.oldest.load(std::memory_order_relaxed) != kNever;
         });
}

void Scheduler::enqueue(Task& task, Nanos since, std::size_t core) noexcept {
  if (task.uses_drr.load(std::memory_order_relaxed)) {
    const std::scoped_lock lock(ring_lock_);
    ring_.push(&task);
    ring_size_.store(ring_.size(), std::memory_order_relaxed);
    return;
  }
  Core& own = cores_[core];
  const std::scoped_lock lock(own.lock);
  own.heap.push_back({since, &task});
  std::push_heap(own.heap.begin(), own.heap.end());
  own.oldest.store(own.heap.front().since, std::memory_order_relaxed);
}

Task* Scheduler::next(std::size_t core, Nanos time) noexcept {
  Core& own = cores_[core];
  if (!has_drr_work()) {
    own.credit = kMostCredit;
    return next_fcfs(own, time, 0);
  }
  const std::size_t for_drr = drr_cores.load(std::memory_order_relaxed);
  // With no DRR cores, the ring holds only actors that have been upgraded.
  if (for_drr == 0 || serves_drr(core)) {
    const Nanos late = for_drr == cores_.size() ? 0 : quantum_;
    Task* task = own.credit > 0 ? next_fcfs(own, time, late) : nullptr;
    if (task == nullptr) task = next_drr();
    return task != nullptr ? task : next_fcfs(own, time, 0);
  }
  Task* task = next_fcfs(own, time, 0);
  return task == nullptr && is_drr_starved.load(std::memory_order_relaxed) ? next_drr() : task;
}

Task* Scheduler::next_fcfs(Core& own, Nanos time, Nanos least_wait) noexcept {
  Core* best = &own;
  Nanos since = own.oldest.load(std::memory_order_relaxed);
  // A look at another's queue takes its cache line, so a core with work of its own looks rarely.
  if (since == kNever || time >= own.next_look) {
    for (Core& other : cores_) {
      const Nanos its = other.oldest.load(std::memory_order_relaxed);
      if (its < since && its <= time - kStealAfter) {
        best = &other;
        since = its;
      }
    }
    own.next_look = cores_.size() == 1 ? kNever : time + (best == &own ? kStealAfter : 0);
  }
  if (since == kNever || (least_wait > 0 && time - since < least_wait)) return nullptr;
  const std::scoped_lock lock(best->lock);
  std::vector<Waiting>& heap = best->heap;
  if (heap.empty()) return nullptr;
  Task* task = heap.front().task;
  std::pop_heap(heap.begin(), heap.end());
  heap.pop_back();
  best->oldest.store(heap.empty() ? kNever : heap.front().since, std::memory_order_relaxed);
  return task;
}

Task* Scheduler::next_drr() noexcept {
  const std::scoped_lock lock(ring_lock_);
  while (!ring_.empty()) {
    Nanos least_lack = kNever;
    for (std::size_t left = ring_.size(); left > 0; --left) {
      Task* task = ring_.pop();
      task->deficit += quantum_;
      const Nanos lack = task->estimate.load(std::memory_order_relaxed) - task->deficit;
      if (lack <= 0) {
        ring_size_.store(ring_.size(), std::memory_order_relaxed);
        return task;
      }
      least_lack = std::min(least_lack, lack);
      ring_.push(task);
    }
    // Skips the rounds in which none would run.
    const Nanos skipped = (least_lack - 1) / quantum_ * quantum_;
    for (std::size_t i = 0; i < ring_.size(); ++i) ring_[i]->deficit += skipped;
  }
  return nullptr;
}

void Scheduler::account(std::size_t core, Task& task, Nanos service, Nanos sojourn,
                        double count) noexcept {
  task.service.add(static_cast<double>(service) / count, count);
  task.sojourn.add(static_cast<double>(sojourn), count);
  Nanos& credit = cores_[core].credit;
  if (task.uses_drr.load(std::memory_order_relaxed)) {
    task.deficit -= service;
    credit = std::min(credit + service, kMostCredit);
  } else {
    credit = std::max(credit - service, -kMostCredit);
  }
}

bool Scheduler::may_go_on(std::size_t core, const Task& task, Nanos since,
                          Nanos time) const noexcept {
  if (task.uses_drr.load(std::memory_order_relaxed)) {
    return serves_drr(core) && task.deficit >= task.estimate.load(std::memory_order_relaxed);
  }
  const Core& own = cores_[core];
  return since <= own.oldest.load(std::memory_order_relaxed) && time < own.next_look &&
         !(serves_drr(core) && has_drr_work());
}

}  // namespace offpath::actor
