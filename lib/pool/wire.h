/// What a gateway and its replicas say to each other. The gateway asks, and a replica carries out
/// the requests in the order of their `sequence`.
#pragma once

#include "pool/blueprint.h"

namespace offpath::pool {

inline constexpr std::uint8_t kWireFormat = 1;
inline constexpr std::size_t kMessageBytes = std::size_t{32} << 10U;
/// Parts of bursts that a replica has at once.
inline constexpr std::size_t kParts = 7;
/// Of requests. The tags below these are those of parts.
inline constexpr std::uint64_t kControlTag = kParts;
inline constexpr std::uint64_t kLeaveTag = kParts + 1;

struct Header {
  enum Kind : std::uint8_t {
    /// A piece of an `Assignment`. The last is answered once the stage is built.
    open,
    /// Packets, there and back.
    work,
    /// Perhaps `Buckets`, then `Change`s. Back come the replica's own.
    sync,
    /// Outside the sequence. Over RDMA, the end of a connection is not noticed by itself.
    leave,
    /// Only an answer: why not.
    refusal,
  };
  static constexpr std::uint16_t kIsLast = 1;
  static constexpr std::uint16_t kHasBuckets = 2;
  static constexpr std::uint16_t kWantsChanges = 4;
  static constexpr std::uint16_t kHasMore = 8;

  std::uint8_t format = kWireFormat;
  Kind kind = open;
  std::uint16_t flags = 0;
  std::uint32_t sequence = 0;
};
static_assert(sizeof(Header) == 8);

inline constexpr std::size_t kChangesAtOnce =
    (kMessageBytes - sizeof(Header) - sizeof(Buckets)) / sizeof(Change);

/// What a replica is to run.
struct Assignment {
  static constexpr std::size_t kMostBytes = std::size_t{16} << 20U;

  Recipe recipe;
  std::uint32_t stage = 0;
  std::uint32_t writer = 0;

  [[nodiscard]] std::string written() const;
  /// Throws `Error`.
  static Assignment read(Bytes bytes);
};

/// A message in the making.
class Draft {
 public:
  Draft& start(const Header& header) noexcept {
    size_ = 0;
    return add(bytes_in(header));
  }
  Draft& add(Bytes more) noexcept {
    size_ = copy_to(more, &bytes_[size_]) - bytes_.data();
    return *this;
  }
  /// As many of the first as fit even when they have grown. Returns which.
  Mask add_packets(Burst& burst, Mask packets) noexcept;
  /// All, after their stage. Frames that it has not changed, or has dropped, stay behind.
  Draft& add_results(Burst& burst) noexcept;

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::vector<std::byte> bytes_ = std::vector<std::byte>(kMessageBytes + 1);
  std::size_t size_ = 0;
};

/// The other ends of those two. False if the message is unsound; the packets are then still safe
/// to drop.
[[nodiscard]] bool read_packets(Bytes body, Burst& burst) noexcept;
[[nodiscard]] bool read_results(Bytes body, Burst& burst, Mask packets) noexcept;

}  // namespace offpath::pool
