#pragma once

#include "active/station.h"
#include "driver/application.h"
#include "load/waiter.h"
#include "offpath/plan_active.hpp"

namespace offpath::active {

/// Says where each call runs: in one place, where the node steers its flow, or where a router does.
struct Chooser {
  std::optional<Place> fixed{};
  std::optional<FlowRouter> router{};
  std::size_t flow = 0;

  Place next(const Node& node) noexcept {
    if (fixed) return *fixed;
    return router ? router->route(node, flow++) : node.place_for(flow++);
  }
};

/// Keeps one thread's calls in flight, as `load/loops.h` wants them. Calls throw `Error`.
class Caller {
 public:
  struct Tally {
    std::uint64_t issued = 0;
    std::uint64_t gets = 0;
    std::uint64_t not_found = 0;
    /// By the `Place` where they ended.
    std::array<std::uint64_t, 3> ended{};
  };

  Caller(Node& node, Chooser& chooser, const Application& application, std::size_t depth,
         bool spins, std::uint64_t seed)
      : node_(node),
        chooser_(chooser),
        requests_(application, seed),
        lanes_(depth),
        waiter_(spins, {}) {
    for (Lane& lane : lanes_) free_.push_back(&lane);
  }

  [[nodiscard]] const Tally& tally() const noexcept { return tally_; }

  [[nodiscard]] static PollerClock clock() noexcept { return {}; }
  [[nodiscard]] std::uint64_t capacity() const noexcept { return lanes_.size(); }
  [[nodiscard]] std::uint64_t in_flight() const noexcept { return lanes_.size() - free_.size(); }
  [[nodiscard]] bool ready() const noexcept { return !free_.empty() && refused_ == nullptr; }

  void issue(Nanos stamp) {
    Lane& lane = take_lane(stamp);
    requests_.compose(lane.request);
    send(lane);
  }
  /// A call of the function that writes, on the host.
  void issue_write(std::uint64_t record) {
    Lane& lane = take_lane(0);
    requests_.compose(lane.request, record, true);
    lane.place = Place::host;
    send(lane);
  }
  void fill(std::uint64_t& until_timed) {
    while (ready()) issue(until_timed-- == 0 ? now() : 0);
  }

  /// `timed` takes a stamp, and may take the place where that call ended.
  template <class Timed>
  std::size_t reap(Timed timed) {
    const std::span<const Result> results = node_.poll();
    for (const Result& result : results) {
      Lane& lane = lanes_[result.tag];
      tally_.not_found += requests_.judge(lane.request, result) ? 0 : 1;
      tally_.gets += lane.request.function != Application::kWriter ? 1 : 0;
      ++tally_.ended[static_cast<std::size_t>(result.place)];
      free_.push_back(&lane);
      if (lane.stamp == 0) continue;
      if constexpr (std::is_invocable_v<Timed, Nanos>) {
        timed(lane.stamp);
      } else {
        timed(lane.stamp, result.place);
      }
    }
    if (refused_ != nullptr) send(*std::exchange(refused_, nullptr));
    if (!results.empty() || Backstage::station_of(node_).was_busy()) {
      waiter_.busy();
    } else {
      waiter_.idle();
    }
    return results.size();
  }

 private:
  struct Lane {
    Requests::Request request;
    Place place = Place::host;
    Nanos stamp = 0;
  };

  Lane& take_lane(Nanos stamp) noexcept {
    Lane& lane = *free_.back();
    free_.pop_back();
    lane.stamp = stamp;
    lane.place = chooser_.next(node_);
    ++tally_.issued;
    return lane;
  }
  void send(Lane& lane) {
    if (!node_.call(lane.place, lane.request.function, lane.request.bytes(), &lane - lanes_.data()))
      refused_ = &lane;
  }

  Node& node_;
  Chooser& chooser_;
  Requests requests_;
  std::vector<Lane> lanes_;
  std::vector<Lane*> free_;
  Lane* refused_ = nullptr;
  Waiter waiter_;
  Tally tally_;
};

}  // namespace offpath::active
