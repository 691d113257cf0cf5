#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "packet/hash.h"
#include "system/failure.h"

namespace offpath::packet {

/// A map of bounded size for one thread. It allocates only when made.
///
/// A key needs `==` and a `hash_of(key, seed)`. A pointer to a value lasts until the next `erase`,
/// which moves entries back to close the gap, so that lookups do not slow down with age.
template <class Key, class Value>
class HashTable {
 public:
  HashTable(std::size_t capacity, std::uint64_t seed) : capacity_(capacity), seed_(seed) {
    require_range("a hash table's capacity", capacity, 1, kOccupied / 2);
    slots_.resize(std::bit_ceil(capacity + capacity / 2 + 1));
    mask_ = slots_.size() - 1;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool full() const noexcept { return size_ == capacity_; }

  [[nodiscard]] const Value* find(const Key& key) const noexcept {
    const Slot& slot = slots_[place_of(key, tag_of(key))];
    return slot.tag != 0 ? &slot.value : nullptr;
  }
  [[nodiscard]] Value* find(const Key& key) noexcept {
    return const_cast<Value*>(std::as_const(*this).find(key));
  }

  /// For a burst of look-ups, whose cache misses then overlap.
  void prefetch(const Key& key) const noexcept {
    const Slot& slot = slots_[tag_of(key) & mask_];
    __builtin_prefetch(&slot.key);
    __builtin_prefetch(&slot.tag);
    // GCC drops a call that only prefetches, as having no effect.
    asm volatile("");
  }

  /// The key's value, which is `Value{}` if the key is new. Null if it is new and there is no room.
  Value* find_or_add(const Key& key) noexcept {
    const std::uint32_t tag = tag_of(key);
    Slot& slot = slots_[place_of(key, tag)];
    if (slot.tag == 0) {
      if (full()) return nullptr;
      slot = {key, Value{}, tag};
      ++size_;
    }
    return &slot.value;
  }

  /// Whether the key was there.
  bool erase(const Key& key) noexcept {
    std::size_t gap = place_of(key, tag_of(key));
    if (slots_[gap].tag == 0) return false;
    for (std::size_t at = (gap + 1) & mask_; slots_[at].tag != 0; at = (at + 1) & mask_) {
      const std::size_t from_home = (at - slots_[at].tag) & mask_;
      if (from_home >= ((at - gap) & mask_)) slots_[std::exchange(gap, at)] = std::move(slots_[at]);
    }
    slots_[gap] = {};
    --size_;
    return true;
  }

  /// Calls `visit(key, value)` for each entry, in no particular order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.tag != 0) visit(slot.key, slot.value);
    }
  }

 private:
  static constexpr std::uint32_t kOccupied = 1U << 31U;

  struct Slot {
    Key key{};
    Value value{};
    /// 0 if free. Otherwise its low bits are where the key would like to be.
    std::uint32_t tag = 0;
  };

  [[nodiscard]] std::uint32_t tag_of(const Key& key) const noexcept {
    return static_cast<std::uint32_t>(hash_of(key, seed_)) | kOccupied;
  }

  /// Where the key is, or else the free slot that it would take.
  [[nodiscard]] std::size_t place_of(const Key& key, std::uint32_t tag) const noexcept {
    std::size_t at = tag & mask_;
    while (slots_[at].tag != 0 && !(slots_[at].tag == tag && slots_[at].key == key)) {
      at = (at + 1) & mask_;
    }
    return at;
  }

  std::vector<Slot> slots_;
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
  std::size_t capacity_;
  std::uint64_t seed_;
};

}  // namespace offpath::packet
