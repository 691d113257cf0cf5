/// What is known of a 64-bit number: the least and the most that it can be, without a sign.
#pragma once

#include <algorithm>
#include <bit>

#include "active/code.h"

namespace offpath::active {

struct Range {
  std::uint64_t low = 0;
  std::uint64_t high = UINT64_MAX;

  static Range exactly(std::uint64_t value) noexcept { return {value, value}; }
  static Range of_width(std::int64_t bytes) noexcept { return {0, UINT64_MAX >> (64 - 8 * bytes)}; }

  [[nodiscard]] bool is_exact() const noexcept { return low == high; }
  [[nodiscard]] bool is_never_negative() const noexcept { return high <= INT64_MAX; }
  [[nodiscard]] Range joined(const Range& other) const noexcept {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

inline Range result_of(Alu op, Range a, Range b) noexcept {
  Range out;
  const bool shifts_exactly = b.is_exact() && b.low < 64;
  switch (op) {
    case Alu::add:  // If both ends wrap around, all between them does.
      return __builtin_add_overflow(a.low, b.low, &out.low) ==
                     __builtin_add_overflow(a.high, b.high, &out.high)
                 ? out
                 : Range{};
    case Alu::sub:
      return __builtin_sub_overflow(a.low, b.high, &out.low) ==
                     __builtin_sub_overflow(a.high, b.low, &out.high)
                 ? out
                 : Range{};
    case Alu::mul:
      return __builtin_mul_overflow(a.high, b.high, &out.high) ? Range{}
                                                               : Range{a.low * b.low, out.high};
    case Alu::div:
      return {0, a.high / std::max<std::uint64_t>(b.low, 1)};
    case Alu::mod:
      return {0, b.low > 0 ? std::min(a.high, b.high - 1) : a.high};
    case Alu::bit_and:
      return {0, std::min(a.high, b.high)};
    case Alu::bit_or:
    case Alu::bit_xor:
      return {0, UINT64_MAX >> std::countl_zero(a.high | b.high | 1U)};
    case Alu::lsh:
      if (!shifts_exactly) return {};
      return result_of(Alu::mul, a, Range::exactly(std::uint64_t{1} << b.low));
    case Alu::arsh:
      return a.is_never_negative() ? result_of(Alu::rsh, a, b) : Range{};
    case Alu::rsh:
      return shifts_exactly ? Range{a.low >> b.low, a.high >> b.low} : Range{0, a.high};
    default:
      return {};
  }
}

/// Narrows both by what a jump on that condition shows, if it is taken or if it is not.
inline void narrow(Jump condition, bool is_taken, Range& a, Range& b) noexcept {
  const auto at_most = [](Range& less, Range& more, std::uint64_t gap) {
    // A way that is never taken learns nothing.
    if (more.high < gap || less.low > more.high - gap) return;
    less.high = std::min(less.high, more.high - gap);
    more.low = std::max(more.low, less.low + gap);
  };
  const auto is = [condition](auto... any) { return ((condition == any) || ...); };
  if (is(Jump::sgt, Jump::sge, Jump::slt, Jump::sle) &&
      !(a.is_never_negative() && b.is_never_negative())) {
    return;
  }
  if (is(Jump::eq, Jump::ne)) {
    if (is(Jump::eq) != is_taken) return;
    at_most(a, b, 0);
    return at_most(b, a, 0);
  }
  const std::uint64_t gap = is(Jump::gt, Jump::sgt, Jump::lt, Jump::slt) == is_taken ? 1 : 0;
  is(Jump::lt, Jump::le, Jump::slt, Jump::sle) == is_taken ? at_most(a, b, gap)
                                                           : at_most(b, a, gap);
}

}  // namespace offpath::active
