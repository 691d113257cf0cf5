#include "conformance/fixture.h"

namespace offpath::test {
namespace {

class MemoryOps : public Conformance {
 protected:
  void SetUp() override {
    if (!can.one_sided) GTEST_SKIP() << "the transport only sends";
  }

  void expect_denied(const Op& op, const Region& theirs) {
    EXPECT_EQ(run(op), Status::access_denied);
    ASSERT_TRUE(until([&] { return !near.ends.empty(); }));
    EXPECT_EQ(near.ends[0].status, Status::access_denied);
    EXPECT_TRUE(all_zero(theirs.bytes));
  }

  static std::uint64_t word(const Region& region, std::size_t offset) {
    std::uint64_t value = 0;
    std::memcpy(&value, &region.bytes[offset], sizeof value);
    return value;
  }
};

TEST_F(MemoryOps, WritesAndReadsOfEverySizeMoveExactlyTheirBytes) {
  for (const std::size_t size : sizes()) {
    SCOPED_TRACE(size);
    const Region theirs = far.region(size + 6, kAllAccess);
    const Region source = near.region(size, {}, size);
    const Region copy = near.region(size + 1);
    ASSERT_EQ(run(on(theirs, OpCode::write, 3, source.segment(0, size))), Status::ok);
    EXPECT_TRUE(same(theirs.bytes.subspan(3, size), source.bytes));
    EXPECT_TRUE(all_zero(theirs.bytes.first(3)) && all_zero(theirs.bytes.last(3)));
    ASSERT_EQ(run(on(theirs, OpCode::read, 3, copy.segment(0, size))), Status::ok);
    EXPECT_TRUE(same(copy.bytes.first(size), source.bytes));
    EXPECT_TRUE(all_zero(copy.bytes.last(1)));
  }
}

TEST_F(MemoryOps, AGatherListIsWrittenSideBySide) {
  const Region theirs = far.region(100'020, kAllAccess);
  const Region source = near.region(100'000, {}, 1);
  const Region other = near.region(10, {}, 2);
  const std::array rest{source.segment(0, 0), source.segment(0, 100'000), other.segment(0, 10)};
  Op op = on(theirs, OpCode::write, 0, source.segment(5, 10));
  op.gather = rest;
  ASSERT_EQ(run(op), Status::ok);
  EXPECT_TRUE(same(theirs.bytes.first(10), source.bytes.subspan(5, 10)));
  EXPECT_TRUE(same(theirs.bytes.subspan(10, 100'000), source.bytes));
  EXPECT_TRUE(same(theirs.bytes.last(10), other.bytes));
}

TEST_F(MemoryOps, RegionsComeAndGoUnderOneConnection) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    const Region theirs = far.region(64 * seed, kAllAccess, seed);
    const Region mine = near.region(64 * seed);
    const Op read = on(theirs, OpCode::read, 0, mine.segment(0, 64 * seed));
    ASSERT_EQ(run(read), Status::ok);
    EXPECT_TRUE(same(mine.bytes, theirs.bytes));
    near.endpoint->forget_region(to_far, {read.remote_address, 64 * seed, read.remote_key});
    near.endpoint->deregister_region(mine);
    far.endpoint->deregister_region(theirs);
  }
}

TEST_F(MemoryOps, AtomicsReturnTheOldValue) {
  if (!can.sends) GTEST_SKIP() << "the transport only copies memory";
  ASSERT_TRUE(can.atomics);
  const Region theirs = far.region(64, kAllAccess);
  const Region old = near.region(8);
  const auto apply = [&](OpCode code, std::uint64_t operand, std::uint64_t expected) {
    Op op = on(theirs, code, 16, old.segment(0, 8));
    op.operand = operand;
    op.expected = expected;
    EXPECT_EQ(run(op), Status::ok);
    return std::pair(word(old, 0), word(theirs, 16));
  };
  EXPECT_THAT(apply(OpCode::faa, 0x100000005, 0), testing::Pair(0, 0x100000005));
  EXPECT_THAT(apply(OpCode::cas, 9, 5), testing::Pair(0x100000005, 0x100000005));
  EXPECT_THAT(apply(OpCode::cas, 9, 0x100000005), testing::Pair(0x100000005, 9));
  EXPECT_THAT(apply(OpCode::faa, ~std::uint64_t{0}, 0), testing::Pair(9, 8));
}

TEST_F(MemoryOps, RandomFencedOpsActAsTheyWouldOneAfterAnother) {
  constexpr std::size_t kCount = 150;
  constexpr std::size_t kLongest = 6000;
  const Region theirs = far.region(2 * kLongest, kAllAccess);
  const Region source = near.region(kCount + kLongest, {}, 6);
  const Region copies = near.region(kCount * kLongest);
  std::vector<std::byte> model(theirs.bytes.size());
  std::vector<std::byte> expected_copies(copies.bytes.size());
  const Op base = on(theirs, OpCode::write, 0, {});
  std::vector<Op> ops(kCount, base);
  SeededRandom random(7);
  for (std::size_t i = 0; i < kCount; ++i) {
    const std::size_t size = 1 + random.next() % (i % 2 == 0 ? 100 : kLongest);
    const std::size_t offset = random.next() % kLongest;
    Op& op = ops[i];
    op.tag = i;
    op.lazy = i + 1 < kCount && random.fraction() < 0.7;
    op.remote_address += offset;
    if (random.fraction() < 0.5) {
      op.fence = true;
      op.local = source.segment(i, size);
      std::memcpy(&model[offset], op.local.data, size);
    } else {
      op.code = OpCode::read;
      op.fence = !can.ordered;
      op.local = copies.segment(i * kLongest, size);
      std::memcpy(&expected_copies[i * kLongest], &model[offset], size);
    }
  }
  run(ops);
  for (std::size_t i = 0; i < kCount; ++i) {
    ASSERT_EQ(near.ops[i].tag, i);
    ASSERT_EQ(near.ops[i].status, Status::ok);
  }
  EXPECT_TRUE(same(theirs.bytes, model));
  EXPECT_TRUE(same(copies.bytes, expected_copies));
}

TEST_F(MemoryOps, AWriteIsInPlaceWhenALaterSendArrives) {
  if (!can.sends) GTEST_SKIP() << "the transport only copies memory";
  const Region theirs = far.region(300'000, kAllAccess);
  const Region source = near.region(300'000, {}, 8);
  far.receive(1, 8);
  near.post(on(theirs, OpCode::write, 0, source.segment(0, 300'000)));
  near.post(send({}));
  ASSERT_TRUE(until([&] { return !far.received.empty(); }));
  EXPECT_TRUE(same(theirs.bytes, source.bytes));
}

TEST_F(MemoryOps, AStreamOfReadsDoesNotStarveAMessage) {
  if (!can.sends) GTEST_SKIP() << "the transport only copies memory";
  const Op read = on(far.region(8, kAllAccess), OpCode::read, 0, near.region(8).segment(0, 8));
  const std::vector<Op> reads(kDepth, read);
  near.receive(1, 8);
  near.endpoint->post(reads);
  far.post({.peer = to_near});
  EXPECT_TRUE(until([&] {
    near.endpoint->post(reads);
    return !near.received.empty();
  }));
}

TEST_F(MemoryOps, AWritePastTheEndIsDenied) {
  const Region theirs = far.region(64, kAllAccess);
  expect_denied(on(theirs, OpCode::write, 57, near.region(8, {}, 9).segment(0, 8)), theirs);
}

TEST_F(MemoryOps, AWriteBeforeTheStartIsDenied) {
  const Region theirs = far.region(64, kAllAccess);
  Op op = on(theirs, OpCode::write, 0, near.region(8, {}, 9).segment(0, 8));
  op.remote_address -= 4;
  expect_denied(op, theirs);
}

TEST_F(MemoryOps, AWrongKeyIsDenied) {
  const Region theirs = far.region(64, kAllAccess);
  Op op = on(theirs, OpCode::write, 0, near.region(8, {}, 9).segment(0, 8));
  op.remote_key ^= 0x55;
  expect_denied(op, theirs);
}

TEST_F(MemoryOps, AWriteNeedsTheRightToWrite) {
  const Region theirs = far.region(64, {.read = true});
  expect_denied(on(theirs, OpCode::write, 0, near.region(8, {}, 9).segment(0, 8)), theirs);
}

TEST_F(MemoryOps, AReadNeedsTheRightToRead) {
  const Region mine = near.region(8);
  expect_denied(on(far.region(64, {.write = true}, 9), OpCode::read, 0, mine.segment(0, 8)), mine);
}

TEST_F(MemoryOps, OpsBehindADeniedOneAreFlushed) {
  const Region theirs = far.region(64, kAllAccess);
  std::vector<Op> ops(4, on(theirs, OpCode::write, 0, near.region(8, {}, 9).segment(0, 8)));
  ops[0].lazy = ops[1].lazy = true;
  ops[1].remote_address += 64;
  ops[2].remote_address = ops[3].remote_address += 8;
  for (std::size_t i = 0; i < ops.size(); ++i) ops[i].tag = i;
  run(ops);
  std::array<Status, 4> by_tag{};
  for (const Completion& each : near.ops) by_tag.at(each.tag) = each.status;
  EXPECT_THAT(by_tag, testing::ElementsAre(Status::ok, Status::access_denied, Status::flushed,
                                           Status::flushed));
  EXPECT_TRUE(all_zero(theirs.bytes.subspan(8)));
}

}  // namespace
}  // namespace offpath::test
