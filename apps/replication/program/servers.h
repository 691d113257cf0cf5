/// The threads of a replica and of the SoC.
#pragma once

#include <stop_token>
#include <thread>

#include "replica/replica.h"
#include "soc/lane.h"

namespace offpath::replication {

/// Serves on this thread for as long as `goes_on`, then publishes what it has. Throws `Error`.
void serve(Replica& replica, bool spin, const std::function<bool()>& goes_on);

/// Serves until it is destroyed.
class SocServer {
 public:
  /// Throws `Error`.
  SocServer(const SocOptions& options, std::size_t threads, const std::vector<int>& cpus,
            bool spin);

  /// Its port and its engine may be asked for.
  [[nodiscard]] const Lane& first_lane() const noexcept { return *lanes_.front(); }

 private:
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<std::jthread> threads_;
};

}  // namespace offpath::replication
