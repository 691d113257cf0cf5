#include "packet/maglev.h"

#include <algorithm>
#include <map>

#include "system/failure.h"

namespace offpath::packet {
namespace {

constexpr std::uint16_t kUnclaimed = UINT16_MAX;

/// A backend's walk over the slots. It meets them all, since their number is a prime.
struct Walk {
  std::uint16_t backend;
  std::uint64_t slot;
  std::uint64_t stride;
};

bool is_prime(std::uint64_t number) {
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number > 1;
}

}  // namespace

Maglev::Maglev(std::span<const std::string> backends, std::uint64_t seed, std::uint32_t slots)
    : seed_(seed) {
  if (!is_prime(slots)) fail("a Maglev table needs a prime number of slots, not {}", slots);
  require_range("the number of backends", backends.size(), 1,
                std::min<std::size_t>(slots, kUnclaimed));
  std::map<std::string_view, Walk> walks;
  for (const std::string_view name : backends) {
    SeededRandom random(hash_of(name, seed));
    const Walk walk{static_cast<std::uint16_t>(walks.size()), random.next() % slots,
                    random.next() % (slots - 1) + 1};
    if (!walks.emplace(name, walk).second) fail("two backends are called \"{}\"", name);
  }
  table_.assign(slots, kUnclaimed);
  auto turn = walks.begin();
  for (std::uint32_t claimed = 0; claimed < slots; ++claimed) {
    Walk& walk = turn->second;
    while (table_[walk.slot] != kUnclaimed) walk.slot = (walk.slot + walk.stride) % slots;
    table_[walk.slot] = walk.backend;
    if (++turn == walks.end()) turn = walks.begin();
  }
}

}  // namespace offpath::packet
