#include "gateway/pipeline.h"

#include <utility>

namespace offpath::kvs {
namespace {

constexpr std::size_t kExpectedBytesUnderWay = 2 * kMaxValueBytes;

bool returns_values(KeyAction action) noexcept {
  return action == KeyAction::get || action == KeyAction::mget;
}

/// A key that is too long for the store is not in it.
void write_value(Outcome outcome, std::string_view value, ReplyWriter& reply) {
  if (outcome == Outcome::ok) return reply.bulk(value);
  outcome == Outcome::unavailable ? reply.error(error_for(outcome)) : reply.null();
}

}  // namespace

bool Pipeline::admits(const Request& request) noexcept {
  if (slots_.empty()) return true;
  if (slots_.full()) return false;
  if (returns_values(request.action) &&
      slots_.size() * last_value_bytes_ >= kExpectedBytesUnderWay) {
    return false;
  }
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].request.key_hash == request.key_hash && !slots_[i].outcome) return false;
  }
  return true;
}

void Pipeline::add(const Request& request) noexcept {
  Slot& slot = slots_.free_run().front();
  slot.request = request;
  slot.outcome.reset();
  slots_.mark_pushed(1);
}

void Pipeline::finish(std::size_t place, const Result& result, ReplyWriter& reply) {
  Slot& slot = slots_[(place - slots_.popped()) % kDepth];
  const bool has_value = returns_values(slot.request.action) && result.outcome == Outcome::ok;
  if (has_value) last_value_bytes_ = result.value.size();
  if (&slot != &slots_.front()) {
    slot.outcome = result.outcome;
    if (has_value) slot.value = result.value;
    kept_bytes_ += slot.value.size();
    return;
  }
  write(slot.request, result.outcome, result.value, reply);
  for (slots_.mark_popped(1); !slots_.empty() && slots_.front().outcome; slots_.mark_popped(1)) {
    Slot& early = slots_.front();
    const std::string value = std::exchange(early.value, {});
    kept_bytes_ -= value.size();
    write(early.request, *early.outcome, value, reply);
  }
}

void Pipeline::write(const Request& request, Outcome outcome, std::string_view value,
                     ReplyWriter& reply) {
  if (request.action == KeyAction::set) {
    outcome == Outcome::ok ? reply.ok() : reply.error(error_for(outcome));
  } else if (returns_values(request.action)) {
    if (request.action == KeyAction::mget && request.key_number == 0)
      reply.array(request.key_count);
    write_value(outcome, value, reply);
  } else {
    count(request, outcome, reply);
  }
}

void Pipeline::count(const Request& request, Outcome outcome, ReplyWriter& reply) {
  keys_found_ += outcome == Outcome::ok ? 1 : 0;
  has_lost_host_ = has_lost_host_ || outcome == Outcome::unavailable;
  if (request.key_number + 1 < request.key_count) return;
  has_lost_host_ ? reply.error(error_for(Outcome::unavailable)) : reply.integer(keys_found_);
  keys_found_ = 0;
  has_lost_host_ = false;
}

}  // namespace offpath::kvs
