#include "packet/naive_bayes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "system/failure.h"

namespace offpath::packet {
namespace {

constexpr unsigned kValues = 256;

}  // namespace

void NaiveBayes::Tally::assign(std::size_t size, unsigned prior) {
  counts.assign(size, prior);
  logarithms.assign(size, std::log(static_cast<float>(prior)));
}

void NaiveBayes::Tally::raise(std::size_t at) noexcept {
  if (counts[at] < UINT32_MAX) logarithms[at] = std::log(static_cast<float>(++counts[at]));
}

NaiveBayes::NaiveBayes(std::size_t features, std::size_t classes)
    : features_(features), classes_(classes) {
  require_range("the number of features", features, 1, UINT16_MAX);
  require_range("the number of classes", classes, 1, kMaxClasses);
  samples_.assign(classes, 0);
  seen_.assign(features * classes, kValues);
  values_.assign(features * kValues * classes, 1);
}

std::size_t NaiveBayes::row(std::size_t feature, std::byte value) const noexcept {
  return (feature * kValues + std::to_integer<std::size_t>(value)) * classes_;
}

bool NaiveBayes::learn(std::span<const std::byte> sample, std::size_t label) noexcept {
  if (label >= classes_) return false;
  samples_.raise(label);
  for (std::size_t feature = 0; feature < std::min(sample.size(), features_); ++feature) {
    seen_.raise(feature * classes_ + label);
    values_.raise(row(feature, sample[feature]) + label);
  }
  return true;
}

std::optional<std::size_t> NaiveBayes::classify(std::span<const std::byte> sample) const noexcept {
  std::array<float, kMaxClasses> scores{};
  std::copy_n(samples_.logarithms.begin(), classes_, scores.begin());
  for (std::size_t feature = 0; feature < std::min(sample.size(), features_); ++feature) {
    const float* matching = &values_.logarithms[row(feature, sample[feature])];
    const float* all = &seen_.logarithms[feature * classes_];
    for (std::size_t label = 0; label < classes_; ++label) {
      scores[label] += matching[label] - all[label];
    }
  }
  const std::size_t best =
      std::max_element(scores.data(), scores.data() + classes_) - scores.data();
  return samples_.counts[best] != 0 ? std::optional(best) : std::nullopt;
}

}  // namespace offpath::packet
