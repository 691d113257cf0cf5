/// Where packets come from, and where they go. Every call may throw `Error`.
#pragma once

#include "pool/burst.h"

namespace offpath::pool {

using Frames = std::vector<std::string>;

class Source {
 public:
  virtual ~Source() = default;

  /// Adds up to `most` packets, parsed and with their times. False once there will be no more.
  virtual bool receive(Burst& burst, std::size_t most) = 0;
  /// After the sink has had the burst.
  virtual void release(Burst&) {}
  /// Whether the last `receive` had other work than packets.
  [[nodiscard]] virtual bool has_worked() const noexcept { return false; }
  /// What came and could not be taken: packets, or connections.
  [[nodiscard]] virtual std::uint64_t missed() const noexcept { return 0; }
  /// That it listens on, or 0.
  [[nodiscard]] virtual std::uint16_t port() const noexcept { return 0; }
};

class Sink {
 public:
  virtual ~Sink() = default;

  /// All that have not been dropped. It drops those that it cannot send.
  virtual void send(Burst& burst) = 0;
  virtual void flush() {}
};

struct Generated {
  std::size_t frame_bytes = 512;
  std::size_t flows = 1000;
  double skew = 0.9;
};

struct Input {
  enum class Kind : std::uint8_t { frames, file, port, socket };

  Kind kind = Kind::frames;
  /// A path, a DPDK device, or an address to listen on.
  std::string name{};
  std::uint16_t port = 0;
  /// They are repeated without end.
  Frames frames{};
};

struct Output {
  enum class Kind : std::uint8_t { none, file, port };

  Kind kind = Kind::none;
  std::string name{};
};

/// UDP from 10.0.0.0/8 to 198.18.0.0/15, with a payload like text; or else HTTP requests.
Frames generate(const Generated& traffic, bool as_requests);
std::unique_ptr<Source> repeat(Frames frames);

std::unique_ptr<Source> read_capture(const std::string& path);
/// As pcapng if the name ends so, else as pcap. It never replaces a file. Packets from a capture
/// keep the length that they had on the wire.
std::unique_ptr<Sink> write_capture(const std::string& path, bool is_from_capture);

std::unique_ptr<Source> receive_from_port(const std::string& device);
/// With `takes_buffers`, the bursts come from a port, and go out without a copy.
std::unique_ptr<Sink> send_to_port(const std::string& device, bool takes_buffers);

/// Each packet is all that a TCP connection has sent, and the connection follows its `Verdict`.
std::unique_ptr<Source> accept_connections(const Address& address);

}  // namespace offpath::pool
