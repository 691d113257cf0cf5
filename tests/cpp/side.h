/// One end of a connection under test. Both ends are polled by the test's own thread.
#pragma once

#include <gmock/gmock.h>
#include <sched.h>

#include <deque>
#include <functional>

#include "offpath/transport.h"
#include "system/clock.h"
#include "system/random.h"

namespace offpath::test {

inline constexpr Access kAllAccess{.read = true, .write = true, .atomic = true};

struct Side {
  explicit Side(std::unique_ptr<Endpoint> opened) : endpoint(std::move(opened)) {}

  /// Registered memory, full of bytes that follow from `seed`, or of zeros.
  Region region(std::size_t size, Access access = {}, std::uint64_t seed = 0) {
    const auto bytes = memory.emplace_back(size, Memory::Sharing::between_processes).bytes();
    SeededRandom random(seed);
    for (std::size_t at = 0; seed != 0 && at < size; at += 8) {
      const std::uint64_t word = random.next();
      std::memcpy(&bytes[at], &word, std::min<std::size_t>(8, size - at));
    }
    return endpoint->register_region(bytes, access);
  }

  /// Posts `count` receives of `size` bytes, side by side, each tagged with its offset.
  Region receive(std::size_t count, std::size_t size) {
    Region inbox = region(count * size);
    for (std::size_t i = 0; i < count; ++i) {
      const Receive one{inbox.segment(i * size, size), i * size};
      EXPECT_EQ(endpoint->post_receives({&one, 1}), 1);
    }
    return inbox;
  }

  void post(const Op& op) const { ASSERT_EQ(endpoint->post({&op, 1}), 1); }

  /// Takes few at a time, so that a transport must keep the rest.
  void poll() {
    std::array<Completion, 3> some;
    for (const Completion& each : std::span(some).first(endpoint->poll(some))) {
      EXPECT_TRUE(each.event != Event::op || each.length == 0);
      (each.event == Event::op        ? ops
       : each.event == Event::receive ? received
                                      : ends)
          .push_back(each);
    }
  }

  std::deque<Memory> memory;
  std::unique_ptr<Endpoint> endpoint;
  std::vector<Completion> ops, received, ends;
};

/// Returns what each calls the other.
inline std::pair<PeerId, PeerId> connect(Side& near, Side& far) {
  const Handshake offer = far.endpoint->offer();
  const Handshake answer = near.endpoint->accept(offer.blob);
  far.endpoint->complete(offer.peer, answer.blob);
  return {answer.peer, offer.peer};
}

/// False if it has not come true after a wait that only a hang outlasts.
inline bool poll_until(std::initializer_list<Side*> sides, const std::function<bool()>& done,
                       Nanos patience = 60 * kSecond) {
  for (const Nanos deadline = now() + patience; !done(); sched_yield()) {
    if (now() > deadline) return false;
    for (Side* side : sides) side->poll();
  }
  return true;
}

inline bool same(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

inline bool all_zero(std::span<const std::byte> bytes) {
  return same(bytes, std::vector<std::byte>(bytes.size()));
}

/// Matches a callable that throws `Error` with these words.
inline auto fails_with(const char* words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace offpath::test
