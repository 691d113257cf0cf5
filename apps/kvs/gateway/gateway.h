/// Serves the Redis protocol, by way of a client of the store.
#pragma once

#include "offpath/kvs.h"
#include "system/clock.h"

namespace offpath::kvs {

struct GatewayOptions {
  std::string address = "127.0.0.1";
  /// 0 means any that is free.
  std::uint16_t port = 6379;
  /// What AUTH must give. If it is empty, nobody needs to.
  std::string password{};
  std::size_t max_connections = 10'000;
};

class Gateway {
 public:
  /// Listens. `client` must outlive it, and have no other user. Throws `Error`.
  Gateway(Client& client, const GatewayOptions& options);
  ~Gateway();

  [[nodiscard]] std::uint16_t port() const noexcept;

  /// One turn over the sockets and the client; says whether anything happened. It waits up to
  /// `patience` for the sockets, but never while a request is under way.
  bool step(Nanos patience);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace offpath::kvs
