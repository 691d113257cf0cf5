#pragma once

#include "packet/count_min.h"
#include "store/table.h"

namespace offpath::kvs {

/// The SoC's table of the items that are read most. When it is full, an item gets in only in place
/// of ones that were read less of late, so a scan of cold keys leaves it alone.
class HotCache {
 public:
  /// The largest that takes at most `budget`, with its counts, for items of about that size.
  static Geometry fit(std::size_t budget, std::size_t item_bytes, std::uint64_t seed) noexcept;
  /// What `fit` needs at least.
  static constexpr std::size_t kLeastBytes = 8U << 10U;

  HotCache(std::span<std::byte> memory, const Geometry& geometry);

  [[nodiscard]] const Table& table() const noexcept { return table_; }

  [[nodiscard]] bool is_full() const noexcept { return is_full_; }

  void count_read(std::uint64_t hash) noexcept;
  /// Whether an item that it does not have is worth fetching.
  bool wants(std::uint64_t hash) noexcept;
  /// Keeps it, if colder ones can make room.
  void offer(std::uint64_t hash, Item item) noexcept;
  /// Whether it was there.
  bool drop(std::uint64_t hash) noexcept;

 private:
  /// Looks at the next few items in turn. Returns the coldest's hash if it is colder than `hash`.
  std::optional<std::uint64_t> find_colder(std::uint64_t hash) noexcept;

  Table table_;
  packet::BasicCountMin<std::uint8_t> reads_;
  std::size_t reads_until_fading_ = 0;
  std::size_t hand_ = 0;
  /// An item has found no room, and less than a tenth has been freed since.
  bool is_full_ = false;
  std::size_t size_when_full_ = 0;
};

}  // namespace offpath::kvs
