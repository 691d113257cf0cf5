#pragma once

#include <vector>

#include "system/device_fence.h"
#include "wire/messages.h"

namespace offpath::kvs {

/// The SoC's copy of a shard's index, with locks on the buckets that the host is about to change.
/// The calls that return false have been given nonsense.
class IndexCopy {
 public:
  IndexCopy(std::span<std::byte> memory, const Geometry& geometry)
      : geometry_(geometry),
        buckets_(reinterpret_cast<Bucket*>(memory.data()), geometry.buckets()),
        locks_(buckets_.size()) {}

  /// With its locks.
  static std::size_t bytes_for(const Geometry& geometry) noexcept {
    return geometry.index_bytes() + geometry.buckets() * sizeof(std::uint16_t);
  }

  [[nodiscard]] const Bucket* buckets() const noexcept { return buckets_.data(); }

  [[nodiscard]] bool is_locked(std::uint64_t hash) const noexcept {
    return locks_[home_of(hash, geometry_.homes)] > 0;
  }

  bool store(std::size_t first, Bytes images) noexcept {
    if (images.size() % sizeof(Bucket) != 0 ||
        first + images.size() / sizeof(Bucket) > buckets_.size()) {
      return false;
    }
    for (std::size_t at = first; const auto image = take<Bucket>(images); ++at) write(at, *image);
    return true;
  }

  bool lock(std::uint64_t hash) noexcept { return count_lock(hash, 1); }
  bool unlock(std::uint64_t hash) noexcept { return count_lock(hash, -1); }

 private:
  bool count_lock(std::uint64_t hash, int change) noexcept {
    const std::uint32_t home = home_of(hash, geometry_.homes);
    const int count = locks_[home] + change;
    if (count < 0 || count > UINT16_MAX) return false;
    locks_[home] = count;
    write(home, buckets_[home]);
    return true;
  }

  /// Sealed elsewhere, so that no reader sees a whole bucket that lacks its lock.
  void write(std::size_t at, Bucket bucket) noexcept {
    bucket.locked = locks_[at] > 0 ? 1 : 0;
    bucket.seal(geometry_.seed);
    release_to_devices();
    buckets_[at] = bucket;
  }

  Geometry geometry_;
  std::span<Bucket> buckets_;
  std::vector<std::uint16_t> locks_;
};

}  // namespace offpath::kvs
