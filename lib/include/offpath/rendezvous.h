/// How programs outside the harness connect: their blobs travel over a short TCP connection, to
/// callers that know a shared secret. Nothing is encrypted, so use a network that you trust.
#pragma once

#include <chrono>

#include "offpath/transport.h"

namespace offpath {

struct Address {
  /// Numeric.
  std::string address = "127.0.0.1";
  /// To listen, 0 means any that is free.
  std::uint16_t port = 0;
};

struct RendezvousOptions {
  /// The numeric IP address that the server listens on.
  std::string address = "127.0.0.1";
  /// For a server, 0 means any that is free.
  std::uint16_t port = 0;
  /// 8 to 256 bytes.
  std::string secret{};
  /// How long `join` keeps trying, and how long a server waits for one caller to finish.
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
};

/// The server's side. It connects callers to one endpoint or channel, on that one's thread.
class Rendezvous {
 public:
  /// Listens. `connector` must outlive it. Throws `Error`.
  Rendezvous(Connector& connector, const RendezvousOptions& options);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous();

  [[nodiscard]] std::uint16_t port() const noexcept;

  /// Waits up to `patience` for a caller to be connected. With none it costs a system call, so a
  /// busy server calls it now and then. A caller that cannot be connected is told why, and dropped;
  /// the connector may then report the end of a peer that was never admitted.
  std::optional<PeerId> admit(std::chrono::nanoseconds patience = {});

 private:
  class Lobby;
  std::unique_ptr<Lobby> lobby_;
};

/// The client's side: connects to the server there, waiting for it to start. Throws `Error`.
PeerId join(Connector& connector, const RendezvousOptions& options);

}  // namespace offpath
