#pragma once

#include <thread>

#include "active/station.h"
#include "load/waiter.h"
#include "system/threads.h"

namespace offpath::active {

/// A thread for each of a server's nodes, and perhaps a hog beside each.
class Pollers {
 public:
  /// A hog spins while the word at `hog_switch` is not 0. Throws `Error`.
  Pollers(std::span<const std::unique_ptr<Node>> nodes, const std::vector<int>& cpus, bool spins,
          std::uint64_t* hog_switch)
      : problems_(nodes.size()) {
    collect(launch(cpus.size(), cpus, [](std::size_t) { return true; }));
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const auto pin = [cpus, i] { cpus.empty() ? void() : pin_to(cpus[i % cpus.size()]); };
      threads_.emplace_back([=, this, &node = *nodes[i]](const std::stop_token& stop) {
        pin();
        poll(node, problems_[i], spins, stop);
      });
      if (hog_switch == nullptr) continue;
      threads_.emplace_back([=](const std::stop_token& stop) {
        for (pin(); !stop.stop_requested();) {
          if (std::atomic_ref(*hog_switch).load() == 0)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
      });
    }
  }

  /// Of any node, a moment ago.
  [[nodiscard]] std::string problem() {
    const std::scoped_lock lock(mutex_);
    return *std::ranges::max_element(problems_);
  }

 private:
  void poll(Node& node, std::string& problem, bool spins, const std::stop_token& stop) {
    const Station& station = Backstage::station_of(node);
    Heartbeat looks(100 * kMillisecond);
    for (Waiter waiter(spins, {}); !stop.stop_requested();) {
      node.poll();
      station.was_busy() ? waiter.busy() : void(waiter.idle());
      if (!looks.beats(station.time())) continue;
      const std::scoped_lock lock(mutex_);
      problem = node.problem();
    }
  }

  std::mutex mutex_;
  std::vector<std::string> problems_;
  std::vector<std::jthread> threads_;
};

}  // namespace offpath::active
