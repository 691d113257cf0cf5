#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace offpath::kvs {

/// Bytes that lie side by side, added at the back and taken from the front in amortized linear
/// time.
class ByteQueue {
 public:
  [[nodiscard]] char* data() noexcept { return bytes_.get() + head_; }
  [[nodiscard]] std::string_view view() const noexcept { return {bytes_.get() + head_, size()}; }
  [[nodiscard]] std::size_t size() const noexcept { return tail_ - head_; }
  [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  /// At least `count` free bytes at the back, to fill before `mark_pushed`. The contents may move.
  std::span<char> room(std::size_t count) {
    if (capacity_ - tail_ < count) make_room(count);
    return {bytes_.get() + tail_, capacity_ - tail_};
  }
  void mark_pushed(std::size_t count) noexcept { tail_ += count; }

  void push(std::string_view bytes) {
    std::copy(bytes.begin(), bytes.end(), room(bytes.size()).data());
    mark_pushed(bytes.size());
  }

  void pop(std::size_t count) noexcept {
    head_ += count;
    if (empty()) head_ = tail_ = 0;
  }

  void release_if_empty() noexcept {
    if (empty()) *this = {};
  }

 private:
  void make_room(std::size_t count) {
    const std::size_t kept = size();
    const std::size_t wanted = 2 * kept + count;
    if (wanted <= capacity_) {
      std::memmove(bytes_.get(), data(), kept);
    } else {
      auto larger = std::make_unique_for_overwrite<char[]>(wanted);
      std::copy_n(data(), kept, larger.get());
      bytes_ = std::move(larger);
      capacity_ = wanted;
    }
    head_ = 0;
    tail_ = kept;
  }

  std::unique_ptr<char[]> bytes_;
  std::size_t capacity_ = 0;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

}  // namespace offpath::kvs
