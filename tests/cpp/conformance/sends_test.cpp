#include "conformance/fixture.h"

#ifdef OFFPATH_HAS_ASAN
// NOLINTNEXTLINE(bugprone-reserved-identifier): GCC has no header for it.
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*,
                                                                  std::size_t),
                                                         void (*)(const volatile void*));
#endif

namespace offpath::test {
namespace {

TEST_F(Sends, SendsOfEverySizeArriveWholeAndTouchNothingElse) {
  for (const std::size_t size : sizes()) {
    SCOPED_TRACE(size);
    const Region source = near.region(size, {}, size);
    const Region inbox = far.receive(1, size + 64);
    far.received.clear();
    ASSERT_EQ(run(send(source.segment(0, size), 0x80000000U + size)), Status::ok);
    ASSERT_TRUE(until([&] { return !far.received.empty(); }));
    const Completion message = far.received[0];
    EXPECT_EQ(message.status, Status::ok);
    EXPECT_EQ(message.length, size);
    EXPECT_EQ(message.immediate, 0x80000000U + size);
    EXPECT_EQ(message.peer, to_near);
    EXPECT_TRUE(same(inbox.bytes.first(size), source.bytes));
    EXPECT_TRUE(all_zero(inbox.bytes.subspan(size)));
  }
}

TEST_F(Sends, AnEmptySendCarriesItsImmediate) {
  far.receive(1, 8);
  ASSERT_EQ(run(send({}, 7)), Status::ok);
  ASSERT_TRUE(until([&] { return !far.received.empty(); }));
  EXPECT_EQ(far.received[0].length, 0);
  EXPECT_EQ(far.received[0].immediate, 7);
}

TEST_F(Sends, AGatherListArrivesAsOneMessage) {
  const Region source = near.region(2000, {}, 1);
  const Region inbox = far.receive(1, 1024);
  const std::array rest{source.segment(0, 0), source.segment(1000, 600), source.segment(100, 3)};
  Op op = send(source.segment(5, 10));
  op.gather = rest;
  ASSERT_EQ(run(op), Status::ok);
  ASSERT_TRUE(until([&] { return !far.received.empty(); }));
  EXPECT_EQ(far.received[0].length, 613);
  EXPECT_TRUE(same(inbox.bytes.subspan(0, 10), source.bytes.subspan(5, 10)));
  EXPECT_TRUE(same(inbox.bytes.subspan(10, 600), source.bytes.subspan(1000, 600)));
  EXPECT_TRUE(same(inbox.bytes.subspan(610, 3), source.bytes.subspan(100, 3)));
}

TEST_F(Sends, ManyQueuesWorthOfMixedSendsKeepTheirOrder) {
  constexpr std::size_t kCount = 200;
  constexpr std::size_t kLongest = 1000;
  const Region source = near.region(kCount + kLongest, {}, 2);
  const Region inbox = far.receive(kCount, kLongest);
  SeededRandom random(3);
  std::vector<Op> ops;
  for (std::uint32_t i = 0; i < kCount; ++i) {
    const std::size_t longest = random.fraction() < 0.8 ? 48 : kLongest;
    ops.push_back(send(source.segment(i, 1 + random.next() % longest), i));
    ops.back().tag = i;
    // More lazy ones in a row than a queue holds.
    ops.back().lazy = i % 100 != 99;
  }
  run(ops);
  ASSERT_TRUE(until([&] { return far.received.size() == kCount; }));
  for (std::size_t i = 0; i < kCount; ++i) {
    ASSERT_EQ(near.ops[i].tag, i);
    ASSERT_EQ(near.ops[i].status, Status::ok);
    const Completion& message = far.received[i];
    if (can.ordered) {
      ASSERT_EQ(message.immediate, i);
    }
    const Segment& sent = ops.at(message.immediate).local;
    ASSERT_TRUE(same(inbox.bytes.subspan(message.tag, message.length), {sent.data, sent.length}));
  }
}

TEST_F(Sends, PostingWithoutPollingRunsOutOfRoom) {
  const Region source = near.region(8);
  far.receive(256, 8);
  const std::vector<Op> ops(200, send(source.segment(0, 8)));
  const std::size_t posted = near.endpoint->post(ops);
  EXPECT_GE(posted, kDepth);
  EXPECT_LT(posted, ops.size());
  ASSERT_TRUE(until([&] { return far.received.size() == posted && near.ops.size() == posted; }));
  linger();
  EXPECT_EQ(far.received.size(), posted);
}

TEST_F(Sends, NoMoreReceivesAreTakenThanTheDepth) {
  const std::vector<Receive> receives(300, {far.region(8).segment(0, 8), 0});
  EXPECT_EQ(far.endpoint->post_receives(receives), 256);
  EXPECT_EQ(far.endpoint->post_receives(receives), 0);
  run(send(near.region(8).segment(0, 8)));
  ASSERT_TRUE(until([&] { return !far.received.empty(); }));
  EXPECT_EQ(far.endpoint->post_receives(receives), 1);
}

TEST_F(Sends, ASendWithNoReceiveWaitsOrIsLost) {
  const Region source = near.region(8, {}, 4);
  near.post(send(source.segment(0, 8), 1));
  linger();
  EXPECT_TRUE(far.received.empty());
  far.receive(2, 8);
  near.post(send(source.segment(0, 8), 2));
  ASSERT_TRUE(until([&] { return !far.received.empty() && far.received.back().immediate == 2; }));
  EXPECT_TRUE(can.lossy || far.received.size() == 2);
}

TEST_F(Sends, AMessageThatIsTooLongOverrunsNothing) {
  const Region inbox = far.region(256);
  const Receive receive{inbox.segment(0, 16), 5};
  ASSERT_EQ(far.endpoint->post_receives({&receive, 1}), 1);
  near.post(send(near.region(40, {}, 5).segment(0, 40)));
  ASSERT_TRUE(until([&] { return !far.received.empty(); }));
  EXPECT_EQ(far.received[0].status, Status::too_long);
  EXPECT_EQ(far.received[0].tag, 5);
  EXPECT_TRUE(all_zero(inbox.bytes.subspan(16)));
  linger();
  EXPECT_EQ(far.ends.size(), can.lossy ? 0 : 1);
}

TEST_F(Conformance, AnInvalidOpLeavesTheConnectionUnharmed) {
  const Region source = near.region(64);
  const std::vector<Segment> too_many(can.max_gather + 1, source.segment(0, 1));
  std::vector<Op> ops(5, send(source.segment(0, 8)));
  ops[0].local.length = static_cast<std::uint32_t>(can.max_op_bytes + 1);
  ops[1].gather = too_many;
  ops[2].code = ops[3].code = OpCode::faa;
  ops[2].local.length = 4;
  ops[3].remote_address = 4;
  ops[4].code = static_cast<OpCode>(9);
  if (!can.one_sided) ops.push_back({.code = OpCode::read, .peer = to_far, .local = ops[1].local});
  for (const Op& op : ops) EXPECT_EQ(run(op), Status::invalid) << &op - ops.data();
  if (can.sends) far.receive(1, 8);
  EXPECT_EQ(run(carrying(8)), Status::ok);
  EXPECT_TRUE(!can.sends || until([&] { return far.received.size() == 1; }));
}

#ifdef OFFPATH_HAS_ASAN
TEST_F(Conformance, TheDataPathDoesNotAllocate) {
  static thread_local std::size_t allocations = 0;
  ASSERT_NE(__sanitizer_install_malloc_and_free_hooks(
                [](const volatile void*, std::size_t) {
                  allocations += doubles::Call::under_way() ? 0 : 1;
                },
                [](const volatile void*) {}),
            0);
  Op op = carrying(1000);
  const Receive receive{far.region(1000).segment(0, 1000), 0};
  ASSERT_GT(allocations, 0);
  const std::size_t before = allocations;
  std::array<Completion, 4> done;
  for (std::size_t size = 0; size < 1000; size += 20) {
    op.local.length = size;
    far.endpoint->post_receives({&receive, 1});
    near.endpoint->post({&op, 1});
    const Nanos deadline = now() + 60 * kSecond;
    for (std::size_t count = 0; count < (can.sends ? 2 : 1); sched_yield()) {
      count += near.endpoint->poll(done) + far.endpoint->poll(done);
      ASSERT_TRUE(now() < deadline);
    }
  }
  near.endpoint->disconnect(to_far);
  near.endpoint->poll(done);
  EXPECT_EQ(allocations - before, 0);
}
#endif

}  // namespace
}  // namespace offpath::test
