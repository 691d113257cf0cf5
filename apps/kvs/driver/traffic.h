#pragma once

#include "client/store_client.h"
#include "load/history.h"
#include "load/keys.h"
#include "load/measurement.h"
#include "load/schedule.h"
#include "load/team.h"
#include "load/waiter.h"

namespace offpath::kvs {

/// What a benchmark's store holds at first.
struct Records {
  std::uint64_t count = 0;
  std::size_t key_bytes = KeyNames::kShortest;
  std::size_t value_bytes = 0;
};

/// A record's value starts with its number, so that a Get can be checked.
class Values {
 public:
  static constexpr std::size_t kMarkBytes = 8;

  explicit Values(std::size_t bytes) : bytes_(bytes), text_(std::max(bytes, kMarkBytes), 'v') {}

  /// Valid until the next call.
  std::string_view of(std::uint64_t record) noexcept {
    std::memcpy(text_.data(), &record, kMarkBytes);
    return {text_.data(), bytes_};
  }

  bool fits(std::uint64_t record, std::string_view value) noexcept {
    if (bytes_ < kMarkBytes) return value == of(record);
    return value.size() == bytes_ && std::memcmp(value.data(), &record, kMarkBytes) == 0;
  }

 private:
  std::size_t bytes_;
  std::string text_;
};

enum class Distribution : std::uint8_t { uniform, zipfian, latest };
enum class Action : std::uint8_t { read, update, insert, read_modify_write, remove };

/// A YCSB workload, for one thread.
struct Mix {
  Records records{};
  Distribution distribution = Distribution::uniform;
  double skew = 0.99;
  /// By `Action`. They need not add up to 1.
  std::array<double, 5> proportions{1};
  /// Below 2^18, and this thread's alone. It keeps inserted keys and written values apart.
  std::uint64_t writer = 0;
  std::uint64_t seed = 1;
  bool keeps_history = false;
  /// Whether only `Action::read` has its latency recorded.
  bool times_only_reads = false;
};

struct Tally {
  std::uint64_t gets = 0;
  std::uint64_t not_found = 0;
  std::uint64_t writes = 0;
  std::array<std::uint64_t, kAlternativeNames.size()> served_by{};
  /// Values appear in it as their hashes.
  std::vector<Operation> history;
};

/// The Puts that stand for the loading of those records that a history touches.
std::vector<Operation> loading_for(std::span<const Operation> history, const Records& records);

/// One thread's requests, as `load/loops.h` wants them.
class Traffic {
 public:
  /// `depth` is the client's window. Throws `Error`, as does every call if a request fails.
  Traffic(StoreClient& client, std::size_t depth, const Mix& mix, bool spin);

  [[nodiscard]] PollerClock clock() const noexcept { return client_.exchange().clock(); }
  [[nodiscard]] std::uint64_t capacity() const noexcept { return jobs_.size(); }
  [[nodiscard]] std::uint64_t in_flight() const noexcept { return jobs_.size() - free_.size(); }
  [[nodiscard]] bool ready() const noexcept { return !free_.empty() && unstarted_.empty(); }

  void issue(Nanos stamp);
  void fill(std::uint64_t& until_timed);

  template <class Timed>
  std::size_t reap(Timed&& timed) {
    const std::size_t finished = take_results();
    for (const Nanos stamp : stamps_) timed(stamp);
    return finished;
  }

  Tally& tally() noexcept { return tally_; }

 private:
  struct Job {
    Nanos stamp = 0;
    std::uint64_t record = 0;
    Action action = Action::read;
    /// Its place in the history.
    std::size_t operation = 0;
  };

  Action draw_action() noexcept;
  std::uint64_t draw_record() noexcept;
  [[nodiscard]] std::uint64_t inserted_record(std::uint64_t number) const noexcept;
  bool start(std::uint32_t number);
  bool start_recorded(std::uint32_t number, std::string_view key);
  void record(const Job& job, const Result& result);
  void settle_insert(std::uint64_t record) noexcept;
  /// Returns how many jobs are done, and leaves the stamps of the timed ones in `stamps_`.
  std::size_t take_results();
  /// Whether its job is done.
  bool take(const Result& result);

  StoreClient& client_;
  Mix mix_;
  Zipf zipf_;
  SeededRandom random_;
  KeyNames names_;
  Values values_;
  Waiter waiter_;
  /// Running sums of the proportions, up to 1.
  std::array<double, 5> thresholds_{};
  std::vector<Job> jobs_;
  std::vector<std::uint32_t> free_;
  std::vector<std::uint32_t> unstarted_;
  std::vector<Nanos> stamps_;
  /// Inserts: those issued, those up to which all are done, and which of the rest are.
  std::uint64_t inserts_ = 0;
  std::uint64_t settled_inserts_ = 0;
  std::vector<bool> is_inserted_;
  Tally tally_;
};

/// `measure` of `load/loops.h`, with the latencies of only those requests that the mix times.
Measurement measure_traffic(Traffic& traffic, const Schedule& schedule, Team::Member& member);

}  // namespace offpath::kvs
