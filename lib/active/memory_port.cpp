#include "active/memory_port.h"

namespace offpath::active {

MemoryPort::MemoryPort(std::unique_ptr<Endpoint> endpoint, std::span<std::byte> frames,
                       std::size_t most_ops, const std::deque<Shelf::OwnRegion>& regions,
                       Audience audience)
    : endpoint_(std::move(endpoint)) {
  if (!frames.empty() && can_post()) frames_key_ = endpoint_->register_region(frames, {}).key;
  unposted_.reserve(most_ops);
  for (const Shelf::OwnRegion& each : regions) {
    const Exposure exposure =
        audience == Audience::server ? Exposure::read_and_write : each.exposure;
    if (audience == Audience::nobody || exposure == Exposure::none) continue;
    const Access access{.read = true, .write = exposure == Exposure::read_and_write};
    descriptors_[each.id] = endpoint_->register_region(each.memory.bytes(), access).descriptor;
  }
}

void MemoryPort::flush() noexcept {
  if (unposted_.empty()) return;
  unposted_.erase(unposted_.begin(),
                  unposted_.begin() + static_cast<std::ptrdiff_t>(endpoint_->post(unposted_)));
}

std::span<const Completion> MemoryPort::poll() noexcept {
  flush();
  return std::span(completions_).first(endpoint_->poll(completions_));
}

}  // namespace offpath::active
