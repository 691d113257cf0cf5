#pragma once

#include "active/shelf.h"

namespace offpath::active {

/// An endpoint for one-sided ops. A server has one for its clients and one for the other server,
/// so that no key of a client's opens what only that one may reach.
class MemoryPort {
 public:
  enum class Audience : std::uint8_t { clients, server, nobody };

  /// It reads and writes within `frames`, and offers the `regions` that its audience may reach.
  /// Throws `Error`.
  MemoryPort(std::unique_ptr<Endpoint> endpoint, std::span<std::byte> frames, std::size_t most_ops,
             const std::deque<Shelf::OwnRegion>& regions, Audience audience);

  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] bool can_post() const noexcept { return endpoint_->capabilities().one_sided; }
  /// Empty if it is not offered.
  [[nodiscard]] const Blob& descriptor_of(RegionId id) const noexcept { return descriptors_[id]; }

  /// It starts at the next `flush` or `poll`, and gets a completion whatever becomes of it.
  void add(Op op) noexcept {
    op.local.key = frames_key_;
    unposted_.push_back(op);
  }
  void flush() noexcept;
  /// Valid until the next call.
  std::span<const Completion> poll() noexcept;

 private:
  std::unique_ptr<Endpoint> endpoint_;
  std::uint32_t frames_key_ = 0;
  std::array<Blob, kMaxRegion + 1> descriptors_;
  std::vector<Op> unposted_;
  std::array<Completion, 64> completions_{};
};

}  // namespace offpath::active
