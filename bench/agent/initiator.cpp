#include "agent/initiator.h"

#include "agent/requests.h"
#include "load/loops.h"
#include "transport/op_rules.h"

namespace offpath::agent {

Initiator::Initiator(Lane& lane, const Point& point, std::span<const std::byte> descriptor)
    : lane_(lane),
      point_(point),
      pattern_(point.seed),
      layout_(point.size, kBufferSpread),
      buffer_(lane.endpoint(), layout_.extent(), {.relaxed_ordering = true}) {
  if (carries_payload(point.op)) buffer_.fill(layout_, point.size, pattern_);
  if (point.answered()) lane.expect_messages(point.reply_size);
  if (point.op == OpCode::send) return;
  for (std::size_t peer = 0; peer < lane.connections(); ++peer) {
    remote_.push_back(lane.endpoint().import_region(static_cast<PeerId>(peer), descriptor));
  }
}

Initiator::~Initiator() {
  for (std::size_t peer = 0; peer < remote_.size(); ++peer) {
    lane_.endpoint().forget_region(static_cast<PeerId>(peer), remote_[peer]);
  }
}

Measurement Initiator::run(Team& team) {
  Team::Member member(team);
  return point_.answered() ? run_requests<true>(member) : run_requests<false>(member);
}

template <bool Answered>
Measurement Initiator::run_requests(Team::Member& member) {
  // A cas swaps the pattern for itself, so every one succeeds.
  const Op model{.code = point_.op,
                 .local = buffer_.region().segment(0, point_.size),
                 .operand = point_.op == OpCode::faa ? 1 : pattern_.word(0),
                 .expected = pattern_.word(0)};
  Requests<Answered> requests(lane_, point_, model, layout_, remote_);
  Measurement result = measure(requests, point_.schedule(), member);
  requests.conclude();
  result.issued = requests.issued();
  result.unanswered = requests.lost();

  if (Answered) {
    const std::optional<Completion>& answer = requests.last_answer();
    if (!answer) fail("none of {} sends was answered", result.issued);
    if (answer->length != point_.reply_size) fail("an answer had {} bytes", answer->length);
    pattern_.for_replies().verify(lane_.message(*answer), "the last answer");
  } else if (point_.op == OpCode::read || point_.op == OpCode::cas) {
    verify_fetched(result.issued);
  }
  return result;
}

void Initiator::verify_fetched(std::uint64_t issued) const {
  // Some connection has issued at least its even share, and so has used that many buffers.
  const std::uint64_t used =
      std::min({issued / lane_.connections(), std::uint64_t{point_.depth}, layout_.slots()});
  for (std::uint64_t slot = 0; slot < used; ++slot) {
    pattern_.verify(buffer_.region().bytes.subspan(slot * layout_.slot_bytes(), point_.size),
                    point_.op == OpCode::read ? "what was read" : "the value that cas returned");
  }
}

}  // namespace offpath::agent
