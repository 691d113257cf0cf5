#include "packet/firewall.h"

#include <array>
#include <bit>

#include "system/failure.h"

namespace offpath::packet {
namespace {

constexpr std::size_t kFlowBytes = 13;
constexpr unsigned kByteValues = 256;
constexpr std::size_t kWordBits = 64;

constexpr std::uint8_t byte_of(std::uint32_t field, std::size_t place) noexcept {
  return field >> (8 * place);
}

std::array<std::uint8_t, kFlowBytes> bytes_of(const Flow& flow) noexcept {
  std::array<std::uint8_t, kFlowBytes> bytes{};
  for (std::size_t place = 0; place < 4; ++place) {
    bytes[place] = byte_of(flow.source, place);
    bytes[4 + place] = byte_of(flow.destination, place);
  }
  for (std::size_t place = 0; place < 2; ++place) {
    bytes[8 + place] = byte_of(flow.source_port, place);
    bytes[10 + place] = byte_of(flow.destination_port, place);
  }
  bytes[12] = flow.protocol;
  return bytes;
}

bool allows(Masked field, std::size_t place, unsigned value) {
  return ((value ^ byte_of(field.value, place)) & byte_of(field.mask, place)) == 0;
}

/// A range cannot be split into bytes exactly, so this allows too much, and `match` checks again.
bool allows(PortRange range, std::size_t place, unsigned value) {
  if (place == 0 && byte_of(range.low, 1) != byte_of(range.high, 1)) return true;
  return value >= byte_of(range.low, place) && value <= byte_of(range.high, place);
}

/// `place` is as in `bytes_of`.
bool allows(const Rule& rule, std::size_t place, unsigned value) {
  if (place < 8) return allows(place < 4 ? rule.source : rule.destination, place % 4, value);
  if (place == 12) return allows(rule.protocol, 0, value);
  return allows(place < 10 ? rule.source_ports : rule.destination_ports, place % 2, value);
}

bool holds(PortRange range, std::uint16_t port) noexcept {
  return port >= range.low && port <= range.high;
}

}  // namespace

Firewall::Firewall(std::span<const Rule> rules)
    : rules_(rules.begin(), rules.end()),
      words_((rules.size() + kWordBits - 1) / kWordBits),
      bitmaps_(kFlowBytes * kByteValues * words_) {
  for (std::size_t number = 0; number < rules.size(); ++number) {
    const Rule& rule = rules[number];
    for (const PortRange range : {rule.source_ports, rule.destination_ports}) {
      if (range.low > range.high) {
        fail("rule {} has the ports {} to {}, in reverse", number + 1, range.low, range.high);
      }
    }
    for (std::size_t row = 0; row < kFlowBytes * kByteValues; ++row) {
      const std::uint64_t allowed = allows(rule, row / kByteValues, row % kByteValues) ? 1 : 0;
      bitmaps_[row * words_ + number / kWordBits] |= allowed << (number % kWordBits);
    }
  }
}

std::optional<std::size_t> Firewall::match(const Flow& flow) const noexcept {
  const auto bytes = bytes_of(flow);
  std::array<const std::uint64_t*, kFlowBytes> rows{};
  for (std::size_t place = 0; place < kFlowBytes; ++place) {
    rows[place] = bitmaps_.data() + (place * kByteValues + bytes[place]) * words_;
  }
  for (std::size_t word = 0; word < words_; ++word) {
    std::uint64_t candidates = UINT64_MAX;
    for (const std::uint64_t* row : rows) candidates &= row[word];
    for (; candidates != 0; candidates &= candidates - 1) {
      const std::size_t number = word * kWordBits + std::countr_zero(candidates);
      if (holds(rules_[number].source_ports, flow.source_port) &&
          holds(rules_[number].destination_ports, flow.destination_port)) {
        return number;
      }
    }
  }
  return std::nullopt;
}

}  // namespace offpath::packet
