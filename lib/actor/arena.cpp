#include "actor/arena.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "system/alignment.h"
#include "system/failure.h"

namespace offpath::actor {
namespace {

constexpr unsigned kNumberBits = 12;
static_assert(kMaxNumber < 1U << kNumberBits);

/// Four classes to each power of two.
std::size_t class_of(std::uint32_t units) noexcept {
  const int shift = std::max(static_cast<int>(std::bit_width(units)) - 3, 0);
  return 4 * shift + (units >> shift);
}

}  // namespace

Arena::Arena(ActorId owner, std::size_t quota_bytes, std::size_t state_bytes)
    : owner_(std::uint64_t{owner.group} << kNumberBits | owner.number),
      units_(quota_bytes / kUnit),
      first_(kHeaderUnits + round_up(state_bytes, kUnit) / kUnit) {
  require_range("quota_bytes", quota_bytes, std::max(kLeastQuota, kUnit * first_), kMostQuota);
  mapping_ =
      Mapping(quota_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  if (!mapping_) fail("cannot reserve {}: {}", size_text(quota_bytes), error_text(errno));
  start_ = mapping_.bytes().data();
  // A small actor takes small pages only.
  madvise(start_, std::min(quota_bytes, kHugePage), MADV_NOHUGEPAGE);
  if (quota_bytes > kHugePage) madvise(start_ + kHugePage, quota_bytes - kHugePage, MADV_HUGEPAGE);
  clear();
}

void Arena::clear() noexcept {
  header() = {};
  header().top = first_;
}

void Arena::give_back() noexcept {
  madvise(start_, mapping_.bytes().size(), MADV_DONTNEED);
  clear();
}

std::span<std::byte> Arena::room() const noexcept {
  return mapping_.bytes().first(kUnit * units_).subspan(kUnit);
}

std::span<std::byte> Arena::image() const noexcept {
  return room().first(kUnit * (std::clamp(header().top, first_, units_) - 1));
}

ObjectId Arena::allocate(std::size_t size) {
  const std::size_t wanted =
      1 + round_up(std::clamp<std::size_t>(size, 1, kMostQuota), kUnit) / kUnit;
  Header& own = header();
  std::uint32_t at = wanted < units_ && own.free_blocks > 0 ? take_free(wanted) : 0;
  if (at == 0) {
    if (own.top + wanted > units_) {
      fail("it exceeded its quota of {}, asking for {}", size_text(kUnit * units_),
           size_text(size));
    }
    at = std::exchange(own.top, own.top + wanted);
    checked_block(at).units = wanted;
    block_at(at).units_before = std::exchange(own.units_before_top, wanted);
  }
  const std::uint64_t generation = own.generation++ % (1U << kGenerationBits);
  block_at(at).length = size;
  block_at(at).mark = mark_of(at, generation);
  const ObjectId object{(owner_ << kGenerationBits | generation) << kPlaceBits | at};
  std::ranges::fill(bytes(object), std::byte{0});
  return object;
}

std::uint32_t Arena::take_free(std::uint32_t units) {
  const auto& lists = header().lists;
  std::uint32_t at = lists[class_of(units)];
  if (at == 0 || checked_block(at).units < units) {
    const auto larger = std::find_if(lists.begin() + class_of(units) + 1, lists.end(),
                                     [](std::uint32_t first) { return first != 0; });
    if (larger == lists.end()) return 0;
    at = *larger;
  }
  Block& block = checked_block(at);
  unlist(block);
  if (block.units >= units + kLeastUnits) {
    checked_block(std::uint64_t{at} + units).units_before = units;
    enlist(at + units, std::exchange(block.units, units) - units);
  }
  return at;
}

void Arena::free(ObjectId object) {
  std::uint32_t at = place_of(object);
  std::uint32_t units = block_at(at).units;
  block_at(at).mark = 0;
  if (const std::uint32_t before = block_at(at).units_before;
      before != 0 && checked_block(at - before).mark == 0) {
    at -= before;
    units += before;
    unlist(block_at(at));
  }
  if (at + units == header().top) {
    header().top = at;
    header().units_before_top = block_at(at).units_before;
    return;
  }
  if (const Block& after = checked_block(std::uint64_t{at} + units); after.mark == 0) {
    units += after.units;
    unlist(after);
  }
  enlist(at, units);
}

void Arena::enlist(std::uint32_t at, std::uint32_t units) {
  checked_block(std::uint64_t{at} + units).units_before = units;
  Block& block = checked_block(at);
  block.units = units;
  block.mark = block.previous = 0;
  block.next = std::exchange(header().lists[class_of(units)], at);
  if (block.next != 0) checked_block(block.next).previous = at;
  ++header().free_blocks;
}

void Arena::unlist(const Block& block) {
  if (block.next != 0) checked_block(block.next).previous = block.previous;
  if (block.previous != 0) {
    checked_block(block.previous).next = block.next;
  } else {
    header().lists[class_of(std::min(block.units, units_))] = block.next;
  }
  --header().free_blocks;
}

Arena::Block& Arena::checked_block(std::uint64_t at) const {
  if (!is_inside(at)) fail("its memory is damaged, as by writing past the end of an object");
  return block_at(at);
}

void Arena::refuse(ObjectId object) const {
  const std::uint64_t owner = static_cast<std::uint64_t>(object) >> (kPlaceBits + kGenerationBits);
  if (object == ObjectId::none) fail("it asked for ObjectId::none");
  if (owner == owner_) fail("it asked for an object that it has freed, or never had");
  fail("it asked for an object of actor {}.{}", owner >> kNumberBits, owner % (1U << kNumberBits));
}

}  // namespace offpath::actor
