#include "store/table.h"

#include <algorithm>
#include <utility>

#include "system/device_fence.h"

namespace offpath::kvs {
namespace {

/// More than a thread replaces between a reader's two READs.
constexpr std::size_t kMostRetired = 63;

}  // namespace

Table::Table(std::span<std::byte> memory, const Geometry& geometry, bool spares_readers)
    : geometry_(geometry),
      buckets_(reinterpret_cast<Bucket*>(memory.data()), geometry.buckets()),
      heap_(memory.subspan(geometry.index_bytes(), geometry.heap_bytes)),
      most_retired_(spares_readers ? kMostRetired : 0),
      retired_(most_retired_ + 1) {
  Bucket empty{};
  empty.seal(geometry.seed);
  std::ranges::fill(buckets_, empty);
}

std::optional<Item> Table::find(std::uint64_t hash,
                                std::optional<std::string_view> key) const noexcept {
  const Place place = place_of(hash, key);
  return place.slot != nullptr ? std::optional(item(*place.slot)) : std::nullopt;
}

void Table::prefetch_item(std::uint64_t hash) const noexcept {
  const unsigned candidates = home(hash).candidates(hash);
  if (candidates == 0) return;
  const std::span<const std::byte> bytes =
      heap_.bytes_of(home(hash).slots[std::countr_zero(candidates)]);
  __builtin_prefetch(bytes.data());
  __builtin_prefetch(&bytes[std::min<std::size_t>(bytes.size() - 1, 64)]);
  __builtin_prefetch(&bytes.back());
}

std::optional<Slot> Table::stage(std::uint64_t hash, Item item) noexcept {
  const std::size_t bytes = item_bytes(item.key.size() + item.value.size());
  std::optional<std::uint32_t> first;
  while (!(first = heap_.allocate(bytes / kGranule)) && !retired_.empty()) free_oldest();
  if (!first) return std::nullopt;
  const Slot slot{*first, bytes / kGranule, tag_of(hash)};
  const std::span<std::byte> whole = heap_.bytes_of(slot);
  std::ranges::fill(whole.last(kGranule), std::byte{0});
  char* const key = reinterpret_cast<char*>(whole.data()) + sizeof(ItemHeader);
  const char* end = std::ranges::copy(item.value, std::ranges::copy(item.key, key).out).out;
  auto& header = *reinterpret_cast<ItemHeader*>(whole.data());
  header = {0, ++version_, item.key.size(), bytes - sizeof header - (end - key)};
  header.checksum = checksum_of(whole, geometry_.seed);
  return slot;
}

Table::Change Table::publish(std::uint64_t hash, Slot staged) noexcept {
  if (const Place old = place_of(hash, item(staged).key); old.slot != nullptr) {
    return rewrite(*old.bucket, 0, old, staged);
  }
  if (const Place vacancy = vacancy_for(hash); vacancy.slot != nullptr) {
    ++size_;
    return rewrite(home(hash), 1, vacancy, staged);
  }
  heap_.free(staged.first, staged.granules);
  return {};
}

Table::Change Table::remove(std::uint64_t hash, std::optional<std::string_view> key) noexcept {
  const Place place = place_of(hash, key);
  if (place.slot == nullptr) return {};
  --size_;
  return rewrite(home(hash), -1, place, {});
}

Table::Place Table::place_of(std::uint64_t hash,
                             std::optional<std::string_view> key) const noexcept {
  for (Bucket& bucket : std::span(&home(hash), kMaxProbes)) {
    for (unsigned left = bucket.candidates(hash); left != 0; left &= left - 1) {
      Slot& slot = bucket.slots[std::countr_zero(left)];
      const std::string_view its_key = item(slot).key;
      if (key ? its_key == *key : this->hash(its_key) == hash) return {&bucket, &slot};
    }
    if (bucket.overflow == 0) break;
  }
  return {};
}

Table::Place Table::vacancy_for(std::uint64_t hash) const noexcept {
  if (!has_room_for_key()) return {};
  for (Bucket& bucket : std::span(&home(hash), kMaxProbes)) {
    for (Slot& slot : bucket.slots) {
      if (slot.granules == 0) return {&bucket, &slot};
    }
  }
  return {};
}

Table::Change Table::rewrite(Bucket& from, int overflow, Place place, Slot slot) noexcept {
  // An item is whole before a bucket leads to it, and is recycled only after none does.
  release_to_devices();
  const Slot old = std::exchange(*place.slot, slot);
  const std::span changed(&from, place.bucket + 1);
  for (Bucket& bucket : changed) {
    if (&bucket != place.bucket) bucket.overflow += overflow;
    bucket.version = ++version_;
    bucket.seal(geometry_.seed);
  }
  release_to_devices();
  if (old.granules != 0) retired_.push(old);
  retired_bytes_ += old.bytes();
  if (retired_.size() > most_retired_) free_oldest();
  return {static_cast<std::uint32_t>(&from - buckets_.data()),
          static_cast<std::uint32_t>(changed.size())};
}

void Table::free_oldest() noexcept {
  const Slot oldest = retired_.pop();
  retired_bytes_ -= oldest.bytes();
  heap_.free(oldest.first, oldest.granules);
}

}  // namespace offpath::kvs
