#include "driver/traffic.h"

#include <numeric>
#include <set>

#include "load/loops.h"

namespace offpath::kvs {
namespace {

/// An inserted record's 48 bits are this one, its writer's number, and its own.
constexpr std::uint64_t kInserted = std::uint64_t{1} << 47U;
constexpr unsigned kInsertBits = 29;
constexpr std::size_t kTrackedInserts = 1U << 16U;
constexpr std::size_t kLongestHistory = 2'000'000;

std::string digest_of(std::string_view value) { return text("{:016x}", packet::hash_of(value, 0)); }

/// For `measure_latency`, which takes a sample whenever it hears that a request has finished. It
/// hears of the untimed ones along with the next timed one, so they count but leave no sample.
class OneAtATime {
 public:
  explicit OneAtATime(Traffic& traffic) noexcept : traffic_(traffic) {}

  [[nodiscard]] PollerClock clock() const noexcept { return traffic_.clock(); }
  [[nodiscard]] std::uint64_t in_flight() const noexcept { return traffic_.in_flight(); }
  [[nodiscard]] bool ready() const noexcept { return traffic_.ready(); }

  void issue(Nanos /*stamp*/) { traffic_.issue(kAnyStamp); }

  template <class Timed>
  std::size_t reap(Timed&& /*timed*/) {
    bool was_timed = false;
    untold_ += traffic_.reap([&](Nanos) { was_timed = true; });
    return was_timed ? std::exchange(untold_, 0) : 0;
  }

 private:
  static constexpr Nanos kAnyStamp = 1;

