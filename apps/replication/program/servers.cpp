#include "program/servers.h"

#include "system/threads.h"

namespace offpath::replication {

void serve(Replica& replica, bool spin, const std::function<bool()>& goes_on) {
  Store& store = replica.store();
  const PollerClock clock = replica.post().clock();
  // A model waits for this thread only, so there the disk takes no time.
  const bool has_threads = clock.model() == nullptr;
  if (has_threads) store.start_threads();
  for (Napper napper(clock, spin); goes_on();) {
    bool was_busy = replica.step();
    while (!has_threads && store.step()) was_busy = true;
    napper.after_step(was_busy, store.synced_more, [&] { return replica.has_news(); });
  }
  store.drain();
}

SocServer::SocServer(const SocOptions& options, std::size_t threads, const std::vector<int>& cpus,
                     bool spin) {
  require_range("the number of threads", threads, 1, kMaxLanes);
  // On its own core, a lane gets memory that is near that core.
  lanes_ = collect(launch(
      threads, cpus, [&](std::size_t number) { return std::make_unique<Lane>(options, number); }));
  std::vector<std::uint16_t> ports;
  ports.reserve(threads);
  for (const auto& lane : lanes_) ports.push_back(lane->port());
  for (std::size_t number = 0; number < threads; ++number) {
    lanes_[number]->introduce(ports);
    threads_.emplace_back(
        [&lane = *lanes_[number], cpus, number, spin](const std::stop_token& stop) {
          if (!cpus.empty()) pin_to(cpus[number % cpus.size()]);
          for (Napper napper(lane.post().clock(), spin); !stop.stop_requested();) {
            const bool was_busy = lane.step();
            if (was_busy || !lane.is_reading_by_dma()) {
              napper.after_step(was_busy);
            } else if (!spin) {
              sched_yield();
            }
          }
        });
  }
}

}  // namespace offpath::replication
