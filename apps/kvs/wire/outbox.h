#pragma once

#include <algorithm>
#include <vector>

#include "offpath/transport.h"
#include "system/short_copy.h"
#include "wire/messages.h"

namespace offpath::kvs {

/// The most that one send carries. It is an odd number of cache lines, so that the receive buffers
/// spread over the cache's sets.
inline constexpr std::size_t kFrameBytes = 4672;
/// The immediate of each frame of a message but the last.
inline constexpr std::uint32_t kMoreFrames = 1;

/// The ops on their way to one peer. A message is copied to registered memory, which is used in
/// turn; if there is no room there, or it needs several frames, it waits in a backlog.
class Outbox {
 public:
  /// `Memory` would spend a huge page on 64 KiB.
  static constexpr std::size_t kStagingBytes = 60U << 10U;
  /// Marks the tags of sends.
  static constexpr std::uint64_t kSendTag = std::uint64_t{1} << 63U;

  Outbox(PeerId peer, Segment staging, std::size_t frame_bytes)
      : peer_(peer), staging_(staging), frame_bytes_(frame_bytes) {
    ops_.reserve(256);
  }

  void send(Header header, Bytes first, Bytes second) {
    const std::size_t length = sizeof header + first.size() + second.size();
    std::byte* to = backlog_.empty() && length <= frame_bytes_ ? stage(length, 0) : nullptr;
    if (to == nullptr) [[unlikely]]
      to = extend_backlog(length);
    std::memcpy(to, &header, sizeof header);
    copy_mostly_short(to + sizeof header, first.data(), first.size());
    copy_mostly_short(to + sizeof header + first.size(), second.data(), second.size());
  }

  /// An op for the caller to fill in.
  Op& add_op() {
    Op& op = ops_.emplace_back();
    op.lazy = true;
    op.peer = peer_;
    return op;
  }

  /// Verbs check no address or key for it.
  void add_empty_write() {
    Op& op = add_op();
    op.code = OpCode::write;
    op.tag = kSendTag + staged_;
  }

  /// Posts what it can, and says whether that was all.
  bool flush(Endpoint& endpoint);
  /// Sends complete in order.
  void complete_send(std::uint64_t tag) noexcept { freed_ = tag - kSendTag; }

  [[nodiscard]] std::size_t backlog_bytes() const noexcept { return backlog_.size() - backlog_at_; }
  [[nodiscard]] bool has_sent_all() const noexcept { return freed_ == staged_ && backlog_.empty(); }
  [[nodiscard]] std::span<const Op> unposted() const noexcept { return ops_; }

 private:
  std::byte* stage(std::size_t length, std::uint32_t immediate) {
    const std::size_t to_end = kStagingBytes - staged_ % kStagingBytes;
    const std::uint64_t start = staged_ + (length > to_end ? to_end : 0);
    const std::uint64_t end = start + (length + 7) / 8 * 8;
    if (end - freed_ > kStagingBytes) return nullptr;
    staged_ = end;
    Op& op = add_op();
    op.tag = kSendTag + end;
    op.local = {staging_.data + start % kStagingBytes, static_cast<std::uint32_t>(length),
                staging_.key};
    op.immediate = immediate;
    return op.local.data;
  }

  std::byte* extend_backlog(std::size_t length);
  void stage_backlog();

  PeerId peer_;
  Segment staging_;
  std::size_t frame_bytes_;
  /// Bytes of the staging memory, since the start.
  std::uint64_t staged_ = 0;
  std::uint64_t freed_ = 0;
  std::vector<Op> ops_;
  /// Messages, each after its length.
  std::vector<std::byte> backlog_;
  std::size_t backlog_at_ = 0;
  std::size_t left_of_message_ = 0;
};

}  // namespace offpath::kvs
