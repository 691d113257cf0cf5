#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace offpath::packet {

/// The flow classifier kernel: naive Bayes with add-one smoothing, where each feature is a byte.
/// Threads may share one that no longer learns.
///
/// A sample may lack its last features; bytes beyond `features` are ignored.
class NaiveBayes {
 public:
  static constexpr std::size_t kMaxClasses = 64;

  NaiveBayes(std::size_t features, std::size_t classes);

  /// False, and nothing is learnt, if there is no such class.
  bool learn(std::span<const std::byte> sample, std::size_t label) noexcept;

  /// The likeliest of the classes that have had a sample, if any has.
  [[nodiscard]] std::optional<std::size_t> classify(
      std::span<const std::byte> sample) const noexcept;

 private:
  /// Counts by class, with their logarithms ready.
  struct Tally {
    std::vector<std::uint32_t> counts;
    std::vector<float> logarithms;

    void assign(std::size_t size, unsigned prior);
    void raise(std::size_t at) noexcept;
  };

  [[nodiscard]] std::size_t row(std::size_t feature, std::byte value) const noexcept;

  std::size_t features_;
  std::size_t classes_;
  Tally samples_;
  /// By feature: how often it was seen, and by feature and value.
  Tally seen_;
  Tally values_;
};

}  // namespace offpath::packet
