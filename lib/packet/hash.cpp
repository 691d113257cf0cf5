#include "packet/hash.h"

// Compiled in, so that a cross build needs only the header.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace offpath::packet {

std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed) noexcept {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace offpath::packet
