/// The measuring loops: one per mode, shared by every transport, op and application. Each runs the
/// warm-up, then the measured window, and leaves its last requests in flight.
#pragma once

#include "load/arrivals.h"
#include "load/window.h"

namespace offpath {

/// A sample runs from one post to the next, which follows at once when a request has finished. So
/// it spans a whole round trip, while the clock is read and recorded with a request under way.
template <class Requests>
void measure_latency(Requests& requests, const Schedule& schedule, Team::Member& member,
                     Measurement& result) {
  const PollerClock clock = requests.clock();
  MeasuredWindow window(schedule, 1, clock, member, result);
  std::uint64_t finished = 0;
  std::size_t arrived = 0;
  for (Nanos start = 0;;) {
    while (!requests.ready()) requests.reap([](Nanos) {});
    requests.issue(0);
    const Nanos time = clock.now();
    if (arrived > 0 && window.is_open()) result.latencies.record(time - start);
    finished += arrived;
    if (!window.advance(time, finished)) return;
    start = time;
    do {
      arrived = requests.reap([](Nanos) {});
    } while (arrived == 0 && requests.in_flight() > 0);
  }
}

/// Reading the clock for every op would set the pace, so it is read about every 20 us. Each of
/// those ticks picks one of the coming batches at random to be timed.
template <class Requests>
void measure_throughput(Requests& requests, const Schedule& schedule, Team::Member& member,
                        Measurement& result) {
  const PollerClock clock = requests.clock();
  constexpr Nanos kTick = 20 * kMicrosecond;
  MeasuredWindow window(schedule, requests.capacity(), clock, member, result);
  SeededRandom random(schedule.seed);
  std::uint64_t finished = 0;
  std::uint64_t finished_at_tick = 0;
  std::uint64_t next_tick = 1;
  Nanos last_tick = clock.now();
  std::uint64_t batches_until_sample = 0;
  for (;;) {
    requests.fill(batches_until_sample);
    Nanos time = 0;
    finished += requests.reap([&](Nanos stamp) {
      if (time == 0) time = clock.now();
      if (window.is_open()) result.latencies.record(time - stamp);
    });
    // With nothing in flight and nothing finished, all was lost; the window must still close.
    if (finished < next_tick && (finished != finished_at_tick || requests.in_flight() > 0))
      continue;

    if (time == 0) time = clock.now();
    if (!window.advance(time, finished)) return;
    const std::uint64_t since = finished - finished_at_tick;
    const auto elapsed = static_cast<std::uint64_t>(std::max(time - last_tick, kTick / 2));
    const std::uint64_t per_tick = since * kTick / elapsed;
    next_tick = finished + std::max<std::uint64_t>(per_tick, 1);
    finished_at_tick = finished;
    last_tick = time;
    const std::uint64_t choices = std::max(per_tick, since) / schedule.batch + 1;
    if (static_cast<std::int64_t>(batches_until_sample) < 0) {
      batches_until_sample = random.next() % choices;
    }
  }
}

/// Latency counts from when a request was due, so a stall shows in every request that it delays.
template <class Requests>
void measure_load(Requests& requests, const Schedule& schedule, Team::Member& member,
                  Measurement& result) {
  const PollerClock clock = requests.clock();
  const double batches_per_s = schedule.rate_per_s / schedule.batch;
  const Nanos duration = Arrivals::whole_period(batches_per_s, schedule.duration);
  const Arrivals unmeasured(batches_per_s, duration, schedule.seed);
  Arrivals measured(batches_per_s, duration, schedule.seed + 1);
  Arrivals filler = unmeasured;
  const Nanos work = schedule.work * schedule.batch;
  const auto reap = [&] {
    Nanos time = 0;
    return requests.reap([&](Nanos due) {
      if (time == 0) time = clock.now();
      result.latencies.record(time - due);
    });
  };
  const auto offer = [&](Arrivals& arrivals, Nanos start, Nanos time, bool timed) {
    for (; arrivals.left() > 0 && start + arrivals.due() <= time && requests.ready();
         arrivals.advance()) {
      if (work > 0) clock.spend(work);
      requests.issue(timed ? start + arrivals.due() : 0);
    }
    if (clock.model() == nullptr) return;
    const Nanos next = start + (arrivals.left() > 0 ? arrivals.due() : duration);
    // What is due already goes out at the next turn, or else when something completes.
    clock.set_alarm(std::max(next, requests.ready() ? clock.now() + 1 : 0));
  };
  /// Keeps up the load, untimed, for `least` and then until `enough`.
  const auto fill_in = [&](Nanos least, auto enough) {
    Nanos start = clock.now();
    const Nanos end = start + least;
    for (Nanos time = start; time < end || !enough(); time = clock.now()) {
      if (filler.left() == 0 && time >= start + duration) {
        start += duration;
        filler = unmeasured;
      }
      offer(filler, start, time, false);
      reap();
    }
    filler = unmeasured;
  };

  fill_in(schedule.warmup, [&] { return member.may_measure(); });
  const Nanos cpu_before = clock.cpu_time();
  const Nanos start = clock.now();
  Nanos time = start;
  for (; time < start + duration; time = clock.now()) {
    offer(measured, start, time, true);
    result.ops += reap();
  }
  result.window = time - start;
  result.cpu = clock.cpu_time() - cpu_before;
  // The backlog holds the worst latencies, so it is served too, for as long again.
  for (; measured.left() > 0 && time < start + 2 * duration; time = clock.now()) {
    offer(measured, start, time, true);
    reap();
  }
  result.unserved = measured.left() * schedule.batch;
  fill_in(0, [&] { return member.may_stop(); });
  while (requests.in_flight() > 0) reap();
}

template <class Requests>
Measurement measure(Requests& requests, const Schedule& schedule, Team::Member& member) {
  Measurement result;
  switch (schedule.mode) {
    case Mode::latency:
      measure_latency(requests, schedule, member, result);
      break;
    case Mode::throughput:
      measure_throughput(requests, schedule, member, result);
      break;
    case Mode::load:
      measure_load(requests, schedule, member, result);
      break;
  }
  return result;
}

}  // namespace offpath
