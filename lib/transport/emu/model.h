/// The timing model: a discrete-event simulation of ops that queue for the card's resources. It is
/// pure, and its caller decides how far time may go.
#pragma once

#include <deque>
#include <memory>
#include <queue>

#include "transport/emu/routes.h"

namespace offpath::emu {

struct Request {
  /// When its doorbell was rung.
  double time = 0;
  OpCode op = OpCode::read;
  std::uint32_t bytes = 0;
  std::uint64_t address = 0;
  /// Ops in its post, and connections of its endpoint.
  std::uint32_t batch = 1;
  std::uint32_t queue_pairs = 1;
};

/// One direction of a connection. Its ops are cut into chunks, a window of which are under way.
class Flow {
 public:
  /// `name` comes back in its outcomes.
  Flow(const CardSpec& spec, Place from, Place to, Engine engine, std::uint64_t name);

 private:
  friend class Model;

  /// By kind of op, and by whether it was batched.
  std::array<std::array<Route, 2>, 3> routes_;
  std::vector<Anomaly> anomalies_;
  std::uint64_t name_;
  std::size_t path_;
  std::deque<Request> waiting_;
  /// Of the first that waits.
  std::uint32_t started_bytes_ = 0;
  double bytes_under_way_ = 0;
  std::uint32_t unfinished_ = 0;
};

struct Outcome {
  std::uint64_t flow;
  double time;
  /// A send has reached its target. Otherwise an op has completed at its initiator.
  bool arrival;
  /// How late the initiator may react without leaving any resource idle.
  double slack;
};

class Model {
 public:
  explicit Model(const CardSpec& spec);

  [[nodiscard]] double now() const noexcept { return now_; }
  [[nodiscard]] bool is_idle() const noexcept { return events_.empty(); }

  /// The least time from a doorbell to its first effect on anything else.
  [[nodiscard]] double lookahead() const noexcept { return lookahead_; }

  void submit(const std::shared_ptr<Flow>& flow, const Request& request);

  /// Runs until the next outcome, or else until `horizon`.
  std::optional<Outcome> advance(double horizon);

 private:
  /// Stages cut through: a chunk's head moves on while its tail is still being served.
  struct Chunk {
    std::shared_ptr<Flow> flow;
    /// Null for the arrival of a send.
    const Stage* stage = nullptr;
    const Stage* end = nullptr;
    double bytes = 0;
    double cost = 1;
    double tail = 0;
    double waited = 0;
    std::uint64_t address = 0;
    bool last = false;
  };
  using Event = std::pair<double, std::uint32_t>;

  [[nodiscard]] double cost_of(const Request& request, const Flow& flow) const noexcept;
  void start_chunks(const std::shared_ptr<Flow>& flow);
  void schedule(double time, Chunk chunk);
  void serve(std::uint32_t number);
  std::optional<Outcome> finish(std::uint32_t number);

  double window_;
  double lookahead_;
  double now_ = 0;
  /// When each resource has done all that it has been given.
  std::vector<double> free_;
  /// Unfinished ops.
  std::array<std::uint32_t, kPlaceNames.size() * kPlaceNames.size()> by_path_{};
  std::vector<Chunk> chunks_;
  std::vector<std::uint32_t> unused_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
};

}  // namespace offpath::emu
