/// The keys of a benchmark's records, and how often each is drawn.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "system/random.h"

namespace offpath {

/// "user", 12 hexadecimal digits of a record's number, and dashes up to the length.
class KeyNames {
 public:
  static constexpr std::size_t kShortest = 16;

  explicit KeyNames(std::size_t key_bytes) : name_(std::max(key_bytes, kShortest), '-') {}

  /// Valid until the next call.
  std::string_view of(std::uint64_t record) noexcept {
    static_assert(std::endian::native == std::endian::little);
    constexpr auto kUser = std::bit_cast<std::uint32_t>(std::array{'u', 's', 'e', 'r'});
    // Whole words, since a load cannot be served from several narrower stores.
    const std::array words{kUser | four_digits(record >> 32U) << 32U,
                           four_digits(record >> 16U) | four_digits(record) << 32U};
    std::memcpy(name_.data(), words.data(), sizeof words);
    return name_;
  }

 private:
  static std::uint64_t four_digits(std::uint64_t number) noexcept {
    static constexpr auto kPairs = [] {
      std::array<std::uint16_t, 256> pairs{};
      constexpr std::string_view kDigits = "0123456789abcdef";
      for (std::size_t i = 0; i < pairs.size(); ++i)
        pairs[i] = kDigits[i / 16] | kDigits[i % 16] << 8U;
      return pairs;
    }();
    return kPairs[(number >> 8U) & 0xffU] | std::uint64_t{kPairs[number & 0xffU]} << 16U;
  }

  std::string name_;
};

/// Draws rank `k` of `count` with a chance in proportion to 1 / (k + 1)^`skew`, in constant time.
/// It keeps the ranks at evenly spaced quantiles, and draws evenly between two of them.
class Zipf {
 public:
  /// `count` is below 2^32.
  Zipf(std::uint64_t count, double skew) : count_(count), quantiles_(kSteps + 1, count << 16U) {
    double total = 0;
    for_each_run(skew, [&](double, double, double weight) { total += weight; });
    double before = 0;
    std::size_t step = 0;
    for_each_run(skew, [&](double first, double width, double weight) {
      for (; step < kSteps && total * step / kSteps < before + weight; ++step) {
        const double rank = first + width * (total * step / kSteps - before) / weight;
        quantiles_[step] = static_cast<std::uint64_t>(rank * 65536);
      }
      before += weight;
    });
  }

  std::uint64_t rank(SeededRandom& random) const noexcept {
    const std::uint64_t bits = random.next();
    const std::uint64_t* from = &quantiles_[bits % kSteps];
    const auto within = static_cast<std::uint64_t>((Wide{from[1] - from[0]} * bits) >> 64U);
    return std::min((from[0] + within) >> 16U, count_ - 1);
  }

  /// A record. The popular ones are spread among the rest, as in YCSB.
  std::uint64_t draw(SeededRandom& random) const noexcept {
    constexpr std::uint64_t kLargestPrime = 4'294'967'291;
    return rank(random) * kLargestPrime % count_;
  }

 private:
  __extension__ using Wide = unsigned __int128;
  static constexpr std::size_t kSteps = 2048;

  /// Calls `visit(first, width, weight)` for runs of ranks whose weights are nearly equal.
  template <class Visit>
  void for_each_run(double skew, Visit visit) const {
    for (std::uint64_t first = 0, width = 0; first < count_; first += width) {
      width = std::min(first / 256 + 1, count_ - first);
      const auto from = static_cast<double>(first);
      const auto ranks = static_cast<double>(width);
      visit(from, ranks, ranks * std::pow(from + (ranks + 1) / 2, -skew));
    }
  }

  std::uint64_t count_;
  /// In 65536ths of a rank.
  std::vector<std::uint64_t> quantiles_;
};

}  // namespace offpath
