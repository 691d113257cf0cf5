#pragma once

#include "load/arrivals.h"
#include "load/histogram.h"
#include "pool/traffic/traffic.h"
#include "system/fifo.h"

namespace offpath::pool {

struct TrafficOptions {
  Input input{};
  Output output{};
  /// For frames and files. 0 is as fast as they are taken.
  double packets_per_s = 0;
  /// The input ends after either; 0 is never.
  std::uint64_t packets = 0;
  Nanos duration = 0;
  /// Of the timeline; 0 keeps none.
  Nanos span = 0;
  std::size_t most_bursts = 32;
  std::size_t burst_packets = Burst::kPackets;
};

/// What has gone through.
struct Tally {
  struct Span {
    std::uint64_t packets = 0;
    std::uint64_t lost = 0;
    Nanos worst = 0;
    std::size_t cores = 0;
  };

  std::uint64_t received = 0;
  std::uint64_t bytes = 0;
  std::uint64_t missed = 0;
  /// By `Reason`.
  std::array<std::uint64_t, 256> sent{};
  std::array<std::uint64_t, 256> dropped{};
  /// From the first burst's coming to the last one's leaving.
  Nanos elapsed = 0;
  /// Of each burst's first packet, from when it was due.
  Histogram latencies;
  std::vector<Span> timeline;
};

/// Takes bursts from the input, numbers them and their packets, and puts them out in that order.
/// Every call may throw `Error`.
class Conveyor {
 public:
  explicit Conveyor(const TrafficOptions& options);
  Conveyor(const Conveyor&) = delete;
  Conveyor& operator=(const Conveyor&) = delete;
  ~Conveyor();

  /// The oldest first.
  [[nodiscard]] Fifo<Burst*>& bursts() noexcept { return bursts_; }
  [[nodiscard]] bool has_ended() const noexcept { return is_closed_ && bursts_.empty(); }
  [[nodiscard]] const Source& source() const noexcept { return *source_; }
  /// Why the input has ended early.
  [[nodiscard]] const std::string& failure() const noexcept { return failure_; }
  /// It also flushes the output.
  const Tally& tally();

  /// Whether there is a new burst.
  bool admit(Nanos time);
  /// The oldest. `cores` is for the timeline.
  void deliver(std::size_t cores);
  void close() noexcept { is_closed_ = true; }
  /// Counts the packets inside as lost. None may be delivered afterwards.
  void write_off() noexcept;

 private:
  std::size_t count_due(Nanos time, Nanos& due) noexcept;

  TrafficOptions options_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Sink> sink_;
  std::optional<Arrivals> arrivals_;
  std::vector<Burst> all_;
  /// The last is still in the cache.
  std::vector<Burst*> free_;
  Fifo<Burst*> bursts_;
  std::optional<Nanos> began_;
  bool is_closed_ = false;
  std::string failure_;
  Tally tally_;
};

}  // namespace offpath::pool
