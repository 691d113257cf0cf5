/// What a host and its SoC tell each other, as control frames. A frame's `to` names the actor or
/// the group in question.
#pragma once

#include "actor/frames.h"
#include "system/bytes.h"
#include "system/failure.h"

namespace offpath::actor {

enum class Signal : std::uint32_t {
  /// The SoC's `Claim`s, and the host's answer: a `Claim` for each actor, or a `refusal` as text.
  hello,
  roster,
  refusal,
  lease_wanted,
  /// The term.
  lease,
  /// The sender's `Directory::level`.
  level,
  /// From the SoC: a byte, 0 or 1.
  backed_up,
  /// From the host: its own `Usage` and its actors', and a `Place` that its program asks for.
  usage,
  wish,
  /// The report's text.
  stopped,

  /// A move, in order. The SoC begins with one of the first two. The image comes as bulk before the
  /// `Parcel`, and the old mailbox between `commit` and `forwarded`.
  pull,
  offer,
  accept,
  parcel,
  installed,
  commit,
  forwarded,
  clean,
  /// From either side, before `commit`.
  cancel,
};

struct Claim {
  enum class Where : std::uint16_t { nowhere, host, soc, starts_on_soc };

  std::uint16_t number = 0;
  Where where = Where::nowhere;
  /// Both nodes must agree on these.
  std::uint32_t traits = 0;
  std::uint64_t state_bytes = 0;
};
static_assert(sizeof(Claim) == 16 && kMaxNumber * sizeof(Claim) <= kMaxMessageBytes);

/// With number 0 it is of the host, and `per_s` is the nanoseconds for which its cores are idle.
struct Usage {
  std::uint32_t number = 0;
  std::uint32_t service_ns = 0;
  std::uint64_t per_s = 0;
};
static_assert(sizeof(Usage) == 16);

struct Parcel {
  std::uint64_t image_bytes = 0;
  /// By the actor's own clock. -1 is no alarm.
  Nanos time = 0;
  Nanos alarm = -1;
};
static_assert(sizeof(Parcel) == 24);

inline void signal(FrameQueue& queue, Signal what, ActorId about = {}, Bytes body = {}) {
  queue.push({.to = about,
              .type = static_cast<std::uint32_t>(what),
              .length = static_cast<std::uint32_t>(body.size()),
              .kind = FrameKind::control},
             body);
}

/// Throws `Error`.
template <class Layout>
Layout take_from(Bytes& body) {
  const std::optional<Layout> layout = take<Layout>(body);
  if (!layout) fail("it sent a message that is too short");
  return *layout;
}

}  // namespace offpath::actor
