#include "wire/outbox.h"

namespace offpath::kvs {

bool Outbox::flush(Endpoint& endpoint) {
  if (!backlog_.empty()) stage_backlog();
  if (!ops_.empty()) {
    ops_.back().lazy = false;
    ops_.erase(ops_.begin(), ops_.begin() + static_cast<std::ptrdiff_t>(endpoint.post(ops_)));
  }
  return ops_.empty() && backlog_.empty();
}

[[gnu::noinline]] std::byte* Outbox::extend_backlog(std::size_t length) {
  if (backlog_at_ > backlog_bytes()) {
    backlog_.erase(backlog_.begin(), backlog_.begin() + static_cast<std::ptrdiff_t>(backlog_at_));
    backlog_at_ = 0;
  }
  const Bytes prefix = bytes_in(length);
  backlog_.insert(backlog_.end(), prefix.begin(), prefix.end());
  backlog_.resize(backlog_.size() + length);
  return &backlog_[backlog_.size() - length];
}

void Outbox::stage_backlog() {
  while (backlog_bytes() > 0) {
    if (left_of_message_ == 0) {
      std::memcpy(&left_of_message_, &backlog_[backlog_at_], sizeof left_of_message_);
      backlog_at_ += sizeof left_of_message_;
    }
    const std::size_t length = std::min(left_of_message_, frame_bytes_);
    std::byte* to = stage(length, length < left_of_message_ ? kMoreFrames : 0);
    if (to == nullptr) return;
    std::memcpy(to, &backlog_[backlog_at_], length);
    backlog_at_ += length;
    left_of_message_ -= length;
  }
  backlog_.clear();
  backlog_at_ = 0;
}

}  // namespace offpath::kvs
