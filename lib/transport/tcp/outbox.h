#pragma once

#include <vector>

#include "system/fifo.h"
#include "transport/tcp/wire.h"

namespace offpath::tcp {

struct Frame {
  Header header{};
  Segment payload{};
  std::span<const Segment> gather{};
  std::size_t payload_bytes = 0;
};

/// The frames that wait for a socket. Many leave in one system call: small ones copied side by
/// side, large payloads straight from where they lie.
class Outbox {
 public:
  explicit Outbox(std::size_t max_frames);

  [[nodiscard]] bool full() const noexcept { return frames_.full(); }
  /// How many frames have ever been added, and how many of those have wholly left.
  [[nodiscard]] std::size_t added() const noexcept { return frames_.pushed(); }
  [[nodiscard]] std::size_t sent() const noexcept { return frames_.popped(); }

  void add(const Frame& frame) noexcept { frames_.push(frame); }

  /// Counts one more finished write, in the last frame if that is a count and has not started.
  void acknowledge_write() noexcept;

  /// Whether a waiting frame answers a read from `memory`.
  bool reads_from(std::span<const std::byte> memory) noexcept;

  /// Writes what the socket takes. False if the connection is broken.
  bool flush(int socket) noexcept { return frames_.empty() || write_frames(socket); }

 private:
  bool write_frames(int socket) noexcept;
  void advance(std::size_t bytes) noexcept;

  Fifo<Frame> frames_;
  /// How much of the first frame has left.
  std::size_t offset_ = 0;
  std::vector<std::byte> staging_;
};

}  // namespace offpath::tcp
