#include "agent/lane.h"

#include "transport/op_rules.h"

namespace offpath::agent {
namespace {

Memory::Sharing sharing_for(const Endpoint& endpoint, Access access) {
  return reaches_peers(access) && endpoint.capabilities().needs_shared_memory
             ? Memory::Sharing::between_processes
             : Memory::Sharing::none;
}

}  // namespace

Buffer::Buffer(Endpoint& endpoint, std::size_t size, Access access)
    : endpoint_(endpoint),
      memory_(size, sharing_for(endpoint, access)),
      region_(endpoint.register_region(memory_.bytes(), access)) {}

void Buffer::fill(const AddressWalk& walk, std::size_t size,
                  const Pattern& pattern) const noexcept {
  for (std::size_t slot = 0; slot < walk.slots(); ++slot) {
    pattern.fill(region_.bytes.subspan(slot * walk.slot_bytes(), size));
  }
}

Lane::Lane(std::unique_ptr<Endpoint> endpoint, std::size_t connections, std::size_t receive_depth,
           std::size_t receive_bytes)
    : endpoint_(std::move(endpoint)),
      connections_(connections),
      receive_bytes_(std::min(receive_bytes, endpoint_->capabilities().max_op_bytes)) {
  if (receive_bytes_ == 0 || !endpoint_->capabilities().sends) return;
  inbox_.emplace(receive_bytes_ + kBufferSpread);
  inbox_region_ = endpoint_->register_region(inbox_->bytes(), {.relaxed_ordering = true});
  receives_.resize(receive_depth);
  expect_messages(receive_bytes_);
  if (endpoint_->post_receives(receives_) != receive_depth) fail("cannot post receive buffers");
}

void Lane::expect_messages(std::size_t size) {
  if (size > receive_bytes_) fail("the link was not opened for messages of {}", size_text(size));
  const AddressWalk layout(size, kBufferSpread);
  for (std::size_t i = 0; i < receives_.size(); ++i) {
    const std::size_t offset = i % layout.slots() * layout.slot_bytes();
    receives_[i] = {inbox_region_.segment(offset, receive_bytes_), offset};
  }
}

void Lane::replenish(std::size_t count) noexcept {
  while (count > 0) {
    const std::size_t run = std::min(count, receives_.size() - next_receive_);
    endpoint_->post_receives(std::span(receives_).subspan(next_receive_, run));
    next_receive_ += run;
    if (next_receive_ == receives_.size()) next_receive_ = 0;
    count -= run;
  }
}

void fail_on(const Completion& completion) {
  const char* what = completion.event == Event::op        ? "an op failed"
                     : completion.event == Event::receive ? "a receive failed"
                                                          : "the connection ended";
  fail("{}: {}", what, describe(completion.status));
}

}  // namespace offpath::agent
