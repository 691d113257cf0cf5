#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "packet/hash_table.h"

namespace offpath::packet {

/// The key-value cache kernel, for one thread. When full, it drops the entry that was least
/// recently read or written.
class KvCache {
 public:
  /// `entry_bytes` bounds a key and its value together.
  KvCache(std::size_t entries, std::size_t entry_bytes, std::uint64_t seed);
  KvCache(KvCache&&) = default;

  [[nodiscard]] std::size_t size() const noexcept { return index_.size(); }

  /// The value lasts until the next `write` or `erase`, and may not be passed to them.
  std::optional<std::span<const std::byte>> read(std::string_view key) noexcept;

  /// False if they are too large. Any older value is then dropped, so that none is stale.
  bool write(std::string_view key, std::span<const std::byte> value) noexcept;

  bool erase(std::string_view key) noexcept;

 private:
  /// On a circular list, from the most recently used to the free ones. The last is its anchor.
  struct Entry {
    std::uint32_t newer = 0;
    std::uint32_t older = 0;
    std::uint32_t key_bytes = 0;
    std::uint32_t value_bytes = 0;
  };

  [[nodiscard]] std::uint32_t anchor() const noexcept { return entries_.size() - 1; }
  char* bytes_of(std::uint32_t entry) noexcept { return &bytes_[entry * entry_bytes_]; }
  void move_behind(std::uint32_t entry, std::uint32_t newer) noexcept;

  /// Its keys point into `bytes_`.
  HashTable<std::string_view, std::uint32_t> index_;
  std::vector<Entry> entries_;
  std::vector<char> bytes_;
  std::size_t entry_bytes_;
};

}  // namespace offpath::packet
