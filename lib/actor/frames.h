/// Messages as they lie in mailboxes and travel between nodes.
#pragma once

#include <algorithm>
#include <utility>

#include "offpath/actor.h"
#include "system/alignment.h"
#include "system/bytes.h"
#include "system/clock.h"
#include "system/short_copy.h"

namespace offpath::actor {

/// All but the first pass only within a group. A control frame is for the node, not for an actor.
enum class FrameKind : std::uint8_t { message, init, alarm, control };

/// Its body follows it, padded to 8 bytes.
struct Frame {
  ActorId to{};
  ActorId from{};
  std::uint32_t type = 0;
  std::uint32_t length : 24 = 0;
  FrameKind kind : 8 = FrameKind::message;
  /// By the clock of the node that holds it.
  Nanos arrived = 0;

  [[nodiscard]] std::size_t extent() const noexcept { return sizeof(Frame) + round_up(length, 8); }
};
static_assert(sizeof(Frame) == 24);

inline Frame frame_at(Bytes bytes) noexcept {
  Frame frame;
  std::memcpy(&frame, bytes.data(), sizeof frame);
  return frame;
}

/// Frames end to end, for one thread. Unlike `Fifo` it holds items of any size, and grows until it
/// fits its traffic.
class FrameQueue {
 public:
  /// So many bytes before `bytes()` are spare.
  static constexpr std::size_t kLeadBytes = 16;

  [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const noexcept { return tail_ - head_; }
  [[nodiscard]] std::span<std::byte> bytes() const noexcept {
    return {memory_.get() + head_, size()};
  }
  [[nodiscard]] Frame front() const noexcept { return frame_at(bytes()); }
  [[nodiscard]] Bytes body_of(const Frame& front) const noexcept {
    return bytes().subspan(sizeof front, front.length);
  }

  /// `frame.length` is that of both parts.
  void push(const Frame& frame, Bytes first = {}, Bytes second = {}) {
    std::byte* to = extend(frame.extent());
    std::memset(to + frame.extent() - 8, 0, 8);
    std::memcpy(to, &frame, sizeof frame);
    copy_mostly_short(to + sizeof frame, first.data(), first.size());
    if (!second.empty()) copy_to(second, to + sizeof frame + first.size());
  }

  /// Frames, or any part of them.
  void append(Bytes bytes) {
    if (!bytes.empty()) copy_to(bytes, extend(bytes.size()));
  }

  /// What is consumed stays readable until more is added.
  void consume(std::size_t count) noexcept {
    head_ += count;
    if (empty()) head_ = tail_ = memory_ ? kLeadBytes : 0;
  }
  void clear() noexcept { consume(size()); }

  /// Calls `visit(frame, body)` for each, and leaves none.
  template <class Visit>
  void drain(Visit visit) {
    while (!empty()) {
      const Frame frame = front();
      const Bytes body = body_of(frame);
      consume(frame.extent());
      visit(frame, body);
    }
  }

 private:
  std::byte* extend(std::size_t count) {
    if (tail_ + count > capacity_) [[unlikely]]
      make_room(count);
    return memory_.get() + std::exchange(tail_, tail_ + count);
  }

  [[gnu::noinline]] void make_room(std::size_t count) {
    const Bytes kept = bytes();
    std::unique_ptr<std::byte[]> old;
    if (const std::size_t wanted = 2 * (kLeadBytes + size() + count); wanted > capacity_) {
      capacity_ = std::max(wanted, 2 * capacity_);
      old = std::exchange(memory_, std::make_unique_for_overwrite<std::byte[]>(capacity_));
    }
    copy_to(kept, memory_.get() + kLeadBytes);
    head_ = kLeadBytes;
    tail_ = head_ + kept.size();
  }

  std::unique_ptr<std::byte[]> memory_;
  std::size_t capacity_ = 0;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

}  // namespace offpath::actor
