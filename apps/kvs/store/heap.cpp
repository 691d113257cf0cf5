#include "store/heap.h"

#include <algorithm>
#include <bit>

namespace offpath::kvs {
namespace {

/// Sizes below 32 have a class each. Above, each power of two has 16.
std::size_t size_class(std::uint32_t granules) noexcept {
  const unsigned shift = std::max(32 - std::countl_zero(granules), 5) - 5;
  return (std::size_t{shift} << 4U) + (granules >> shift);
}

}  // namespace

Heap::Heap(std::span<std::byte> memory) : memory_(memory), is_free_edge_(memory.size() / kGranule) {
  lists_.fill(kNone);
  if (!is_free_edge_.empty()) link(0, is_free_edge_.size());
}

std::optional<std::uint32_t> Heap::allocate(std::uint32_t granules) noexcept {
  const std::uint32_t first = find_run(granules);
  if (first == kNone) return std::nullopt;
  if (const std::uint32_t rest = unlink(first) - granules) link(first + granules, rest);
  used_ += granules;
  return first;
}

void Heap::free(std::uint32_t first, std::uint32_t granules) noexcept {
  used_ -= granules;
  std::uint32_t end = first + granules;
  if (end < is_free_edge_.size() && is_free_edge_[end]) end += unlink(end);
  if (first > 0 && is_free_edge_[first - 1]) first -= unlink(first - edge(first - 1).granules);
  link(first, end - first);
}

std::uint32_t Heap::find_run(std::uint32_t granules) const noexcept {
  const std::size_t own = size_class(granules);
  if (lists_[own] != kNone && edge(lists_[own]).granules >= granules) return lists_[own];
  for (std::size_t from = own + 1; from < kClasses; from = (from | 63U) + 1) {
    if (const std::uint64_t filled = filled_lists_[from / 64] >> (from % 64)) {
      return lists_[from + std::countr_zero(filled)];
    }
  }
  return kNone;
}

void Heap::link(std::uint32_t first, std::uint32_t granules) noexcept {
  const std::size_t list = size_class(granules);
  const std::uint32_t last = first + granules - 1;
  edge(last).granules = granules;
  edge(first) = {granules, lists_[list], kNone, 0};
  if (lists_[list] != kNone) edge(lists_[list]).previous = first;
  lists_[list] = first;
  filled_lists_[list / 64] |= std::uint64_t{1} << (list % 64);
  is_free_edge_[first] = is_free_edge_[last] = true;
}

std::uint32_t Heap::unlink(std::uint32_t first) noexcept {
  const Edge run = edge(first);
  const std::size_t list = size_class(run.granules);
  (run.previous == kNone ? lists_[list] : edge(run.previous).next) = run.next;
  if (run.next != kNone) edge(run.next).previous = run.previous;
  if (lists_[list] == kNone) filled_lists_[list / 64] &= ~(std::uint64_t{1} << (list % 64));
  is_free_edge_[first] = is_free_edge_[first + run.granules - 1] = false;
  return run.granules;
}

}  // namespace offpath::kvs
