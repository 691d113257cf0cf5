#include "driver/timeline.h"

#include "load/arrivals.h"

namespace offpath::active {
namespace {

std::size_t flows_on_host(const Node& node) noexcept {
  std::size_t count = 0;
  for (std::size_t flow = 0; flow < kFlows; ++flow)
    count += node.place_for(flow) == Place::host ? 1 : 0;
  return count;
}

}  // namespace

Timeline drive_through(const Trouble& trouble, const Node& node, Caller& caller) {
  require_range("the number of bins", trouble.bins, 1, 100'000);
  Timeline timeline{std::vector<Timeline::Bin>(trouble.bins), {}, {}};
  const std::size_t at_first = flows_on_host(node);
  const Nanos start = now();
  const auto reap = [&] {
    caller.reap([&](Nanos due, Place place) {
      const auto bin = static_cast<std::size_t>(static_cast<double>(due - start) / 3 /
                                                trouble.stage * trouble.bins);
      Timeline::Bin& its = timeline.bins[std::min(bin, trouble.bins - 1)];
      its.latencies.record(now() - due);
      its.on_host += place == Place::host ? 1 : 0;
    });
  };
  for (std::size_t stage = 0; stage < 3; ++stage) {
    const Nanos begins = start + static_cast<Nanos>(stage) * trouble.stage;
    const std::size_t before = flows_on_host(node);
    if (trouble.has_hog && stage > 0) {
      while (!caller.ready()) reap();
      caller.issue_write(stage == 1 ? 1 : 0);
    }
    for (Arrivals arrivals(trouble.rates_per_s[stage], trouble.stage, stage); arrivals.left() > 0;
         reap()) {
      const Nanos time = now();
      for (; arrivals.left() > 0 && begins + arrivals.due() <= time && caller.ready();
           arrivals.advance()) {
        caller.issue(begins + arrivals.due());
      }
      if (stage == 1 && !timeline.shift && flows_on_host(node) < before)
        timeline.shift = time - begins;
      if (stage == 2 && timeline.shift && !timeline.return_time &&
          flows_on_host(node) == at_first) {
        timeline.return_time = time - begins;
      }
    }
  }
  while (caller.in_flight() > 0) reap();
  return timeline;
}

}  // namespace offpath::active
