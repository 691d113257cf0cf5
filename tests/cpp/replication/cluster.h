/// A primary, a SoC and replicas in the test's thread, on a clock of their own. They take turns at
/// random, and any of them can lose power at any turn or sync.
#pragma once

#include <gmock/gmock.h>

#include "crash_disk.h"
#include "primary/primary.h"
#include "primary/promotion.h"
#include "replica/replica.h"
#include "soc/lane.h"

namespace offpath::replication::test {

using offpath::test::contents_of;
using offpath::test::ScratchDirectory;
using offpath::test::store_file;

inline constexpr const char* kSecret = "a test's secret";
inline constexpr std::size_t kLogBytes = DurableLog::kLeastCapacity;

/// A third of the chunks each way.
Plan plan_of_thirds(double budget_bytes_per_s = 0);

struct Setting {
  std::uint64_t seed = 1;
  std::size_t replicas = 1;
  std::size_t min_replicas = 1;
  /// "tcp", or "rdma:roce" for the doubles of verbs and DOCA.
  std::string transport = "tcp";
  std::size_t lanes = 0;
  std::optional<Alternative> alternative{};
  std::optional<Plan> plan{};
  Wiring safeguards{};
  /// Otherwise a kill leaves the disk as it is, which is quicker.
  bool cuts_power = false;
  /// Syncs of this scope are lies.
  std::optional<SyncScope> ignored_syncs{};
};

/// Thrown through a call on the volume.
struct HostLost {};

class Cluster {
 public:
  static constexpr std::size_t kSoc = 9;

  struct Machine {
    explicit Machine(const std::filesystem::path& where) : directory(where), disk(where) {}

    std::filesystem::path directory;
    offpath::test::CrashDisk disk;
    Server server;
    std::optional<Replica> replica;
    /// As the primary has last told.
    bool is_live = false;
    bool is_frozen = false;
  };

  /// Machine 0 is the host. Everything is running.
  explicit Cluster(Setting setting);

  [[nodiscard]] std::size_t host() const noexcept { return host_; }
  [[nodiscard]] std::size_t size() const noexcept { return machines_.size(); }
  Machine& operator[](std::size_t machine) { return machines_[machine]; }
  [[nodiscard]] std::filesystem::path files(std::size_t machine) const;
  Primary& primary() { return *primary_; }
  /// It is then up to the caller to step it.
  std::unique_ptr<Primary> detach_primary() { return std::move(primary_); }
  Volume& volume() { return primary_->volume(); }
  [[nodiscard]] bool is_running(std::size_t machine) const;
  [[nodiscard]] Reach reach();
  [[nodiscard]] VolumeOptions options_for(std::size_t machine);
  [[nodiscard]] Wiring wiring_for(std::size_t machine);

  /// A machine or the SoC. The host's `start` throws `Error` if it cannot connect.
  void start(std::size_t machine);
  void kill(std::size_t machine);
  /// After so many syncs, or turns and syncs. A host that is lost is left to the caller to kill.
  void doom(std::size_t machine, std::size_t moments, bool only_syncs);
  [[nodiscard]] bool has_doomed() const noexcept { return doomed_.has_value(); }
  /// Throws `Error`, and then leaves that replica running.
  void promote(std::size_t machine, bool force = false);

  void take_turns();
  /// Throws if it does not come true.
  void run_until(const std::function<bool()>& done);
  /// Until every running replica is live and has published all.
  void settle();

  /// All that anybody has said.
  std::string news;
  /// In real time, for a command.
  Nanos timeout = 60 * kSecond;
  bool is_soc_frozen = false;
  /// Is stepped too.
  std::function<void()> bystander;

 private:
  struct PowerCut {};

  void pass_moment(std::size_t machine);
  template <class Step>
  void maybe(std::size_t machine, Step step);
  void hear(const std::string& line);

  Setting setting_;
  SeededRandom random_;
  ScratchDirectory scratch_;
  Link link_;
  Link soc_dma_;
  Link host_dma_;
  Server soc_;
  std::deque<Machine> machines_;
  std::deque<Lane> lanes_;
  std::size_t host_ = 0;
  std::unique_ptr<Primary> primary_;
  std::optional<std::size_t> doomed_;
  std::size_t moments_left_ = 0;
  bool counts_only_syncs_ = false;
};

}  // namespace offpath::replication::test
