#pragma once

#include <netinet/in.h>

#include "active/wire.h"
#include "system/handles.h"

namespace offpath::active {

/// A server's UDP socket. Each datagram is a tag of 8 bytes, and then a message.
class Datagrams {
 public:
  static constexpr std::size_t kBatch = 32;

  struct Sender {
    sockaddr_in6 address;
    socklen_t length;
  };
  struct Arrival {
    Sender from;
    std::uint64_t tag;
    Bytes message;
  };

  /// Throws `Error`.
  explicit Datagrams(const Address& address);

  [[nodiscard]] std::uint16_t port() const noexcept;
  /// Valid until the next call. `is_drained` says whether it left none waiting.
  std::span<const Arrival> receive(bool& is_drained) noexcept;
  /// It may be lost.
  void send(const Sender& to, std::uint64_t tag, Bytes message) noexcept;

 private:
  FileDescriptor socket_;
  std::vector<std::byte> buffers_;
  std::array<Arrival, kBatch> arrivals_{};
};

}  // namespace offpath::active
