#include "transport/tcp/outbox.h"

#include <sys/socket.h>

#include <cerrno>

#include "transport/op_rules.h"

namespace offpath::tcp {
namespace {

constexpr std::size_t kStagingBytes = 64U << 10U;
/// Below this, copying a piece costs less than the kernel's handling of one more vector.
constexpr std::size_t kCopyUpTo = 1024;
constexpr std::size_t kMaxVectors = 64;
constexpr std::size_t kPiecesPerFrame = 2 + kMaxGather;
/// Bounds the time of one call, so that arrivals are not kept waiting.
constexpr std::size_t kBytesPerCall = 1U << 20U;

/// The argument of one `sendmsg`.
class Burst {
 public:
  explicit Burst(std::span<std::byte> staging) noexcept : free_(staging) {}

  [[nodiscard]] bool takes_a_frame() const noexcept {
    return count_ + kPiecesPerFrame <= kMaxVectors && free_.size() >= kPiecesPerFrame * kCopyUpTo &&
           bytes_ < kBytesPerCall;
  }

  void add(std::byte* data, std::size_t length) noexcept {
    bytes_ += length;
    const bool copy = length <= kCopyUpTo;
    if (copy) {
      data = static_cast<std::byte*>(std::memcpy(free_.data(), data, length));
      free_ = free_.subspan(length);
    }
    if (copy && last_was_copied_) {
      vectors_[count_ - 1].iov_len += length;
    } else {
      vectors_[count_++] = {data, length};
    }
    last_was_copied_ = copy;
  }

  ssize_t write_to(int socket) noexcept {
    if (count_ == 1) return send(socket, vectors_[0].iov_base, bytes_, MSG_NOSIGNAL);
    msghdr message{};
    message.msg_iov = vectors_.data();
    message.msg_iovlen = count_;
    return sendmsg(socket, &message, MSG_NOSIGNAL);
  }

 private:
  std::array<iovec, kMaxVectors> vectors_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  std::span<std::byte> free_;
  bool last_was_copied_ = false;
};

}  // namespace

Outbox::Outbox(std::size_t max_frames) : frames_(max_frames), staging_(kStagingBytes) {}

void Outbox::acknowledge_write() noexcept {
  const bool last_is_unstarted = frames_.size() > (offset_ > 0 ? 1 : 0);
  if (last_is_unstarted && frames_.back().header.type == FrameType::writes_done) {
    ++frames_.back().header.value;
  } else {
    add({.header = {FrameType::writes_done, 0, 0, 1, 0}});
  }
}

bool Outbox::reads_from(std::span<const std::byte> memory) noexcept {
  for (std::size_t i = 0; i < frames_.size(); ++i) {
    if (frames_[i].header.type == FrameType::read_data &&
        lies_in(frames_[i].payload.data, memory)) {
      return true;
    }
  }
  return false;
}

bool Outbox::write_frames(int socket) noexcept {
  Burst burst(staging_);
  std::size_t skip = offset_;
  for (std::size_t i = 0; i < frames_.size() && burst.takes_a_frame(); ++i, skip = 0) {
    Frame& frame = frames_[i];
    if (skip < sizeof(Header)) {
      burst.add(reinterpret_cast<std::byte*>(&frame.header) + skip, sizeof(Header) - skip);
    }
    skip -= std::min(skip, sizeof(Header));
    visit_source(frame.payload, frame.gather, skip, frame.payload_bytes - skip,
                 [&](std::byte* data, std::size_t length) { burst.add(data, length); });
  }
  const ssize_t written = burst.write_to(socket);
  if (written < 0) return errno == EAGAIN || errno == EINTR;
  advance(static_cast<std::size_t>(written));
  return true;
}

void Outbox::advance(std::size_t bytes) noexcept {
  offset_ += bytes;
  while (!frames_.empty() && offset_ >= sizeof(Header) + frames_.front().payload_bytes) {
    offset_ -= sizeof(Header) + frames_.pop().payload_bytes;
  }
}

}  // namespace offpath::tcp
