/// Blobs are a stamp followed by a struct of fixed-width, little-endian fields.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <type_traits>

#include "offpath/transport.h"
#include "system/failure.h"

namespace offpath {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8);

/// Names a layout and its version. A layout declares one as `kStamp`, and `kWhat` for messages.
using Stamp = std::array<char, 8>;

/// The descriptor of a region whose owner checks each access against a key.
struct KeyedRegion {
  static constexpr Stamp kStamp{"key.r.1"};
  static constexpr std::string_view kWhat = "a region descriptor";
  std::uint64_t address;
  std::uint64_t size;
  std::uint32_t key;
  std::uint32_t reserved;

  [[nodiscard]] RemoteRegion remote() const noexcept { return {address, size, key}; }
};
static_assert(sizeof(KeyedRegion) == 24);

/// `rest` is for a blob that wraps another.
template <class Layout>
Blob pack(const Layout& layout, std::span<const std::byte> rest = {}) {
  static_assert(std::has_unique_object_representations_v<Layout>, "padding would leak memory");
  Blob blob(sizeof(Stamp) + sizeof layout + rest.size());
  std::memcpy(blob.data(), Layout::kStamp.data(), sizeof(Stamp));
  std::memcpy(blob.data() + sizeof(Stamp), &layout, sizeof layout);
  std::copy(rest.begin(), rest.end(), blob.begin() + sizeof(Stamp) + sizeof layout);
  return blob;
}

template <class Layout>
Layout unpack(std::span<const std::byte> blob) {
  Layout layout{};
  if (blob.size() != sizeof(Stamp) + sizeof layout ||
      std::memcmp(blob.data(), Layout::kStamp.data(), sizeof(Stamp)) != 0) {
    fail(
        "the peer's blob is not {} of this version. Both ends need the same transport and release.",
        Layout::kWhat);
  }
  std::memcpy(&layout, blob.data() + sizeof(Stamp), sizeof layout);
  return layout;
}

/// Takes a layout off the front of `blob`, and leaves the rest there.
template <class Layout>
Layout unpack_front(std::span<const std::byte>& blob) {
  const auto front = blob.first(std::min(blob.size(), sizeof(Stamp) + sizeof(Layout)));
  blob = blob.subspan(front.size());
  return unpack<Layout>(front);
}

}  // namespace offpath