  Traffic& traffic_;
  std::size_t untold_ = 0;
};

}  // namespace

std::vector<Operation> loading_for(std::span<const Operation> history, const Records& records) {
  std::set<std::string_view> keys;
  for (const Operation& each : history) keys.insert(each.key);
  std::vector<Operation> loading;
  Values values(records.value_bytes);
  for (const std::string_view key : keys) {
    const std::uint64_t record = std::stoull(std::string(key.substr(4, 12)), nullptr, 16);
    if (record >= records.count) continue;
    loading.push_back({-1, Operation::Verb::put, std::string(key), digest_of(values.of(record))});
  }
  return loading;
}

Traffic::Traffic(StoreClient& client, std::size_t depth, const Mix& mix, bool spin)
    : client_(client),
      mix_(mix),
      zipf_(mix.records.count, mix.distribution == Distribution::uniform ? 0 : mix.skew),
      random_(mix.seed),
      names_(mix.records.key_bytes),
      values_(mix.records.value_bytes),
      waiter_(spin, client.exchange().clock()),
      jobs_(depth),
      free_(depth),
      is_inserted_(kTrackedInserts) {
  stamps_.reserve(depth);
  unstarted_.reserve(depth);
  std::iota(free_.begin(), free_.end(), 0);
  std::partial_sum(mix.proportions.begin(), mix.proportions.end(), thresholds_.begin());
  const double total = thresholds_.back();
  if (!(total > 0) || std::ranges::min(mix.proportions) < 0) fail("the proportions make no mix");
  for (double& each : thresholds_) each /= total;
}

Action Traffic::draw_action() noexcept {
  if (thresholds_[0] == 1) return Action::read;
  return static_cast<Action>(std::ranges::upper_bound(thresholds_, random_.fraction()) -
                             thresholds_.begin());
}

std::uint64_t Traffic::inserted_record(std::uint64_t number) const noexcept {
  return kInserted | (mix_.writer << kInsertBits) | (number % (1U << kInsertBits));
}

/// The latest are this thread's own inserts, and then the loaded records.
std::uint64_t Traffic::draw_record() noexcept {
  if (mix_.distribution != Distribution::latest) return zipf_.draw(random_);
  const std::uint64_t rank = zipf_.rank(random_);
  return rank < settled_inserts_ ? inserted_record(settled_inserts_ - 1 - rank)
                                 : mix_.records.count - 1 - (rank - settled_inserts_);
}

void Traffic::issue(Nanos stamp) {
  const std::uint32_t number = free_.back();
  free_.pop_back();
  Job& job = jobs_[number];
  job.stamp = stamp;
  job.action = draw_action();
  job.record = job.action == Action::insert ? inserted_record(inserts_++) : draw_record();
  if (!start(number)) unstarted_.push_back(number);
}

[[gnu::flatten]] void Traffic::fill(std::uint64_t& until_timed) {
  while (ready()) issue(until_timed-- == 0 ? clock().now() : 0);
}

bool Traffic::start(std::uint32_t number) {
  const Job& job = jobs_[number];
  const std::string_view key = names_.of(job.record);
  if (mix_.keeps_history) return start_recorded(number, key);
  if (job.action == Action::read || job.action == Action::read_modify_write) {
    return client_.start_get(key, number);
  }
  if (job.action == Action::remove) return client_.start_remove(key, number);
  return client_.start_put(key, values_.of(job.record), number);
}

/// Every part of a value tells it from all others.
[[gnu::noinline]] bool Traffic::start_recorded(std::uint32_t number, std::string_view key) {
  using enum Operation::Verb;
  Job& job = jobs_[number];
  job.operation = tally_.history.size();
  if (job.operation == kLongestHistory) {
    fail("a history has at most {} operations a thread. Shorten the run.", kLongestHistory);
  }
  const Operation::Verb verb = job.action == Action::remove ? remove
                               : job.action == Action::update || job.action == Action::insert ? put
                                                                                              : get;
  Operation operation{static_cast<std::int64_t>(mix_.writer), verb, std::string(key)};
  operation.called = now();
  bool started = false;
  if (verb == put) {
    const std::string token = text("{:016x}", random_.next());
    std::string value;
    while (value.size() < mix_.records.value_bytes) value += token;
    value.resize(mix_.records.value_bytes);
    operation.value = digest_of(value);
    started = client_.start_put(key, value, number);
  } else {
    started = verb == get ? client_.start_get(key, number) : client_.start_remove(key, number);
  }
  if (started) tally_.history.push_back(std::move(operation));
  return started;
}

[[gnu::noinline]] void Traffic::record(const Job& job, const Result& result) {
  Operation& operation = tally_.history[job.operation];
  operation.returned = now();
  operation.found = result.outcome == Outcome::ok && operation.verb != Operation::Verb::put;
  if (operation.found && operation.verb == Operation::Verb::get) {
    operation.value = digest_of(result.value);
  }
}

void Traffic::settle_insert(std::uint64_t record) noexcept {
  is_inserted_[record % kTrackedInserts] = true;
  while (is_inserted_[settled_inserts_ % kTrackedInserts]) {
    is_inserted_[settled_inserts_++ % kTrackedInserts] = false;
  }
}

std::size_t Traffic::take_results() {
  std::erase_if(unstarted_, [this](std::uint32_t number) { return start(number); });
  const std::span<const Result> results = client_.poll();
  client_.exchange().was_busy() || !results.empty() ? waiter_.busy() : void(waiter_.idle());
  stamps_.clear();
  std::size_t finished = 0;
  for (const Result& result : results) {
    if (!take(result)) continue;
    ++finished;
    const Job& job = jobs_[result.tag];
    if (job.stamp != 0 && (job.action == Action::read || !mix_.times_only_reads)) {
      stamps_.push_back(job.stamp);
    }
  }
  return finished;
}

[[gnu::always_inline]] inline bool Traffic::take(const Result& result) {
  if (result.outcome > Outcome::not_found) fail("{}", describe(result.outcome));
  Job& job = jobs_[result.tag];
  const bool is_get = job.action == Action::read || job.action == Action::read_modify_write;
  const bool found = result.outcome == Outcome::ok;
  if (mix_.keeps_history) {
    record(job, result);
  } else if (is_get && found && !values_.fits(job.record, result.value)) {
    fail("the value of {} is wrong", names_.of(job.record));
  }
  ++(is_get ? tally_.gets : tally_.writes);
  if (is_get) {
    tally_.not_found += found ? 0 : 1;
    ++tally_.served_by[static_cast<std::size_t>(result.served_by)];
  }
  if (job.action == Action::read_modify_write) {
    job.action = Action::update;
    unstarted_.push_back(result.tag);
    return false;
  }
  if (job.action == Action::insert) settle_insert(job.record);
  free_.push_back(result.tag);
  return true;
}

Measurement measure_traffic(Traffic& traffic, const Schedule& schedule, Team::Member& member) {
  if (schedule.mode != Mode::latency) return measure(traffic, schedule, member);
  Measurement result;
  OneAtATime requests(traffic);
  measure_latency(requests, schedule, member, result);
  return result;
}

}  // namespace offpath::kvs
