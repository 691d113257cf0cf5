#pragma once

#include <atomic>
#include <thread>

#include "pool/gateway.h"
#include "pool/replica.h"
#include "system/bell.h"

namespace offpath::pool {

struct CoreOptions {
  std::string transport = "tcp";
  /// `max_peers` bounds an application's replicas.
  EndpointOptions endpoint{};
  std::string address = "127.0.0.1";
  std::string secret{};
  /// A gateway and a replica that have not heard from each other for so long have lost each other.
  Nanos patience = 150 * kMillisecond;
  PortWiring wiring{};
};

/// The pool's unit of allocation: a port, and one application's gateway or one of its replicas.
/// It takes no second while it has one, so tenants share no core. One thread at a time may call it.
class Core {
 public:
  /// Throws `Error`.
  Core(const CoreOptions& options, const Workshop& workshop);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  [[nodiscard]] Port& port() noexcept { return port_; }
  [[nodiscard]] Address address() const { return {address_, port_.number()}; }
  [[nodiscard]] bool is_in_use() const noexcept {
    return replica_ || (gateway && !gateway->has_ended());
  }

  /// Returns whether it has had work.
  bool poll();

  /// It starts once the core is no longer a replica.
  std::unique_ptr<Gateway> gateway;

 private:
  void serve(const Message& message);

  const Workshop& workshop_;
  std::string address_;
  Port port_;
  std::optional<Replica> replica_;
  /// Its gateway has gone.
  bool is_orphaned_ = false;
  /// Gateways that have left, and when their connections are ended.
  std::map<PeerId, Nanos> parting_;
  Heartbeat admissions_{kMillisecond};
};

/// A core with a thread of its own.
class RunningCore {
 public:
  /// With `spins`, it does not sleep while it is in use. Throws `Error`.
  RunningCore(const CoreOptions& options, const Workshop& workshop, std::optional<int> cpu,
              bool spins);

  /// Runs `task(core)` between two polls, and throws what that throws. One caller at a time. If
  /// the core does not get to it in 10 s and the patience, it ends the process.
  void with(const std::function<void(Core&)>& task);
  /// Only to give to a `Gateway`.
  [[nodiscard]] Port& port() noexcept { return core_.port(); }

 private:
  void work(const std::stop_token& stop, bool spins);

  Core core_;
  Nanos patience_;
  std::atomic<std::packaged_task<void()>*> task_{nullptr};
  Bell bell_;
  std::jthread thread_;
};

}  // namespace offpath::pool
