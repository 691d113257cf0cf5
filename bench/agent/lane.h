#pragma once

#include <optional>
#include <vector>

#include "agent/pattern.h"
#include "agent/point.h"
#include "load/address_walk.h"

namespace offpath::agent {

/// Memory that is registered with an endpoint for as long as it lives.
class Buffer {
 public:
  Buffer(Endpoint& endpoint, std::size_t size, Access access);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { endpoint_.deregister_region(region_); }

  [[nodiscard]] const Region& region() const noexcept { return region_; }
  [[nodiscard]] bool on_huge_pages() const noexcept { return memory_.on_huge_pages(); }

  /// Puts `size` bytes of the pattern in every slot of `walk`.
  void fill(const AddressWalk& walk, std::size_t size, const Pattern& pattern) const noexcept;

 private:
  Endpoint& endpoint_;
  Memory memory_;
  Region region_;
};

/// One thread's end of a link: an endpoint with its connections, which outlive a point.
///
/// Posted receives cannot be taken back, so the lane owns their memory and keeps them all posted,
/// each long enough for any message of the link. They overlap: all messages of a point are alike.
class Lane {
 public:
  /// It will have `connections` peers, numbered from 0. It receives messages of up to
  /// `receive_bytes`; none if that is 0.
  Lane(std::unique_ptr<Endpoint> endpoint, std::size_t connections, std::size_t receive_depth,
       std::size_t receive_bytes);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() { endpoint_.reset(); }

  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] std::size_t connections() const noexcept { return connections_; }

  /// Lays out the receives that are posted from now on for messages of this size.
  void expect_messages(std::size_t size);

  /// Posts `count` receives in place of as many that have completed.
  void replenish(std::size_t count) noexcept;

  [[nodiscard]] std::span<const std::byte> message(const Completion& received) const noexcept {
    return inbox_region_.bytes.subspan(received.tag, received.length);
  }

 private:
  std::unique_ptr<Endpoint> endpoint_;
  std::size_t connections_;
  std::size_t receive_bytes_;
  std::optional<Memory> inbox_;
  Region inbox_region_;
  /// Posted in turn. A tag is the buffer's offset in the inbox.
  std::vector<Receive> receives_;
  std::size_t next_receive_ = 0;
};

/// Throws for a completion that failed or that ends a connection.
[[noreturn]] void fail_on(const Completion& completion);

}  // namespace offpath::agent
