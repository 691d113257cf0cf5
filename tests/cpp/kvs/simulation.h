/// A whole store in the test's thread, on a clock of its own. Its parts take turns at random.
#pragma once

#include <map>
#include <set>

#include "client/store_client.h"
#include "host/host_shard.h"
#include "load/history.h"
#include "side.h"
#include "soc/soc_shard.h"

namespace offpath::kvs::test {

inline constexpr Nanos kTerm = 4 * kMillisecond;
inline constexpr const char* kSecret = "a test's secret";
inline constexpr std::array kAllAlternatives{
    Alternative::host_read,      Alternative::host_send,       Alternative::soc_proxy,
    Alternative::soc_proxy_dma,  Alternative::soc_index_proxy, Alternative::soc_index_proxy_dma,
    Alternative::soc_index_read, Alternative::soc_cache_send,  Alternative::soc_cache_read};

struct Setting {
  std::uint64_t seed = 1;
  /// A name for `set_up`. With one of RDMA's, DMA goes by the double of DOCA.
  std::string transport = "shm";
  std::size_t shards = 1;
  std::size_t keys = 64;
  std::size_t memory_bytes = 64U << 10U;
  std::size_t soc_memory_bytes = 64U << 10U;
  bool has_soc = true;
  /// Delays every op, and tears half of all reads.
  bool is_impaired = false;
  /// Of sends, if it is impaired.
  double loss = 0;
  Wiring safeguards{};
  /// Of clients.
  Nanos timeout = kSecond;
};

struct Answer {
  Outcome outcome = Outcome::ok;
  std::string value{};
  Alternative served_by = Alternative::host_send;
};

class Simulation {
 public:
  /// A severed SoC has closed its connection to the host, and then stopped.
  enum class Soc { running, cut_off, stopped, severed, killed };

  explicit Simulation(Setting setting);

  /// Connected, and with a lease if it can use one. With a plan it takes every alternative in turn.
  StoreClient& add_client(Alternative alternative, std::size_t window = 4, bool has_plan = false);
  /// Connected to the first shard of the host, or of the SoC, with nothing said yet.
  Exchange& add_stranger(bool of_soc);
  /// It says nothing, as if its machine had gone.
  void kill_stranger() { strangers_.pop_back(); }
  [[nodiscard]] std::size_t host_connections() const { return hosts_[0]->exchange().connections(); }
  void set_soc(Soc state);
  void kill_host() { hosts_.clear(); }
  /// Until every client that can has a lease.
  void await_soc();

  void run_for(Nanos span);
  /// Throws if it does not come true.
  void run_until(const std::function<bool()>& done);
  /// Moves the clock on, with nobody taking a turn.
  static void skip(Nanos span) noexcept;
  [[nodiscard]] static Nanos time() noexcept;
  /// A paused client is not polled.
  void pause(const StoreClient& client, bool is_paused);

  Answer get(StoreClient& client, std::string_view key);
  Outcome put(StoreClient& client, std::string_view key, std::string_view value);
  Outcome remove(StoreClient& client, std::string_view key);
  /// By their tags, once the client has none under way.
  std::map<std::uint64_t, Answer> finish(StoreClient& client);

  /// From now on every client keeps its window full of requests on so many keys, and sometimes
  /// pauses for longer than a lease.
  void start_traffic(std::size_t keys) { traffic_keys_ = keys; }
  const std::vector<Operation>& end_traffic();
  /// Gets since the last call.
  std::map<Alternative, std::size_t> take_served() { return std::exchange(served_, {}); }
  /// What clients have posted, while the setting `is_impaired`.
  [[nodiscard]] std::size_t client_ops() const noexcept { return client_ops_; }

 private:
  struct User {
    std::unique_ptr<StoreClient> client;
    bool uses_soc = false;
    Nanos paused_until = 0;
    std::map<std::uint64_t, Answer> answers{};
  };

  Wiring wiring(std::function<bool(PeerId)> is_cut_off);
  User& user_of(const StoreClient& client);
  void take_turns();
  void step_soc(std::size_t shard);
  void step_user(User& user);
  bool start_at_random(User& user);

  Setting setting_;
  SeededRandom random_;
  Link client_link_;
  SocOptions soc_options_;
  std::vector<std::uint16_t> ports_;
  std::vector<std::unique_ptr<HostShard>> hosts_;
  std::vector<std::unique_ptr<SocShard>> socs_;
  std::set<std::size_t> ended_socs_;
  Soc soc_state_ = Soc::running;
  std::deque<User> users_;
  std::deque<Exchange> strangers_;
  std::size_t traffic_keys_ = 0;
  bool is_recording_ = false;
  std::vector<Operation> history_;
  Nanos events_ = 0;
  std::map<Alternative, std::size_t> served_;
  std::size_t client_ops_ = 0;
};

}  // namespace offpath::kvs::test
