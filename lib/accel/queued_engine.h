#pragma once

#include <memory>
#include <tuple>
#include <utility>

#include "accel/job_rules.h"
#include "system/clock.h"

namespace offpath::accel {

/// Runs jobs through a device's queue, a batch at a time.
///
/// A `Queue` has a slot for each job of a batch, and:
/// - `load(slot, job)` and `unload(slot, job)`, which copy a job in, and its result out;
/// - `submit(first, count)`, which says how many of those slots the device took;
/// - `was_rejected(slot)`, for one that it did not take and never will;
/// - `reap()`, which says how many more are done.
template <class Queue>
class QueuedEngine final : public Engine {
 public:
  QueuedEngine(std::unique_ptr<Queue> queue, const Options& options, Clock clock = coarse_now)
      : options_(options), queue_(std::move(queue)), loaded_(options.batch), clock_(clock) {}

  ~QueuedEngine() override {
    // A device that is stuck may yet write to its buffers, so they are never freed.
    if (stuck_) std::ignore = queue_.release();
  }

  void run(std::span<Job> jobs) noexcept override {
    std::size_t count = 0;
    for (Job& job : jobs) {
      if (!admit(options_, job)) continue;
      job.status = Status::failed;
      if (stuck_) continue;
      queue_->load(count, job);
      loaded_[count++] = &job;
      if (count == loaded_.size()) complete(std::exchange(count, 0));
    }
    complete(count);
  }

 private:
  void complete(std::size_t count) noexcept {
    Nanos deadline = 0;
    for (std::size_t submitted = 0, done = 0; done < count;) {
      const std::size_t before = submitted + done;
      if (submitted < count) submitted += queue_->submit(submitted, count - submitted);
      if (submitted < count && queue_->was_rejected(submitted)) {
        ++submitted;
        ++done;
      }
      done += queue_->reap();
      if (submitted + done != before) {
        deadline = 0;
      } else if (deadline == 0) {
        deadline = clock_() + kSecond;
      } else if (clock_() > deadline) {
        stuck_ = true;
        return;
      }
    }
    for (std::size_t slot = 0; slot < count; ++slot) queue_->unload(slot, *loaded_[slot]);
  }

  Options options_;
  std::unique_ptr<Queue> queue_;
  std::vector<Job*> loaded_;
  Clock clock_;
  bool stuck_ = false;
};

}  // namespace offpath::accel
