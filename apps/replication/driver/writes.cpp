#include "driver/writes.h"

#include "load/loops.h"
#include "system/random.h"

namespace offpath::replication {
namespace {

/// Far more than deflate remembers.
constexpr std::size_t kPoolBytes = std::size_t{1} << 20U;
constexpr std::size_t kRunBytes = 1024;
constexpr const char* kFileName = "appended";

void require_written(std::error_code error) {
  if (error) fail("a write failed: {}", error.message());
}

/// The requests of the measuring loops.
class Writes {
 public:
  Writes(Primary& primary, const WriteLoad& load, PollerClock clock)
      : primary_(primary),
        load_(load),
        clock_(clock),
        pool_(
            compressible_bytes(kPoolBytes + load.write_bytes, load.compression_ratio, load.seed)) {
    const std::error_code error = primary.volume().create(kFileName, 0644);
    require_written(error == std::errc::file_exists ? primary.volume().truncate(kFileName, 0)
                                                    : error);
  }

  [[nodiscard]] PollerClock clock() const noexcept { return clock_; }
  [[nodiscard]] static bool ready() noexcept { return true; }
  [[nodiscard]] std::size_t in_flight() const noexcept { return ends_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept {
    return primary_.store().log().capacity() / (load_.write_bytes + 64) + 1;
  }
  [[nodiscard]] std::uint64_t issued() const noexcept { return issued_; }

  void issue(Nanos /*due*/) { has_unsynced_ = true; }
  void fill(std::uint64_t& /*batches_until_sample*/) { write(); }

  template <class Timed>
  std::size_t reap(Timed /*timed*/) {
    // The loop starts its clock after `issue`, so the work is done here.
    if (std::exchange(has_unsynced_, false)) {
      write();
      require_written(primary_.volume().fsync());
      ends_.clear();
      return 1;
    }
    require_written({primary_.quorum().shortage, std::generic_category()});
    const auto first_open = std::ranges::upper_bound(ends_, primary_.quorum().acknowledged.load());
    const std::size_t count = first_open - ends_.begin();
    ends_.erase(ends_.begin(), first_open);
    return count;
  }

 private:
  void write() {
    if (offset_ >= load_.file_bytes)
      require_written(primary_.volume().truncate(kFileName, offset_ = 0));
    const Bytes bytes = std::span(pool_).subspan(offset_ % kPoolBytes, load_.write_bytes);
    require_written(primary_.volume().write(kFileName, offset_, bytes));
    offset_ += bytes.size();
    ends_.push_back(primary_.store().log().head().position);
    ++issued_;
  }

  Primary& primary_;
  WriteLoad load_;
  PollerClock clock_;
  std::vector<std::byte> pool_;
  std::uint64_t offset_ = 0;
  std::uint64_t issued_ = 0;
  bool has_unsynced_ = false;
  /// Where in the log each write ends that is not acknowledged.
  std::deque<Position> ends_;
};

}  // namespace

std::vector<std::byte> compressible_bytes(std::size_t size, double ratio, std::uint64_t seed) {
  std::vector<std::byte> bytes(size);
  SeededRandom random(seed);
  const auto random_bytes = static_cast<std::size_t>(kRunBytes / ratio);
  for (std::size_t at = 0; at < size; ++at) {
    if (at % kRunBytes < random_bytes) bytes[at] = static_cast<std::byte>(random.next());
  }
  return bytes;
}

Measurement measure_writes(Primary& primary, const WriteLoad& load, const Schedule& schedule) {
  const PollerClock clock = primary.dispatcher().post().clock();
  Writes writes(primary, load, clock);
  Team team(1, false);
  Team::Member member(team);
  Measurement result;
  const Nanos cpu_before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  schedule.mode == Mode::latency ? measure_latency(writes, schedule, member, result)
                                 : measure_throughput(writes, schedule, member, result);
  require_written(primary.volume().fsync());
  primary.store().drain();
  // Much of a write's work is done later, so it is shared out over the whole run.
  const auto cpu = static_cast<double>(read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_before);
  result.issued = writes.issued();
  result.cpu = static_cast<Nanos>(cpu * result.ops / std::max<std::uint64_t>(result.issued, 1));
  return result;
}

}  // namespace offpath::replication
