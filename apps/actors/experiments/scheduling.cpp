#include "experiments/scheduling.h"

#include <algorithm>
#include <deque>

#include "actor/node.h"
#include "load/arrivals.h"
#include "system/threads.h"
#include "transport/model_clock.h"

namespace offpath::actor {
namespace {

constexpr std::size_t kActorsPerCore = 8;

struct Job {
  Nanos due = 0;
  Nanos work = 0;
  std::uint64_t actor = 0;
};

/// Times count from the start of the warm-up.
class Jobs {
 public:
  explicit Jobs(const SchedulingTrial& trial)
      : times_(trial.times),
        actors_(kActorsPerCore * trial.cores),
        long_actors_(std::llround(times_.long_actor_share * static_cast<double>(actors_))),
        arrivals_(trial.load * static_cast<double>(trial.cores) / times_.mean() * kSecond,
                  trial.warmup + trial.duration, trial.seed),
        random_(~trial.seed) {}

  [[nodiscard]] std::size_t actors() const noexcept { return actors_; }
  [[nodiscard]] bool is_short(std::size_t actor) const noexcept { return actor >= long_actors_; }
  [[nodiscard]] std::uint64_t left() const noexcept { return arrivals_.left(); }
  [[nodiscard]] Nanos next_due() const noexcept { return left() > 0 ? arrivals_.due() : kNever; }

  Job take() noexcept {
    Job job{arrivals_.due(), times_.usual, random_.next() % actors_};
    arrivals_.advance();
    const double draw = random_.fraction();
    if (times_.long_time == 0) {
      job.work = static_cast<Nanos>(-std::log1p(-draw) * static_cast<double>(times_.usual));
    } else if (!is_short(job.actor) && draw * times_.long_actor_share < times_.long_share) {
      job.work = times_.long_time;
    }
    return job;
  }

 private:
  ServiceTimes times_;
  std::size_t actors_;
  std::size_t long_actors_;
  Arrivals arrivals_;
  SeededRandom random_;
};

void require_sound(const SchedulingTrial& trial) {
  require_range("cores", trial.cores, 1, 256);
  if (!(trial.load > 0) || trial.times.usual <= 0 || trial.duration <= 0) {
    fail("the load, the service time and the duration must be above 0");
  }
}

class VirtualNode {
 public:
  explicit VirtualNode(const SchedulingTrial& trial)
      : trial_(trial),
        jobs_(trial),
        scheduler_(trial.cores, trial.scheduler),
        governor_(scheduler_, trial.scheduler),
        actors_(jobs_.actors()),
        cores_(trial.cores) {
    for (Actor& actor : actors_) governor_.add(actor);
  }

  SchedulingResult run() {
    Nanos next_review = 0;
    for (std::uint64_t left = jobs_.left(); left > 0;) {
      const auto core = std::ranges::min_element(cores_, {}, &Core::time);
      if (core->time >= next_review) {
        governor_.review(core->time, 0);
        next_review = core->time + Governor::kPeriod;
      }
      left -= core->running != nullptr ? 1 : 0;
      step(core - cores_.begin());
    }
    result_.all.window = trial_.duration;
    result_.drr_actors =
        std::ranges::count_if(actors_, [](Actor& it) { return it.uses_drr.load(); });
    result_.drr_cores = scheduler_.drr_cores;
    return result_;
  }

 private:
  /// An idle core looks for work to steal this often.
  static constexpr Nanos kLookEvery = Scheduler::kStealAfter / 2;

  struct Actor : Task {
    /// Each with the time at which a core took it in.
    std::deque<std::pair<Job, Nanos>> mailbox;
  };
  struct Core {
    Nanos time = 0;
    Actor* running = nullptr;
  };

  void step(std::size_t number) {
    Core& core = cores_[number];
    Actor* last = std::exchange(core.running, nullptr);
    if (last != nullptr) finish(*last, number);
    const bool has_more = last != nullptr && !last->mailbox.empty();
    if (last != nullptr && !has_more) last->deficit = 0;
    take_in(number);
    if (has_more && scheduler_.may_go_on(number, *last, last->mailbox.front().second, core.time)) {
      core.running = last;
    } else {
      if (has_more) scheduler_.enqueue(*last, last->mailbox.front().second, number);
      core.running = static_cast<Actor*>(scheduler_.next(number, core.time));
    }
    core.time = core.running != nullptr ? core.time + core.running->mailbox.front().first.work
                                        : std::max(next_news(core.time), core.time + 1);
  }

