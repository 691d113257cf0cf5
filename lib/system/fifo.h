#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>
#include <vector>

namespace offpath {

/// A bounded queue for one thread. It allocates only when made; callers check `full` and `empty`.
template <class T>
class Fifo {
 public:
  explicit Fifo(std::size_t capacity = 0)
      : items_(std::bit_ceil(capacity)), mask_(items_.size() - 1), capacity_(capacity) {}

  [[nodiscard]] std::size_t size() const noexcept { return tail_ - head_; }
  [[nodiscard]] std::size_t room() const noexcept { return capacity_ - size(); }
  [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
  [[nodiscard]] bool full() const noexcept { return size() == capacity_; }

  /// How many items have ever been pushed, and popped.
  [[nodiscard]] std::size_t pushed() const noexcept { return tail_; }
  [[nodiscard]] std::size_t popped() const noexcept { return head_; }

  T& operator[](std::size_t from_front) noexcept { return items_[(head_ + from_front) & mask_]; }
  T& front() noexcept { return (*this)[0]; }
  T& back() noexcept { return items_[(tail_ - 1) & mask_]; }

  void push(const T& item) noexcept { items_[tail_++ & mask_] = item; }
  T pop() noexcept { return items_[head_++ & mask_]; }

  /// Goes through the items once, in order, and drops those that `wanted` refuses.
  template <class Wanted>
  void keep(Wanted wanted) noexcept {
    for (std::size_t left = size(); left > 0; --left) {
      const T item = pop();
      if (wanted(item)) push(item);
    }
  }

  /// The first items, and the first free places, as far as they lie side by side. A loop over
  /// these keeps its place in a register, and then calls `mark_popped` or `mark_pushed` once.
  std::span<T> front_run() noexcept { return run(head_, size()); }
  std::span<T> free_run() noexcept { return run(tail_, room()); }
  void mark_popped(std::size_t count) noexcept { head_ += count; }
  void mark_pushed(std::size_t count) noexcept { tail_ += count; }

 private:
  std::span<T> run(std::size_t from, std::size_t count) noexcept {
    return {&items_[from & mask_], std::min(count, mask_ + 1 - (from & mask_))};
  }

  std::vector<T> items_;
  std::size_t mask_;
  std::size_t capacity_;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

}  // namespace offpath
