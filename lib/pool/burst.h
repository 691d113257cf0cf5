#pragma once

#include <bit>

#include "offpath/pool.h"
#include "system/alignment.h"
#include "system/bytes.h"
#include "system/clock.h"
#include "system/handles.h"

namespace offpath::pool {

/// The runtime's way into a packet.
struct Backstage {
  using Fate = Packet::Fate;
  using Shape = Packet::Shape;

  static Shape& shape_of(Packet& packet) noexcept { return packet.shape_; }
  static const Shape& shape_of(const Packet& packet) noexcept { return packet.shape_; }
  static std::byte*& data_of(Packet& packet) noexcept { return packet.data_; }
};

inline bool is_onward(const Packet& packet) noexcept {
  return Backstage::shape_of(packet).fate == Backstage::Fate::onward;
}
inline bool is_dropped(const Packet& packet) noexcept {
  return Backstage::shape_of(packet).fate == Backstage::Fate::dropped;
}

/// A bit for each packet of a burst.
using Mask = std::uint64_t;

template <class Visit>
void for_each_in(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<std::size_t>(std::countr_zero(mask)));
}

/// Packets that came together, and go through the stages together.
class Burst {
 public:
  static constexpr std::size_t kPackets = 64;

  /// Throws `Error`.
  Burst();

  [[nodiscard]] std::span<Packet> packets() noexcept { return {packets_.data(), count_}; }
  [[nodiscard]] Mask onward() const noexcept {
    Mask mask = 0;
    for (std::size_t i = 0; i < count_; ++i) mask |= Mask{is_onward(packets_[i])} << i;
    return mask;
  }

  void clear() noexcept { count_ = used_ = 0; }
  /// Neither parses it. The first leaves it where it lies, with room to grow; the second copies.
  Packet& add_in_place(std::byte* data, std::size_t size) noexcept {
    Packet& packet = packets_[count_++] = {};
    if (size > kMaxFrameBytes) {
      size = 0;
      packet.drop(Reason::too_long);
    }
    Backstage::data_of(packet) = data;
    Backstage::shape_of(packet).size = size;
    Backstage::shape_of(packet).room = size + kMaxGrowthBytes;
    return packet;
  }
  Packet& add(Bytes frame) noexcept {
    Packet& packet = add_in_place(reserve(frame.size() + kMaxGrowthBytes), frame.size());
    copy_to(frame.first(packet.frame().size()), Backstage::data_of(packet));
    return packet;
  }
  /// For one packet.
  std::byte* reserve(std::size_t room) noexcept {
    const std::size_t taken = round_up(std::min(room, kMostRoom), kCacheLine);
    return &arena_.bytes()[std::exchange(used_, used_ + taken)];
  }

  static constexpr std::size_t kMostRoom = kMaxFrameBytes + kMaxGrowthBytes;

  /// For each packet, what its source knows it by.
  union Origin {
    void* buffer;
    std::size_t number;
  };
  std::array<Origin, kPackets> origins{};

  /// The batch number: bursts enter each stage, and leave, in this order.
  std::uint64_t number = 0;
  /// When its first packet was due.
  Nanos due = 0;
  /// The one that it is in, or is to enter.
  std::size_t stage = 0;
  bool has_entered = false;
  /// Of that stage: the packets that wait for room at a replica, and those that one has.
  Mask unsent = 0;
  Mask away = 0;

 private:
  std::array<Packet, kPackets> packets_{};
  std::size_t count_ = 0;
  Mapping arena_;
  std::size_t used_ = 0;
};

}  // namespace offpath::pool
