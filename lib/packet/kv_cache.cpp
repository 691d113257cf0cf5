#include "packet/kv_cache.h"

#include <algorithm>

namespace offpath::packet {

KvCache::KvCache(std::size_t entries, std::size_t entry_bytes, std::uint64_t seed)
    : index_(entries, seed), entries_(entries + 1), entry_bytes_(entry_bytes) {
  require_range("a cache entry's size", entry_bytes, 1, UINT32_MAX);
  bytes_.resize(entries * entry_bytes);
  for (std::uint32_t entry = 0; entry <= entries; ++entry) {
    entries_[entry].older = (entry + 1) % entries_.size();
    entries_[entries_[entry].older].newer = entry;
  }
}

void KvCache::move_behind(std::uint32_t entry, std::uint32_t newer) noexcept {
  if (entry == newer) return;
  Entry& moved = entries_[entry];
  entries_[moved.newer].older = moved.older;
  entries_[moved.older].newer = moved.newer;
  moved.newer = newer;
  moved.older = std::exchange(entries_[newer].older, entry);
  entries_[moved.older].newer = entry;
}

std::optional<std::span<const std::byte>> KvCache::read(std::string_view key) noexcept {
  const std::uint32_t* entry = index_.find(key);
  if (entry == nullptr) return std::nullopt;
  move_behind(*entry, anchor());
  return std::as_bytes(std::span(bytes_of(*entry) + key.size(), entries_[*entry].value_bytes));
}

bool KvCache::write(std::string_view key, std::span<const std::byte> value) noexcept {
  if (key.size() + value.size() > entry_bytes_) {
    erase(key);
    return false;
  }
  const std::uint32_t* known = index_.find(key);
  const std::uint32_t entry = known != nullptr ? *known : entries_[anchor()].newer;
  char* bytes = bytes_of(entry);
  if (known == nullptr) {
    if (index_.full()) index_.erase({bytes, entries_[entry].key_bytes});
    std::copy(key.begin(), key.end(), bytes);
    entries_[entry].key_bytes = key.size();
    if (std::uint32_t* added = index_.find_or_add({bytes, key.size()})) *added = entry;
  }
  std::copy(value.begin(), value.end(), reinterpret_cast<std::byte*>(bytes + key.size()));
  entries_[entry].value_bytes = value.size();
  move_behind(entry, anchor());
  return true;
}

bool KvCache::erase(std::string_view key) noexcept {
  const std::uint32_t* entry = index_.find(key);
  if (entry == nullptr) return false;
  move_behind(*entry, entries_[anchor()].newer);
  return index_.erase(key);
}

}  // namespace offpath::packet
