#include "soc/hot_cache.h"

namespace offpath::kvs {
namespace {

constexpr std::size_t kSketchRows = 4;
constexpr std::size_t kColumnsPerHome = 2 * Geometry::kKeysPerHome;
/// Counts are halved after this many reads for each home bucket.
constexpr std::size_t kReadsPerFading = 16 * Geometry::kKeysPerHome;
constexpr std::size_t kBucketsPerSearch = 2;
constexpr std::size_t kMostBucketsPerSearch = 256;
constexpr int kMostEvictions = 8;
/// The sketch's limit.
constexpr std::size_t kMostHomes = (1U << 28U) / kColumnsPerHome;

}  // namespace

Geometry HotCache::fit(std::size_t budget, std::size_t item_bytes, std::uint64_t seed) noexcept {
  constexpr std::size_t kCountBytes = kSketchRows * kColumnsPerHome;
  const std::size_t per_home = sizeof(Bucket) + kCountBytes + Geometry::kKeysPerHome * item_bytes;
  const std::size_t homes = (budget - kMaxProbes * sizeof(Bucket)) / per_home;
  Geometry geometry{seed, 0, static_cast<std::uint32_t>(std::clamp(homes, 1UL, kMostHomes))};
  const std::size_t rest = budget - geometry.index_bytes() - geometry.homes * kCountBytes;
  // The heap keeps a bit for each granule.
  geometry.heap_bytes = std::min(rest * 8 / (8 * kGranule + 1) * kGranule, kMaxHeapBytes);
  return geometry;
}

HotCache::HotCache(std::span<std::byte> memory, const Geometry& geometry)
    : table_(memory, geometry),
      reads_(kSketchRows, geometry.homes * kColumnsPerHome, geometry.seed) {}

void HotCache::count_read(std::uint64_t hash) noexcept {
  if (reads_until_fading_-- == 0) {
    reads_.halve();
    reads_until_fading_ = table_.geometry().homes * kReadsPerFading;
  }
  reads_.add(hash, 1);
}

bool HotCache::wants(std::uint64_t hash) noexcept {
  return !is_full_ || table_.size() == 0 || find_colder(hash).has_value();
}

void HotCache::offer(std::uint64_t hash, Item item) noexcept {
  if (item_bytes(item.key.size() + item.value.size()) > table_.geometry().heap_bytes / 2) return;
  for (int evictions = 0; evictions <= kMostEvictions; ++evictions) {
    const auto staged = table_.has_room_for_key() ? table_.stage(hash, item) : std::nullopt;
    if (staged) {
      table_.publish(hash, *staged);
      return;
    }
    is_full_ = true;
    size_when_full_ = table_.size();
    const std::optional<std::uint64_t> colder = find_colder(hash);
    if (!colder) return;
    table_.remove(*colder, std::nullopt);
  }
}

bool HotCache::drop(std::uint64_t hash) noexcept {
  bool dropped = false;
  while (table_.remove(hash, std::nullopt).count > 0) dropped = true;
  is_full_ = is_full_ && 10 * table_.size() > 9 * size_when_full_;
  return dropped;
}

std::optional<std::uint64_t> HotCache::find_colder(std::uint64_t hash) noexcept {
  std::optional<std::uint64_t> coldest;
  // A lead of one read is chance, and each exchange costs a READ from the host.
  std::uint64_t least = std::max<std::uint64_t>(reads_.estimate(hash), 1) - 1;
  std::size_t filled = 0;
  for (std::size_t seen = 0; filled < kBucketsPerSearch && seen < kMostBucketsPerSearch; ++seen) {
    hand_ = (hand_ + 1) % table_.buckets().size();
    bool has_items = false;
    for (const Slot slot : table_.buckets()[hand_].slots) {
      if (slot.granules == 0) continue;
      has_items = true;
      const std::uint64_t other = table_.hash(table_.item(slot).key);
      if (const std::uint64_t reads = reads_.estimate(other); reads < least) {
        least = reads;
        coldest = other;
      }
    }
    filled += has_items ? 1 : 0;
  }
  return coldest;
}

}  // namespace offpath::kvs
