#include "conformance/fixture.h"

namespace offpath::test {
namespace {

TEST_F(Sends, PeersShareTheReceiveQueueAndAreToldApart) {
  Side third(open_near());
  const auto [third_to_far, to_third] = connect(third, far);
  ASSERT_NE(to_third, to_near);
  far.receive(2, 8);
  near.receive(1, 8);
  third.receive(1, 8);
  near.post(send({}, 100));
  third.post({.peer = third_to_far, .immediate = 300});
  ASSERT_TRUE(poll_until({&near, &far, &third}, [&] { return far.received.size() == 2; }));
  std::vector<Op> echoes;
  for (const Completion& message : far.received) {
    EXPECT_EQ(message.peer, message.immediate == 100 ? to_near : to_third);
    echoes.push_back({.peer = message.peer, .immediate = message.immediate});
  }
  ASSERT_EQ(far.endpoint->post(echoes), 2);
  ASSERT_TRUE(poll_until({&near, &far, &third},
                         [&] { return !near.received.empty() && !third.received.empty(); }));
  EXPECT_EQ(near.received[0].immediate, 100);
  EXPECT_EQ(third.received[0].immediate, 300);
}

TEST_F(Conformance, DisconnectingCompletesEveryOpAndThenSaysSo) {
  const std::size_t size = std::min<std::size_t>(can.max_op_bytes, 1U << 20U);
  std::vector<Op> ops(10, carrying(size));
  for (Op& op : ops) op.lazy = true;
  const std::size_t posted = near.endpoint->post(ops);
  ASSERT_GT(posted, 0);
  near.endpoint->disconnect(to_far);
  near.endpoint->disconnect(to_far);
  ASSERT_TRUE(poll_until({&near}, [&] { return !near.ends.empty(); }));
  EXPECT_EQ(near.ops.size(), posted);
  // A transport that copies them at the post is done with them at once.
  EXPECT_TRUE(near.ops.back().status == Status::flushed || can.max_op_bytes < 10'000);
  EXPECT_EQ(run(send({})), Status::flushed);
  linger();
  EXPECT_EQ(near.ops.size(), posted + 1);
  EXPECT_EQ(near.ends.size(), 1);
}

TEST_F(Sends, AnIdIsUsedAgainAndReceivesOutlastItsConnection) {
  Side hub(open_far(1));
  hub.receive(4, 8);
  for (std::uint32_t round = 1; round <= 4; ++round) {
    Side visitor(open_near(1));
    const auto [to_hub, to_visitor] = connect(visitor, hub);
    EXPECT_THAT([&] { hub.endpoint->offer(); }, fails_with("max_peers"));
    visitor.post({.peer = to_hub, .immediate = round});
    ASSERT_TRUE(poll_until({&hub, &visitor}, [&] { return hub.received.size() == round; }));
    EXPECT_EQ(hub.received.back().immediate, round);
    hub.endpoint->disconnect(to_visitor);
    ASSERT_TRUE(poll_until({&hub}, [&] { return hub.ends.size() == round; }));
  }
}

TEST_F(Conformance, APeerThatVanishesIsNoticedByAnOp) {
  if (can.lossy || !under_test.notices_vanished_peer) GTEST_SKIP() << "the transport cannot tell";
  // Soft-RoCE retries for ever.
  if (can.device == "rxe") GTEST_SKIP() << "the device cannot tell";
  const Op op = carrying(8);
  far.endpoint.reset();
  near.post(op);
  ASSERT_TRUE(poll_until({&near}, [&] { return !near.ends.empty(); }));
  EXPECT_EQ(near.ends[0].status, Status::peer_lost);
  EXPECT_EQ(near.ops.size(), 1);
}

TEST_F(Conformance, ForeignBlobsAreRefusedAndCostNoId) {
  const Blob offer = far.endpoint->offer().blob;
  Blob other_version = offer;
  other_version[6] ^= std::byte{1};
  const Blob descriptor = far.region(64, kAllAccess).descriptor;
  for (const Blob& blob :
       {Blob{}, Blob(offer.begin(), offer.end() - 1), other_version, descriptor}) {
    EXPECT_THAT([&] { near.endpoint->accept(blob); }, fails_with("same transport and release"));
  }
  EXPECT_THROW(near.endpoint->import_region(to_far, offer), Error);
  EXPECT_THAT([&] { near.endpoint->import_region(2, descriptor); }, fails_with("not connected"));
  EXPECT_EQ(near.endpoint->accept(offer).peer, 1);
}

TEST_F(Conformance, AnOpForAnUnknownPeerIsFlushed) {
  EXPECT_EQ(run({.peer = 2}), Status::flushed);
  EXPECT_EQ(run({.peer = 60000}), Status::flushed);
}

TEST_F(Conformance, OptionsPastTheirLimitsAreRefusedByName) {
  EXPECT_THAT([] { open_near(0); }, fails_with("max_peers"));
  EXPECT_THAT([] { open_endpoint(under_test.transport, {.queue_depth = 1U << 20U}); },
              fails_with("queue_depth"));
  EXPECT_THAT([] { open_endpoint("smoke-signals"); }, fails_with(under_test.transport.c_str()));
}

}  // namespace
}  // namespace offpath::test
