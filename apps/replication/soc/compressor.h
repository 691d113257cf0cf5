#pragma once

#include "accel/selection.h"
#include "transport/model_clock.h"
#include "wire/messages.h"

namespace offpath::replication {

/// Deflates chunks where that pays. After each that does not shrink by a tenth it lets twice as
/// many pass untried, up to 32.
class Compressor {
 public:
  /// On a model, a core takes `modelled_bytes_per_s`. Throws `Error`.
  Compressor(std::span<const std::string> cards, PollerClock clock, double modelled_bytes_per_s)
      : selected_(accel::open(kOptions, accel::Preference::hardware, cards)),
        model_(modelled_bytes_per_s > 0 ? clock.model() : nullptr),
        modelled_bytes_per_s_(modelled_bytes_per_s) {}

  static std::size_t most_output() noexcept { return accel::max_output(kOptions); }
  [[nodiscard]] const accel::Selected& selected() const noexcept { return selected_; }

  /// For other data.
  void start_afresh() noexcept { pause_ = untried_ = 0; }

  /// The length of the output, or 0 if the chunk is to go as it is.
  std::size_t deflate(Bytes chunk, std::span<std::byte> output) noexcept {
    if (chunk.size() < kLeastWorthwhile) return 0;
    if (untried_ < pause_) {
      ++untried_;
      return 0;
    }
    accel::Job job{.input = chunk, .output = output};
    selected_.engine->run({&job, 1});
    if (model_ != nullptr) model_->charge(chunk.size() * 1e9 / modelled_bytes_per_s_);
    const bool pays = job.status == accel::Status::ok && job.produced <= chunk.size() * 9 / 10;
    untried_ = 0;
    pause_ = pays ? 0 : std::clamp(2 * pause_, 1U, kLongestPause);
    return pays ? job.produced : 0;
  }

 private:
  static constexpr std::size_t kLeastWorthwhile = 1024;
  static constexpr unsigned kLongestPause = 32;
  static inline const accel::Options kOptions{
      .op = accel::Op::deflate, .max_bytes = kMostChunkBytes, .batch = 1};

  accel::Selected selected_;
  ModelClock* model_;
  double modelled_bytes_per_s_;
  unsigned pause_ = 0;
  unsigned untried_ = 0;
};

}  // namespace offpath::replication
