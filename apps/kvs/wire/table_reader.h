#pragma once

#include "store/heap.h"
#include "system/fifo.h"
#include "wire/exchange.h"

namespace offpath::kvs {

/// A peer's memory, and the way to it.
struct Source {
  /// Null while there is no way.
  Exchange* exchange = nullptr;
  PeerId peer = 0;
  std::uint64_t address = 0;
  std::uint32_t remote_key = 0;
  /// Of the reader's buffers, at that exchange.
  std::uint32_t local_key = 0;

  [[nodiscard]] Source from(std::size_t offset) const noexcept {
    return {exchange, peer, address + offset, remote_key, local_key};
  }
};

/// A table whose index and heap may be in different places.
struct View {
  Geometry geometry{};
  Source index{};
  Source heap{};
  /// If it is set, it takes the place of `index`.
  const Bucket* local_index = nullptr;
};

enum class Found : std::uint8_t {
  pending,
  yes,
  no,
  /// The key is being written. The host knows.
  unsure,
  /// A read failed, or the table is damaged.
  failed,
};

/// Looks keys up by one-sided reads, many at a time. Each look-up has a number, which is also the
/// ticket of its reads. What it finds was the key's value at some moment during the look-up.
class TableReader {
 public:
  /// Its buffers are registered with `exchange`. Throws `Error`.
  TableReader(Exchange& exchange, std::size_t lookups, const Wiring& wiring);

  [[nodiscard]] const Region& buffers() const noexcept { return buffers_; }

  /// `view` and `key` must last until it has finished. With no key, any of that hash will do.
  Found start(std::uint32_t number, const View& view, std::uint64_t hash,
              std::optional<std::string_view> key);
  /// For each read that arrives.
  Found resume(const Arrival& read);

  /// What was found, until that number is released or started again.
  [[nodiscard]] Item item(std::uint32_t number) const noexcept {
    return parts_of(lookups_[number].item);
  }
  /// Whether a local index is unlocked for that item, and still leads to it.
  [[nodiscard]] bool is_current(std::uint32_t number) const noexcept;
  void release(std::uint32_t number) noexcept {
    if (lookups_[number].large.granules != 0) free_large(lookups_[number]);
  }

  /// Goes on with look-ups that had no buffer. Calls `failed(number)` for those that cannot.
  template <class Failed>
  void resume_waiting(Failed failed) {
    while (!waiting_.empty() && find_buffer(lookups_[waiting_.front()])) {
      const std::uint32_t number = waiting_.pop();
      if (read_item(lookups_[number]) == Found::failed) failed(number);
    }
  }

 private:
  struct Lookup {
    const View* view = nullptr;
    std::uint64_t hash = 0;
    std::optional<std::string_view> key;
    /// Its own buffer: a bucket, then room for a small item.
    Bucket* bucket = nullptr;
    std::span<std::byte> item;
    Slot large{};
    std::uint32_t number = 0;
    std::uint8_t probe = 0;
    /// Of the bucket's slots, those yet to be tried.
    std::uint8_t candidates = 0;
    std::uint8_t attempts = 0;
    bool awaits_item = false;

    [[nodiscard]] std::size_t home() const noexcept { return home_of(hash, view->geometry.homes); }
    [[nodiscard]] Slot slot() const noexcept { return bucket->slots[std::countr_zero(candidates)]; }
  };

  Found retry(Lookup& lookup);
  Found read_bucket(Lookup& lookup);
  Found copy_bucket(Lookup& lookup, std::size_t at);
  Found take_bucket(Lookup& lookup);
  Found try_slots(Lookup& lookup);
  Found probe_further(Lookup& lookup);
  bool find_buffer(Lookup& lookup) noexcept;
  void free_large(Lookup& lookup) noexcept;
  static Found read_item(Lookup& lookup);
  Found take_item(Lookup& lookup);
  Found pass_over_item(Lookup& lookup, bool was_valid);

  bool checks_checksums_;
  bool checks_versions_;
  Region buffers_;
  Heap large_items_;
  std::vector<Lookup> lookups_;
  Fifo<std::uint32_t> waiting_;
};

}  // namespace offpath::kvs
