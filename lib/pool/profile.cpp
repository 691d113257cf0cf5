#include "pool/profile.h"

#include "load/waiter.h"

namespace offpath::pool {
namespace {

constexpr int kRounds = 9;
constexpr Nanos kProbeFor = 20 * kMillisecond;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The CPU time of the polls that had work, and what went through.
std::pair<Nanos, Tally> echo(Core& core, const Placement& placement,
                             const TrafficOptions& traffic) {
  core.gateway = std::make_unique<Gateway>(core.port(), Workshop(), Recipe(), traffic);
  core.gateway->place(placement);
  Waiter waiter(false, PollerClock());
  Nanos busy = 0;
  for (const Nanos end = now() + 20 * kSecond; !core.gateway->has_ended();) {
    const Nanos before = thread_cpu_time();
    const bool has_worked = core.poll();
    if (has_worked && !core.gateway->conveyor().bursts().empty())
      busy += thread_cpu_time() - before;
    if (!has_worked) waiter.idle();
    if (now() < end) continue;
    const auto& delegates = core.gateway->lanes()[0].delegates();
    fail("it does not answer: {}", delegates.empty() ? "" : delegates[0]->problem());
  }
  // The other core is free for the next once it has answered the farewell.
  for (const Nanos end = now() + kSecond; !core.poll() && now() < end;) waiter.idle();
  if (core.gateway->lanes()[0].run_here() > 0) fail("its connection broke");
  return {busy, core.gateway->conveyor().tally()};
}

}  // namespace

Frames sample_of(const std::string& path) {
  const std::unique_ptr<Source> source = read_capture(path);
  Frames frames;
  Burst burst;
  for (bool has_more = true; has_more && frames.size() < kSampledPackets;) {
    burst.clear();
    has_more = source->receive(burst, Burst::kPackets);
    for (const Packet& each : burst.packets()) frames.emplace_back(text_of(each.frame()));
  }
  if (frames.empty()) fail("{} holds no packets", path);
  return frames;
}

Profile profile(Blueprint& blueprint, const Frames& sample) {
  Conveyor conveyor({.input = {.frames = sample}, .most_bursts = 1});
  const std::size_t stages = blueprint.stages().size();
  const std::size_t bursts = round_up(sample.size(), Burst::kPackets) / Burst::kPackets;
  // The last is the intake's.
  std::vector<std::vector<double>> rounds(stages + 1, std::vector<double>(kRounds));
  for (std::size_t i = 0; i < kRounds * bursts; ++i) {
    Nanos last = thread_cpu_time();
    const auto charge = [&](std::size_t part) {
      const Nanos before = std::exchange(last, thread_cpu_time());
      rounds[part][i / bursts] +=
          static_cast<double>(last - before) / static_cast<double>(bursts * Burst::kPackets);
    };
    conveyor.admit(0);
    charge(stages);
    Burst& burst = *conveyor.bursts().front();
    for (std::size_t stage = 0; stage < stages; ++stage) {
      blueprint.run(stage, burst, burst.onward());
      charge(stage);
    }
    conveyor.deliver(1);
    charge(stages);
  }
  Profile found{median_of(rounds.back()), {}};
  for (std::size_t i = 0; i < stages; ++i) found.stages_ns.push_back(median_of(rounds[i]));
  return found;
}

CoreOptions patient(CoreOptions options) {
  options.patience = 2 * kSecond;
  options.endpoint.max_peers = 8;
  return options;
}

PathCost probe(const CoreOptions& options, const Address& core, const Frames& sample) {
  const Workshop none;
  Core own(patient(options), none);
  const TrafficOptions singly{
      .input = {.frames = sample}, .duration = kProbeFor / 4, .most_bursts = 1, .burst_packets = 1};
  const auto fastest = static_cast<double>(echo(own, {{core}}, singly).second.latencies.min());
  const auto [busy, carried] = echo(
      own, {{core}}, {.input = {.frames = sample}, .duration = kProbeFor, .most_bursts = kParts});
  Blueprint nothing(none, {});
  const double all = static_cast<double>(busy) / static_cast<double>(carried.received);
  return {std::max(all - profile(nothing, sample).intake_ns, 1.0), fastest};
}

}  // namespace offpath::pool