  void take_in(std::size_t core) {
    for (const Nanos time = cores_[core].time; jobs_.next_due() <= time;) {
      const Job job = jobs_.take();
      Actor& actor = actors_[job.actor];
      actor.mailbox.emplace_back(job, time);
      if (actor.mailbox.size() == 1) scheduler_.enqueue(actor, time, core);
    }
  }

  void finish(Actor& actor, std::size_t core) {
    const auto [job, arrived] = actor.mailbox.front();
    actor.mailbox.pop_front();
    const Nanos time = cores_[core].time;
    scheduler_.account(core, actor, job.work, time - arrived);
    if (job.due < trial_.warmup) return;
    result_.all.ops += time <= trial_.warmup + trial_.duration ? 1 : 0;
    result_.all.latencies.record(time - job.due);
    if (jobs_.is_short(job.actor)) result_.short_actors.record(time - job.due);
  }

  [[nodiscard]] Nanos next_news(Nanos time) const noexcept {
    Nanos next = std::min(jobs_.next_due(), scheduler_.has_work() ? time + kLookEvery : kNever);
    for (const Core& core : cores_) {
      if (core.running != nullptr) next = std::min(next, core.time + kLookEvery);
    }
    return next;
  }

  const SchedulingTrial& trial_;
  Jobs jobs_;
  Scheduler scheduler_;
  Governor governor_;
  std::vector<Actor> actors_;
  std::vector<Core> cores_;
  SchedulingResult result_;
};

struct Span {
  Nanos start = 0;
  Nanos warmup = 0;
  Nanos duration = 0;
};

struct Spinner {
  void on_message(Context& /*context*/, const Message& message) const {
    const Job job = message.as<Job>().value_or(Job{});
    PollerClock().spend(job.work);
    const Nanos time = now() - span->start;
    if (job.due < span->warmup) return;
    measured->ops += time <= span->warmup + span->duration ? 1 : 0;
    measured->latencies.record(time - job.due);
  }

  const Span* span;
  Measurement* measured;
};

}  // namespace

SchedulingResult schedule_virtually(const SchedulingTrial& trial) {
  require_sound(trial);
  return VirtualNode(trial).run();
}

SchedulingResult schedule_really(const SchedulingTrial& trial, const std::vector<int>& cpus) {
  require_sound(trial);
  Jobs jobs(trial);
  Span span{0, trial.warmup, trial.duration};
  std::vector<Measurement> measured(jobs.actors());
  Runtime runtime({.threads = trial.cores, .scheduler = trial.scheduler});
  for (std::size_t i = 0; i < jobs.actors(); ++i)
    runtime.spawn<Spinner>(i + 1, {}, &span, &measured[i]);
  Node& node = Backstage::node_of(runtime);
  node.start();
  SpinLock intake;
  std::atomic<Nanos> next_due{0};
  span.start = now();
  collect(launch(trial.cores, cpus, [&](std::size_t core) {
    Worker worker(node, core, true);
    for (bool was_busy = true; was_busy || next_due != kNever || node.scheduler().has_work();) {
      if (worker.time - span.start >= next_due.load(std::memory_order_relaxed) &&
          intake.try_lock()) {
        while (jobs.next_due() <= worker.time - span.start) {
          const Job job = jobs.take();
          node.send({1, static_cast<std::uint16_t>(job.actor + 1)}, 0, as_bytes(job), {},
                    worker.time, core);
        }
        next_due.store(jobs.next_due(), std::memory_order_relaxed);
        intake.unlock();
      }
      was_busy = node.step(worker);
    }
    return true;
  }));
  if (runtime.undelivered() > 0) fail("the mailboxes overflowed: lower the load or the duration");
  SchedulingResult result{.all = {.latencies = {}, .window = trial.duration}, .short_actors = {}};
  for (std::size_t i = 0; i < measured.size(); ++i) {
    result.all.ops += measured[i].ops;
    result.all.latencies.merge(measured[i].latencies);
    if (jobs.is_short(i)) result.short_actors.merge(measured[i].latencies);
  }
  result.drr_actors = std::ranges::count_if(runtime.status(), &ActorStatus::uses_drr);
  result.drr_cores = node.scheduler().drr_cores;
  return result;
}

}  // namespace offpath::actor
