#include <algorithm>

#include "actor/node.h"

namespace offpath::actor {
namespace {

constexpr Nanos kLongHandler = 5 * kMicrosecond;
constexpr std::uint64_t kMostSendsPerReading = 64;

[[noreturn, gnu::noinline]] void convict(Cell& cell, const std::string& why) {
  if (cell.fault.empty()) cell.fault = why;
  throw Error(why);
}

/// Runs a call on the actor's arena, whose failure is the actor's fault.
template <class Call>
auto in_arena(Cell& cell, Call call) try {
  // It ends a runaway handler that does nothing but this.
  if (cell.is(Residence::stopped)) [[unlikely]]
    fail("it has been stopped");
  return call(cell.arena);
} catch (const Error& error) {
  convict(cell, error.what());
}

}  // namespace

ActorId Context::self() const noexcept { return cell_.id; }

Place Context::place() const noexcept { return worker_.node.options().place; }

std::chrono::nanoseconds Context::now() const noexcept {
  return std::chrono::nanoseconds(worker_.node.time() - cell_.epoch);
}

bool Context::send(ActorId to, std::uint32_t type, Bytes first, Bytes second) {
  const std::size_t length = first.size() + second.size();
  if (cell_.is(Residence::stopped) || !cell_.fault.empty()) [[unlikely]]
    convict(cell_, "it has been stopped");
  if (length > kMaxMessageBytes) [[unlikely]] {
    convict(cell_, text("it sent {} bytes, and a message holds {}", length, kMaxMessageBytes));
  }
  // After a light handler's start, so little time passes that it is not worth reading the clock.
  const bool is_light =
      worker_.is_core && cell_.estimate.load(std::memory_order_relaxed) < kLongHandler;
  // Nor for every message of a burst, which would make a light handler long.
  if (!is_light && sends_++ == next_reading_) {
    next_reading_ += std::min((sends_ + 1) / 2, kMostSendsPerReading);
    sent_at_ = worker_.node.time();
  }
  const Frame frame{to,
                    cell_.id,
                    type,
                    static_cast<std::uint32_t>(length),
                    FrameKind::message,
                    std::max(sent_at_, worker_.time)};
  Directory& directory = worker_.node.directory();
  const bool is_sent =
      directory.deliver(frame, first, second, Directory::Origin::here, worker_.core);
  if (!worker_.is_core) directory.bell.ring();
  return is_sent;
}

void Context::set_alarm(std::chrono::nanoseconds delay) noexcept {
  cell_.alarm = worker_.node.time() + std::clamp<Nanos>(delay.count(), 0, kNever / 4);
}

ObjectId Context::allocate(std::size_t size) {
  return in_arena(cell_, [size](Arena& arena) { return arena.allocate(size); });
}

void Context::free(ObjectId object) {
  in_arena(cell_, [object](Arena& arena) { arena.free(object); });
}

std::span<std::byte> Context::reach(ObjectId object, std::size_t least) {
  return in_arena(cell_, [object, least](Arena& arena) {
    const std::span<std::byte> bytes = arena.bytes(object);
    if (bytes.size() < least) [[unlikely]] {
      fail("it took an object of {} bytes for one of {}", bytes.size(), least);
    }
    return bytes;
  });
}

}  // namespace offpath::actor
