#pragma once

#include "active/executor.h"
#include "active/flow_switch.h"
#include "system/lease.h"

namespace offpath::active {

/// A `Node`'s insides: it polls all its ports, hands on what comes, and keeps the windows.
class Station {
 public:
  /// Throws `Error`.
  Station(const NodeOptions& options, std::shared_ptr<Shelf> shelf, Wiring wiring);

  [[nodiscard]] const NodeOptions& options() const noexcept { return options_; }
  [[nodiscard]] const Port& port() const noexcept { return links_.port(); }
  [[nodiscard]] std::uint16_t udp_port() const noexcept {
    return datagrams_ ? datagrams_->port() : 0;
  }
  [[nodiscard]] const Steering& steering() const noexcept { return steering_; }
  Counts take_counts() noexcept { return executor_.take_counts(); }
  /// Of the last `poll`.
  [[nodiscard]] Nanos time() const noexcept { return time_; }
  /// Whether the last `poll` found anything.
  [[nodiscard]] bool was_busy() const noexcept { return was_busy_; }

  [[nodiscard]] bool can_run_on(Place place) const noexcept;
  [[nodiscard]] std::string problem() const;
  bool call(Place place, FunctionId function, Bytes bytes, std::uint64_t tag);
  std::span<const Result> poll();

 private:
  void follow_registry();
  void take_request(const Message& request);
  void take_reply(const Message& reply);
  void take_status(Place server, const Header& header, Bytes body);
  void take_end(const Message& end);
  bool take_datagrams();
  Bytes answer_control(PeerId peer, const Header& header, Bytes body);
  /// Of one more call in this poll.
  std::uint32_t note_delay() noexcept;
  void end_window();

  NodeOptions options_;
  std::shared_ptr<Shelf> shelf_;
  Wiring wiring_;
  Steering steering_;
  Invocations invocations_;
  Links links_;
  Functions functions_;
  std::optional<Datagrams> datagrams_;
  std::optional<FlowSwitch> switch_;
  Executor executor_;
  Draft draft_;

  /// The registry's, that `functions_` are up to.
  std::uint32_t version_ = 0;
  /// By server: whether a `status` is on its way.
  std::array<bool, 2> is_asked_{};
  /// The SoC has said that it lacks its host.
  bool is_soc_cut_off_ = false;

  Nanos time_;
  /// When a poll last left nothing waiting. What comes now has waited half as long, on average.
  Nanos drained_at_;
  DelayWindow delays_;
  Nanos last_delay_ = 0;
  Heartbeat tendings_{kMillisecond};
  Heartbeat windows_{Steering::kWindow};
  bool was_busy_ = false;
};

/// The way in for tests and for the applications' program.
struct Backstage {
  static std::unique_ptr<Node> open(const NodeOptions& options, const Registry& registry,
                                    Wiring wiring) {
    return std::unique_ptr<Node>(
        new Node(std::make_unique<Station>(options, Node::shelf_of(registry), std::move(wiring))));
  }
  static Station& station_of(const Node& node) noexcept { return *node.station_; }
};

}  // namespace offpath::active
