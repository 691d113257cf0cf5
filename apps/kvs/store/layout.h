/// How a table lies in memory: buckets, then a heap of items. A reader that copies them one-sidedly
/// can check what it got, in whatever order the bytes were read.
///
/// An item never changes. One counter stamps each item when it is made and each bucket when it
/// changes, so an item that is younger than the bucket that led to it stands in a recycled place.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "offpath/kvs.h"
#include "packet/hash.h"

namespace offpath::kvs {

inline constexpr std::size_t kGranule = 16;
inline constexpr std::size_t kMaxHeapBytes = std::size_t{UINT32_MAX} * kGranule;
/// A key is in its home bucket or one of the next, at most this many in all.
inline constexpr std::uint32_t kMaxProbes = 64;

/// The three uses of a key's hash take different bits of it.
constexpr std::uint32_t home_of(std::uint64_t hash, std::uint32_t homes) noexcept {
  return packet::scaled(hash >> 32U, homes);
}
constexpr std::uint32_t shard_of(std::uint64_t hash, std::uint32_t shards) noexcept {
  return packet::scaled(static_cast<std::uint32_t>(hash), shards);
}
/// Never 0, which is that of an empty slot.
constexpr std::uint64_t tag_of(std::uint64_t hash) noexcept {
  return std::max<std::uint64_t>(hash & 0x7fffU, 1);
}

/// Where an item is. An empty one is all zeros.
struct Slot {
  std::uint64_t first : 32;
  std::uint64_t granules : 17;
  std::uint64_t tag : 15;

  [[nodiscard]] std::size_t offset() const noexcept { return std::size_t{first} * kGranule; }
  [[nodiscard]] std::size_t bytes() const noexcept { return std::size_t{granules} * kGranule; }
};

/// The checksum of what follows the first word, which is where it is kept.
inline std::uint64_t checksum_of(std::span<const std::byte> sealed, std::uint64_t seed) noexcept {
  return packet::hash_bytes(sealed.subspan(sizeof seed), seed);
}

struct Bucket {
  std::uint64_t checksum;
  std::uint64_t version : 51;
  /// Only in the SoC's copy: a key whose home this is may be changing, so ask the host.
  std::uint64_t locked : 1;
  /// Keys that found it full, and are further on.
  std::uint64_t overflow : 12;
  std::array<Slot, 6> slots;

  /// A bit for each slot that may hold that key. It has no branch, which would be mispredicted.
  [[nodiscard]] unsigned candidates(std::uint64_t hash) const noexcept {
    unsigned found = 0;
    for (std::size_t at = slots.size(); at-- > 0;) {
      found = 2 * found + (slots[at].tag == tag_of(hash) ? 1 : 0);
    }
    return found;
  }

  void seal(std::uint64_t seed) noexcept { checksum = checksum_of(bytes(), seed); }
  [[nodiscard]] bool is_whole(std::uint64_t seed) const noexcept {
    return checksum == checksum_of(bytes(), seed);
  }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return std::as_bytes(std::span(this, 1));
  }
};
static_assert(sizeof(Bucket) == 64);

/// The key and the value follow, and zeros up to a whole granule.
struct ItemHeader {
  std::uint64_t checksum;
  std::uint64_t version : 52;
  std::uint64_t key_bytes : 8;
  std::uint64_t padding : 4;
};
static_assert(sizeof(ItemHeader) == kGranule);

constexpr std::size_t item_bytes(std::size_t key_and_value) noexcept {
  return (sizeof(ItemHeader) + key_and_value + kGranule - 1) / kGranule * kGranule;
}
inline constexpr std::size_t kMaxItemBytes = item_bytes(kMaxKeyBytes + kMaxValueBytes);

struct Item {
  std::string_view key;
  std::string_view value;
};

inline ItemHeader header_of(std::span<const std::byte> item) noexcept {
  ItemHeader header{};
  std::memcpy(&header, item.data(), sizeof header);
  return header;
}

/// The parts of at least a granule of bytes. Garbage gives garbage, but from within those bytes.
inline Item parts_of(std::span<const std::byte> item) noexcept {
  const ItemHeader header = header_of(item);
  std::string_view rest(reinterpret_cast<const char*>(item.data()), item.size());
  rest.remove_prefix(sizeof header);
  rest.remove_suffix(std::min<std::size_t>(header.padding, rest.size()));
  const std::size_t key_bytes = std::min<std::size_t>(header.key_bytes, rest.size());
  return {{rest.data(), key_bytes}, {rest.data() + key_bytes, rest.size() - key_bytes}};
}

/// What a reader must know of a table, besides where it is.
struct Geometry {
  /// A secret, or a value could pass for an item and keys could be made to collide.
  std::uint64_t seed = 0;
  std::uint64_t heap_bytes = 0;
  std::uint32_t homes = 0;
  std::uint32_t reserved = 0;

  /// Half the slots stay free, so that 99 keys in 100 are in their home bucket.
  static constexpr std::size_t kKeysPerHome = 3;

  /// Probes do not wrap round.
  [[nodiscard]] std::size_t buckets() const noexcept { return std::size_t{homes} + kMaxProbes - 1; }
  [[nodiscard]] std::size_t index_bytes() const noexcept { return buckets() * sizeof(Bucket); }
  [[nodiscard]] std::size_t bytes() const noexcept { return index_bytes() + heap_bytes; }
  [[nodiscard]] bool is_possible() const noexcept {
    return homes > 0 && homes <= UINT32_MAX - kMaxProbes && heap_bytes <= kMaxHeapBytes;
  }
};
static_assert(sizeof(Geometry) == 24);

}  // namespace offpath::kvs
