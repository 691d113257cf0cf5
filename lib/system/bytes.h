/// Bytes as text and as fixed layouts.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace offpath {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) noexcept { return std::as_bytes(std::span(text)); }

inline std::string_view text_of(Bytes bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Returns the end of the copy. GCC 12's `std::ranges::copy` would go byte by byte.
inline std::byte* copy_to(Bytes from, std::byte* to) noexcept {
  return std::copy(from.begin(), from.end(), to);
}

template <class Layout>
Bytes bytes_in(const Layout& layout) noexcept {
  static_assert(std::has_unique_object_representations_v<Layout>, "padding would leak memory");
  return std::as_bytes(std::span(&layout, 1));
}

/// Takes a layout off the front of `body`, if that is long enough.
template <class Layout>
std::optional<Layout> take(Bytes& body) noexcept {
  if (body.size() < sizeof(Layout)) return std::nullopt;
  Layout layout{};
  std::memcpy(&layout, body.data(), sizeof layout);
  body = body.subspan(sizeof layout);
  return layout;
}

/// The reason in a peer's refusal, safe to print.
inline std::string reason_in(Bytes body) {
  std::string reason(text_of(body).substr(0, 500));
  for (char& each : reason) each = each >= ' ' && each <= '~' ? each : '?';
  return reason;
}

}  // namespace offpath
