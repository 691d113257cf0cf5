/// Serves the Redis protocol, by way of a client of the store.
#pragma once

#include "offpath/kvs.h"
#include "system/clock.h"

namespace offpath::kvs {

struct GatewayOptions {
  std::string address = "127.0.0.1";
  /// 0 means any that is free.
  std::uint16_t port = 6379;
  /// What AUTH must give. If it is empty nobody needs to, and `address` must be a loopback one.
  std::string password{};
  /// Fewer if the limit on open files asks for it.
  std::size_t max_connections = 10'000;
  /// Of all connections together. Beyond it, the one that holds most is closed.
  std::size_t max_buffer_bytes = std::size_t{1} << 30U;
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
