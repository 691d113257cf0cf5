/// Payloads that prove their arrival. Each repetition has its own seed, and no byte is 0, so
/// neither fresh memory nor an earlier point's data can pass for them.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "system/failure.h"
#include "system/random.h"

namespace offpath::agent {

class Pattern {
 public:
  explicit Pattern(std::uint64_t seed) noexcept : first_(SeededRandom(seed).next()) {}

  /// The pattern of answers, which differs from that of their requests.
  [[nodiscard]] Pattern for_replies() const noexcept { return Pattern(first_); }

  [[nodiscard]] std::uint64_t word(std::size_t index) const noexcept {
    return (first_ + index * 0x9e3779b97f4a7c15) | 0x0101010101010101;
  }

  void fill(std::span<std::byte> bytes) const noexcept {
    const std::size_t words = bytes.size() / kWord;
    for (std::size_t i = 0; i < words; ++i) {
      const std::uint64_t value = word(i);
      std::memcpy(bytes.data() + i * kWord, &value, kWord);
    }
    const std::uint64_t tail = word(words);
    std::memcpy(bytes.data() + words * kWord, &tail, bytes.size() % kWord);
  }

  /// Throws, naming `what`, unless `bytes` are the pattern.
  void verify(std::span<const std::byte> bytes, std::string_view what) const {
    const std::size_t words = bytes.size() / kWord;
    const auto require = [&](std::size_t index, std::size_t length) {
      const std::uint64_t value = word(index);
      if (std::memcmp(bytes.data() + index * kWord, &value, length) != 0) {
        fail("the data did not arrive intact: {} is wrong from byte {} of {}", what, index * kWord,
             bytes.size());
      }
    };
    for (std::size_t i = 0; i < words; ++i) require(i, kWord);
    require(words, bytes.size() % kWord);
  }

 private:
  static constexpr std::size_t kWord = sizeof(std::uint64_t);
  std::uint64_t first_;
};

}  // namespace offpath::agent
