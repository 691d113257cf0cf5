/// What every transport must do, as `offpath/transport.h` says it.
#pragma once

#include "on_doubles.h"
#include "set_up.h"
#include "side.h"

namespace offpath::test {

/// From the command line.
inline SetUp under_test;

class Conformance : public OnDoubles {
 protected:
  static constexpr std::size_t kDepth = 32;

  static std::unique_ptr<Endpoint> open_near(std::size_t max_peers = 3) {
    return under_test.open(true, max_peers, kDepth);
  }
  static std::unique_ptr<Endpoint> open_far(std::size_t max_peers = 3) {
    return under_test.open(false, max_peers, kDepth);
  }

  Conformance() { std::tie(to_far, to_near) = connect(near, far); }

  bool until(const std::function<bool()>& done) { return poll_until({&near, &far}, done); }

  /// Long enough for something that must not happen to show itself.
  void linger() {
    poll_until(
        {&near, &far}, [] { return false; }, 100 * kMillisecond);
  }

  /// Posts them all from `near`, polling for room, and waits for their completions.
  void run(std::span<const Op> ops) {
    const std::size_t expected = near.ops.size() + ops.size();
    ASSERT_TRUE(until([&] {
      ops = ops.subspan(near.endpoint->post(ops));
      return near.ops.size() >= expected;
    }));
    ASSERT_EQ(near.ops.size(), expected);
  }

  Status run(const Op& op) {
    run({&op, 1});
    return near.ops.empty() ? Status::local_error : near.ops.back().status;
  }

  [[nodiscard]] Op send(Segment payload, std::uint32_t immediate = 0) const {
    return {.code = OpCode::send, .peer = to_far, .local = payload, .immediate = immediate};
  }

  /// An op on a region of `far`.
  Op on(const Region& theirs, OpCode code, std::size_t offset, Segment local) {
    const RemoteRegion remote = near.endpoint->import_region(to_far, theirs.descriptor);
    EXPECT_EQ(remote.size, theirs.bytes.size());
    return {.code = code,
            .peer = to_far,
            .local = local,
            .remote_address = remote.address + offset,
            .remote_key = remote.key};
  }

  /// A send, or where there are none a write.
  Op carrying(std::size_t size) {
    const Segment payload = near.region(size).segment(0, size);
    return can.sends ? send(payload) : on(far.region(size, kAllAccess), OpCode::write, 0, payload);
  }

  /// Around every size at which some transport changes its ways, as far as this one goes.
  [[nodiscard]] std::vector<std::size_t> sizes() const {
    std::vector<std::size_t> all{1,   7,    8,    9,    16,   31,    32,    48,     49,     220,
                                 221, 1024, 1025, 4096, 4097, 32768, 32769, 131073, 1048579};
    std::erase_if(all, [&](std::size_t size) { return size > can.max_op_bytes; });
    return all;
  }

  Side near{open_near()};
  Side far{open_far()};
  const Capabilities can = near.endpoint->capabilities();
  PeerId to_far = 0;
  PeerId to_near = 0;
};

class Sends : public Conformance {
 protected:
  void SetUp() override {
    if (!can.sends) GTEST_SKIP() << "the transport only copies memory";
  }
};

}  // namespace offpath::test
