#pragma once

#include "agent/lane.h"
#include "load/measurement.h"
#include "load/team.h"

namespace offpath::agent {

/// One thread's part in a repetition, at the end that issues the ops.
class Initiator {
 public:
  /// `descriptor` is that of the target's region, for a one-sided op.
  Initiator(Lane& lane, const Point& point, std::span<const std::byte> descriptor);
  Initiator(const Initiator&) = delete;
  Initiator& operator=(const Initiator&) = delete;
  ~Initiator();

  /// Warms up, measures, and verifies whatever bytes came back. Throws `Error`.
  Measurement run(Team& team);

  [[nodiscard]] bool on_huge_pages() const noexcept { return buffer_.on_huge_pages(); }

 private:
  template <bool Answered>
  Measurement run_requests(Team::Member& member);
  void verify_fetched(std::uint64_t issued) const;

  Lane& lane_;
  Point point_;
  Pattern pattern_;
  AddressWalk layout_;
  Buffer buffer_;
  std::vector<RemoteRegion> remote_;
};

}  // namespace offpath::agent
