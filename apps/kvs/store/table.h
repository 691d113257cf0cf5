#pragma once

#include "store/heap.h"
#include "system/fifo.h"

namespace offpath::kvs {

/// The owner's side of a table, for one thread. Others may read its memory at any time.
///
/// A key stays in its slot for as long as it is in the table, so a reader that goes through the
/// buckets one at a time cannot miss it.
class Table {
 public:
  /// The buckets that a change has rewritten.
  struct Change {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  /// `memory` is zeroed, of `geometry.bytes()` and aligned to a bucket. With `spares_readers`, the
  /// last few items that were replaced stay whole while there is room, for readers on their way.
  Table(std::span<std::byte> memory, const Geometry& geometry, bool spares_readers = true);

  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }
  [[nodiscard]] std::span<const Bucket> buckets() const noexcept { return buckets_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t used_bytes() const noexcept {
    return heap_.used_bytes() - retired_bytes_;
  }
  [[nodiscard]] bool has_room_for_key() const noexcept {
    return size_ < geometry_.homes * Geometry::kKeysPerHome;
  }

  [[nodiscard]] std::uint64_t hash(std::string_view key) const noexcept {
    return packet::hash_of(key, geometry_.seed);
  }
  [[nodiscard]] Item item(Slot slot) const noexcept { return parts_of(heap_.bytes_of(slot)); }

  /// Without a key, any that has this hash will do.
  [[nodiscard]] std::optional<Item> find(std::uint64_t hash,
                                         std::optional<std::string_view> key) const noexcept;

  /// For a batch of look-ups: the first for all of them, then the second.
  void prefetch_bucket(std::uint64_t hash) const noexcept { __builtin_prefetch(&home(hash)); }
  void prefetch_item(std::uint64_t hash) const noexcept;

  /// Makes an item that nobody sees yet, if there is room.
  std::optional<Slot> stage(std::uint64_t hash, Item item) noexcept;
  /// Puts it in place of the key's old one. If there is no room for a new key, it is freed, and
  /// nothing changes.
  Change publish(std::uint64_t hash, Slot staged) noexcept;
  /// Nothing changes if the key is not there.
  Change remove(std::uint64_t hash, std::optional<std::string_view> key) noexcept;

 private:
  struct Place {
    Bucket* bucket = nullptr;
    Slot* slot = nullptr;
  };

  [[nodiscard]] Bucket& home(std::uint64_t hash) const noexcept {
    return buckets_[home_of(hash, geometry_.homes)];
  }
  [[nodiscard]] Place place_of(std::uint64_t hash,
                               std::optional<std::string_view> key) const noexcept;
  [[nodiscard]] Place vacancy_for(std::uint64_t hash) const noexcept;
  /// Retires the item that was in the place.
  Change rewrite(Bucket& from, int overflow, Place place, Slot slot) noexcept;
  void free_oldest() noexcept;

  Geometry geometry_;
  std::span<Bucket> buckets_;
  Heap heap_;
  std::size_t most_retired_;
  Fifo<Slot> retired_;
  std::size_t retired_bytes_ = 0;
  std::uint64_t version_ = 0;
  std::size_t size_ = 0;
};

}  // namespace offpath::kvs
