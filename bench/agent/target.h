#pragma once

#include <atomic>

#include "agent/lane.h"

namespace offpath::agent {

struct Service {
  std::uint64_t received = 0;
  Nanos cpu = 0;
  Nanos elapsed = 0;
};

/// One thread's part in a repetition, at the end that the ops go to.
class Target {
 public:
  Target(Lane& lane, const Point& point);

  /// For the initiator; empty for sends.
  [[nodiscard]] Blob descriptor() const;

  [[nodiscard]] bool on_huge_pages() const noexcept { return buffer_ && buffer_->on_huge_pages(); }

  /// Whether the point needs a thread in `serve`.
  [[nodiscard]] bool must_poll() const noexcept;

  /// Polls, and answers sends, until `expect` has been called and all has arrived. Throws `Error`.
  Service serve();

  /// Says that the initiator is done, and how many ops it issued. Any thread may call it.
  void expect(std::uint64_t issued) noexcept { issued_.store(issued, std::memory_order_release); }

  /// After `expect` and `serve`: throws unless the initiator's bytes are here.
  void verify() const;

 private:
  static constexpr std::uint64_t kStillRunning = ~std::uint64_t{0};

  std::size_t take(std::span<const Completion> completions);
  void answer(const Completion& request) noexcept;
  [[nodiscard]] bool is_done(Nanos idle) const noexcept;
  void verify_messages() const;
  void verify_sum() const;

  Lane& lane_;
  Point point_;
  Pattern pattern_;
  /// The region of a one-sided op, or the source of answers.
  AddressWalk layout_;
  std::optional<Buffer> buffer_;

  std::vector<Op> answers_;
  std::uint32_t answers_made_ = 0;
  std::uint64_t uncompleted_answers_ = 0;
  std::uint64_t received_ = 0;
  Completion last_message_;
  std::atomic<std::uint64_t> issued_{kStillRunning};
};

}  // namespace offpath::agent
