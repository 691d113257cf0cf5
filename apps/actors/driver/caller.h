#pragma once

#include <deque>

#include "driver/client.h"
#include "driver/script.h"
#include "load/measurement.h"
#include "load/schedule.h"

namespace offpath::actor {

/// Keeps a script's requests in flight, as `load/loops.h` wants them. Calls throw `Error`.
class Caller {
 public:
  Caller(Client& client, Script& script, std::size_t depth);

  void play(Script::Part part);
  Measurement measure_mix(const Schedule& schedule);

  [[nodiscard]] static PollerClock clock() noexcept { return {}; }
  [[nodiscard]] std::uint64_t capacity() const noexcept { return lanes_.size(); }
  [[nodiscard]] std::uint64_t in_flight() const noexcept { return lanes_.size() - free_.size(); }
  [[nodiscard]] bool ready() const noexcept { return !free_.empty(); }

  void issue(Nanos stamp) { start(Script::Part::mix, stamp); }
  void fill(std::uint64_t& until_timed) {
    while (ready()) issue(until_timed-- == 0 ? now() : 0);
  }

  template <class Timed>
  std::size_t reap(Timed timed) {
    const std::size_t finished = listen();
    for (const Nanos stamp : stamps_) timed(stamp);
    return finished;
  }

 private:
  struct Lane {
    Script::Request request;
    /// 0 unless an answer is awaited.
    std::uint64_t tag = 0;
    Nanos stamp = 0;
    Nanos sent = 0;
  };

  bool start(Script::Part part, Nanos stamp);
  void send(std::uint32_t number);
  /// Returns how many are done, and leaves the stamps of the timed ones in `stamps_`.
  std::size_t listen();
  void send_again();

  Client& client_;
  Script& script_;
  std::vector<Lane> lanes_;
  std::vector<std::uint32_t> free_;
  std::deque<std::pair<Nanos, std::uint32_t>> put_off_;
  std::vector<Nanos> stamps_;
  std::uint64_t tags_;
  std::uint64_t issued_ = 0;
  Nanos last_success_;
  Nanos next_sweep_ = 0;
};

}  // namespace offpath::actor
