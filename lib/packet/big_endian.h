#pragma once

#include <cstddef>
#include <cstdint>

namespace offpath::packet {

inline std::uint8_t read8(const std::byte* at) noexcept {
  return std::to_integer<std::uint8_t>(*at);
}
inline std::uint16_t read16(const std::byte* at) noexcept {
  return read8(at) << 8U | read8(at + 1);
}
inline std::uint32_t read32(const std::byte* at) noexcept {
  return std::uint32_t{read16(at)} << 16U | read16(at + 2);
}

inline void write16(std::byte* at, std::uint32_t value) noexcept {
  at[0] = static_cast<std::byte>(value >> 8U);
  at[1] = static_cast<std::byte>(value);
}

inline void write32(std::byte* at, std::uint32_t value) noexcept {
  write16(at, value >> 16U);
  write16(at + 2, value);
}

}  // namespace offpath::packet
