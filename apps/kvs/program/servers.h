/// The threads of the two servers.
#pragma once

#include <stop_token>
#include <thread>

#include "driver/traffic.h"
#include "host/host_shard.h"
#include "soc/soc_shard.h"

namespace offpath::kvs {

struct Pace {
  /// One for each thread, or none.
  std::vector<int> cpus{};
  /// Whether each thread has a core of its own.
  bool spin = false;
};

/// What a polling loop does between steps. It polls on for a while after the last work, and then
/// naps, so that an idle server costs little and its next request waits for one nap at most.
class Idler {
 public:
  Idler(const Exchange& exchange, bool spin) noexcept : waiter_(spin, exchange.clock()) {}

  /// Says whether to nap.
  bool after_step(const Exchange& exchange, bool was_busy) noexcept;
  static void nap();

 private:
  Waiter waiter_;
  bool is_drowsy_ = false;
};

class HostServer {
 public:
  /// Listens, and loads `records`. Throws `Error`.
  HostServer(const HostOptions& options, Pace pace, const Records& records = {});

  [[nodiscard]] HostShard& first_shard() const noexcept { return *shards_.front(); }

  /// Serves each shard from `first` on, on a thread of its own, until it is destroyed.
  void start(std::size_t first = 0);

 private:
  Pace pace_;
  std::vector<std::unique_ptr<HostShard>> shards_;
  std::vector<std::jthread> threads_;
};

struct SocNews {
  /// Every shard is serving, on that device.
  std::function<void(const std::string&)> serving;
  /// Why it is starting again.
  std::function<void(const std::string&)> problem;
};

/// Enrols with the host, again whenever that ends, until it is stopped. Throws `Error` if the
/// options are at fault, which they cannot be once it has served.
void run_soc(const SocOptions& options, const Pace& pace, const SocNews& news,
             const std::stop_token& stop);

}  // namespace offpath::kvs
