#include "agent/target.h"

#include "load/waiter.h"
#include "transport/op_rules.h"

namespace offpath::agent {
namespace {

constexpr std::size_t kPollBatch = 64;
constexpr std::uint32_t kAnswersPerSignal = 16;

}  // namespace

Target::Target(Lane& lane, const Point& point)
    : lane_(lane),
      point_(point),
      pattern_(point.seed),
      layout_(point.answered() ? AddressWalk(point.reply_size, kBufferSpread)
                               : AddressWalk(point.size, point.range)) {
  if (point.op != OpCode::send) {
    buffer_.emplace(lane.endpoint(), layout_.extent(),
                    Access{.read = point.op == OpCode::read,
                           .write = point.op == OpCode::write,
                           .atomic = is_atomic(point.op),
                           .relaxed_ordering = !is_atomic(point.op)});
    if (point.op == OpCode::read || point.op == OpCode::cas) {
      buffer_->fill(layout_, point.size, pattern_);
    }
    return;
  }
  lane.expect_messages(point.size);
  if (point.answered()) {
    buffer_.emplace(lane.endpoint(), layout_.extent(), Access{});
    buffer_->fill(layout_, point.reply_size, pattern_.for_replies());
    answers_.reserve(lane.connections() * point.depth + kPollBatch);
  }
}

Blob Target::descriptor() const { return buffer_ ? buffer_->region().descriptor : Blob{}; }

bool Target::must_poll() const noexcept {
  return point_.op == OpCode::send || lane_.endpoint().capabilities().target_must_poll;
}

Service Target::serve() {
  Endpoint& endpoint = lane_.endpoint();
  std::array<Completion, kPollBatch> completions;
  const PollerClock clock(endpoint);
  Waiter waiter(point_.spin, clock);
  const Nanos start = clock.now();
  const Nanos cpu_before = clock.cpu_time();
  for (;;) {
    const std::size_t count = endpoint.poll(completions);
    const std::size_t messages = take({completions.data(), count});
    if (point_.work > 0) clock.spend(point_.work * static_cast<Nanos>(messages));
    if (!answers_.empty()) {
      const std::size_t posted = endpoint.post(answers_);
      answers_.erase(answers_.begin(), answers_.begin() + static_cast<std::ptrdiff_t>(posted));
    }
    if (count > 0) {
      lane_.replenish(messages);
      waiter.busy();
    } else if (is_done(waiter.idle())) {
      return {received_, clock.cpu_time() - cpu_before, clock.now() - start};
    }
  }
}

std::size_t Target::take(std::span<const Completion> completions) {
  std::size_t messages = 0;
  const Completion* last = nullptr;
  for (const Completion& completion : completions) {
    if (completion.status != Status::ok) fail_on(completion);
    if (completion.event == Event::op) {
      --uncompleted_answers_;
      continue;
    }
    ++messages;
    last = &completion;
    if (point_.answered()) answer(completion);
  }
  if (last != nullptr) last_message_ = *last;
  received_ += messages;
  return messages;
}

void Target::answer(const Completion& request) noexcept {
  // Only a lossy initiator, which gives up on requests, can get this far ahead.
  if (answers_.size() == answers_.capacity()) return;
  const bool last = (request.immediate & Ticket::kLast) != 0;
  answers_.push_back({.code = OpCode::send,
                      .lazy = ++answers_made_ % kAnswersPerSignal != 0 && !last,
                      .peer = request.peer,
                      .local = buffer_->region().segment(layout_.next(), point_.reply_size),
                      .immediate = request.immediate});
  ++uncompleted_answers_;
}

bool Target::is_done(Nanos idle) const noexcept {
  const std::uint64_t issued = issued_.load(std::memory_order_acquire);
  if (issued == kStillRunning) return false;
  if (point_.op != OpCode::send || (received_ >= issued && uncompleted_answers_ == 0)) return true;
  return idle > (point_.lossy ? kLossTimeout : point_.patience);
}

void Target::verify() const {
  if (point_.op == OpCode::send) {
    verify_messages();
  } else if (point_.op == OpCode::faa) {
    verify_sum();
  } else if (point_.op == OpCode::write) {
    AddressWalk walk = layout_;
    for (std::uint64_t i = std::min(issued_.load(), walk.slots()); i > 0; --i) {
      pattern_.verify(buffer_->region().bytes.subspan(walk.next(), point_.size),
                      "what was written");
    }
  }
}

void Target::verify_messages() const {
  const std::uint64_t issued = issued_.load();
  if (received_ == 0 || received_ > issued || (received_ < issued && !point_.lossy)) {
    fail("{} of {} messages arrived", received_, issued);
  }
  if (last_message_.length != point_.size) fail("a message had {} bytes", last_message_.length);
  pattern_.verify(lane_.message(last_message_), "the last message");
}

void Target::verify_sum() const {
  std::uint64_t sum = 0;
  for (std::uint64_t slot = 0; slot < layout_.slots(); ++slot) {
    std::uint64_t word = 0;
    std::memcpy(&word, &buffer_->region().bytes[slot * layout_.slot_bytes()], sizeof word);
    sum += word;
  }
  if (sum != issued_.load()) {
    fail(
        "{} additions of 1 left a sum of {}: some were lost, or the device keeps counters in "
        "another byte order",
        issued_.load(), sum);
  }
}

}  // namespace offpath::agent
