/// Leases and heartbeats. They read no clock, and the two ends' clocks need only run at rates that
/// are within a tenth of each other.
#pragma once

#include <algorithm>
#include <limits>

#include "system/clock.h"

namespace offpath {

/// The side that gives leases, and must wait them out before it breaks what they promise.
class LeaseGrantor {
 public:
  explicit LeaseGrantor(Nanos term) noexcept : term_(term) {}

  /// Returns the term, for the holder.
  Nanos grant(Nanos time) noexcept {
    end_ = std::max(end_, time + term_ + term_ / 8);
    return term_;
  }

  [[nodiscard]] bool have_all_ended(Nanos time) const noexcept { return time > end_; }

 private:
  Nanos term_;
  Nanos end_ = std::numeric_limits<Nanos>::min();
};

/// The holder's side. A term counts from the asking, so a slow answer cannot lengthen it.
class Lease {
 public:
  [[nodiscard]] bool holds(Nanos time) const noexcept { return time < end_; }

  /// Whether to ask now. If so, the answer must be given to `renew` before the next question.
  bool should_ask(Nanos time) noexcept {
    if (asking_ || time < next_question_) return false;
    asking_ = true;
    asked_ = time;
    return true;
  }

  [[nodiscard]] bool is_asking() const noexcept { return asking_; }

  /// A term of 0 is a refusal.
  void renew(Nanos term, Nanos ask_again_after) noexcept {
    asking_ = false;
    end_ = asked_ + term;
    next_question_ = asked_ + ask_again_after;
  }

 private:
  Nanos asked_ = 0;
  Nanos end_ = std::numeric_limits<Nanos>::min();
  Nanos next_question_ = std::numeric_limits<Nanos>::min();
  bool asking_ = false;
};

/// Counts a peer's silence in beats. A pause of this end is at most one, so it is not held against
/// the peer.
class Heartbeat {
 public:
  explicit Heartbeat(Nanos interval) noexcept : interval_(interval) {}

  /// True once an interval.
  bool beats(Nanos time) noexcept {
    if (time < next_) return false;
    next_ = time + interval_;
    ++silent_beats_;
    return true;
  }

  void hear() noexcept { silent_beats_ = 0; }
  [[nodiscard]] unsigned silent_beats() const noexcept { return silent_beats_; }

 private:
  Nanos interval_;
  Nanos next_ = std::numeric_limits<Nanos>::min();
  unsigned silent_beats_ = 0;
};

}  // namespace offpath
