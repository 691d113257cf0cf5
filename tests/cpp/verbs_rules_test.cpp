/// Each rule of the verbs double, broken on purpose.

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#include "doubles/verbs/cards.h"
#include "on_doubles.h"
#include "system/handles.h"

namespace offpath::test {
namespace {

constexpr int kAll = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                     IBV_ACCESS_REMOTE_ATOMIC;
constexpr int kToReceive = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int kToSend = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                        IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

/// A correct verbs program, whose every choice a test may spoil before the step that uses it.
struct Program {
  Program(int card, ibv_qp_type type, int completions = 64) {
    const Handle<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(nullptr));
    context.reset(ibv_open_device(list.get()[card]));
    domain.reset(ibv_alloc_pd(context.get()));
    queue.reset(ibv_create_cq(context.get(), completions, nullptr, nullptr, 0));
    ibv_srq_init_attr depth{nullptr, {2, 1, 0}};
    receives.reset(ibv_create_srq(domain.get(), &depth));
    wanted = {nullptr, queue.get(), queue.get(), receives.get(), {4, 0, 1, 0, 64}, type, 0};
    pair.reset(ibv_create_qp(domain.get(), &wanted));
    register_with(kAll);
    attributes.port_num = attributes.ah_attr.port_num = 1;
    attributes.qp_access_flags = kAll;
    attributes.qkey = 7;
    attributes.path_mtu = IBV_MTU_1024;
    attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 4;
    attributes.rnr_retry = 7;
    attributes.ah_attr.is_global = attributes.ah_attr.grh.hop_limit = 1;
    attributes.ah_attr.grh.sgid_index = 3;
    inet_pton(AF_INET6, card == 0 ? "::ffff:192.0.2.2" : "::ffff:192.0.2.1",
              attributes.ah_attr.grh.dgid.raw);
  }

  void register_with(int access) {
    region.reset(ibv_reg_mr_iova2(domain.get(), memory.data(), memory.size(), 0, access));
  }

  int move_to(ibv_qp_state state, int mask) {
    attributes.qp_state = state;
    return ibv_modify_qp(pair.get(), &attributes, mask);
  }

  void connect(const Program& peer) {
    const bool reliable = pair->qp_type == IBV_QPT_RC;
    attributes.dest_qp_num = peer.pair->qp_num;
    std::ignore = move_to(IBV_QPS_INIT, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                                            (reliable ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY)) != 0 ||
                  move_to(IBV_QPS_RTR, reliable ? kToReceive : IBV_QP_STATE) != 0 ||
                  move_to(IBV_QPS_RTS, reliable ? kToSend : IBV_QP_STATE | IBV_QP_SQ_PSN) != 0;
    if (!reliable) route.reset(ibv_create_ah(domain.get(), &attributes.ah_attr));
  }

  ibv_sge segment(std::uint32_t length) {
    return {reinterpret_cast<std::uintptr_t>(memory.data()), length, region->lkey};
  }

  int post(Program& peer, ibv_wr_opcode opcode, std::uint32_t length,
           unsigned flags = IBV_SEND_SIGNALED, int segments = 1) {
    std::array local{segment(length), segment(length)};
    ibv_send_wr request{};
    request.sg_list = local.data();
    request.num_sge = segments;
    request.opcode = opcode;
    request.send_flags = flags;
    request.wr.rdma = {peer.segment(0).addr, peer.region->rkey};
    if (route) request.wr.ud = {route.get(), peer.pair->qp_num, 7};
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(pair.get(), &request, &refused);
  }

  int receive(std::uint32_t length, int segments = 1) {
    std::array local{segment(length), segment(length)};
    ibv_recv_wr request{0, nullptr, local.data(), segments};
    ibv_recv_wr* refused = nullptr;
    return ibv_post_srq_recv(receives.get(), &request, &refused);
  }

  /// Lets the devices work, and takes what has come.
  std::vector<ibv_wc> settle() const {
    std::vector<ibv_wc> all;
    ibv_wc entry{};
    for (int i = 0; i < 100; ++i) {
      if (ibv_poll_cq(queue.get(), 1, &entry) == 1) all.push_back(entry);
    }
    return all;
  }

  std::vector<std::uint8_t> memory = std::vector<std::uint8_t>(8192);
  ibv_qp_init_attr wanted{};
  ibv_qp_attr attributes{};
  Handle<ibv_context, ibv_close_device> context;
  Handle<ibv_pd, ibv_dealloc_pd> domain;
  Handle<ibv_cq, ibv_destroy_cq> queue;
  Handle<ibv_srq, ibv_destroy_srq> receives;
  Handle<ibv_mr, ibv_dereg_mr> region;
  Handle<ibv_ah, ibv_destroy_ah> route;
  Handle<ibv_qp, ibv_destroy_qp> pair;
};

class VerbsRules : public OnDoubles {
 protected:
  VerbsRules() { open({}, {}); }

  void open(doubles::Card near, doubles::Card far, ibv_qp_type type = IBV_QPT_RC) {
    a.reset();
    b.reset();
    if (near.lid == 0) std::tie(near.address, far.address) = std::pair("192.0.2.1", "192.0.2.2");
    doubles::set_cards({near, far});
    a.emplace(0, type);
    b.emplace(1, type);
  }

  void connect() {
    a->connect(*b);
    b->connect(*a);
  }

  ibv_wc_status outcome(ibv_wr_opcode opcode, std::uint32_t length = 8) {
    if (a->pair->state == IBV_QPS_RESET) connect();
    EXPECT_EQ(a->post(*b, opcode, length), 0);
    return a->settle().at(0).status;
  }

  std::optional<Program> a, b;
};

TEST_F(VerbsRules, ACorrectProgramBreaksNone) {
  b->receive(8);
  for (const auto opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND}) {
    EXPECT_EQ(outcome(opcode), IBV_WC_SUCCESS);
  }
}

TEST_F(VerbsRules, SendSlotsAreFreedOnlyByPollingALaterCompletion) {
  connect();
  for (int i = 0; i < 3; ++i) a->post(*b, IBV_WR_RDMA_WRITE, 8, 0);
  a->post(*b, IBV_WR_RDMA_WRITE, 8);
  b->settle();
  EXPECT_EQ(a->post(*b, IBV_WR_RDMA_WRITE, 8), ENOMEM);
  expect_broken("only polling frees");
  a->settle();
  for (int i = 0; i < 4; ++i) EXPECT_EQ(a->post(*b, IBV_WR_RDMA_WRITE, 8, 0), 0);
  a->settle();
  EXPECT_EQ(a->post(*b, IBV_WR_RDMA_WRITE, 8), ENOMEM);
  expect_broken("only polling frees");
}

TEST_F(VerbsRules, AnErrorCompletesUnsignalledRequestsAndCanOverrunTheQueue) {
  a.emplace(0, IBV_QPT_RC, 2);
  connect();
  b->register_with(0);
  for (int i = 0; i < 4; ++i) a->post(*b, IBV_WR_RDMA_WRITE, 8, 0);
  b->settle();
  expect_broken("overrun");
  ibv_wc entry{};
  EXPECT_LT(ibv_poll_cq(a->queue.get(), 1, &entry), 0);
}

TEST_F(VerbsRules, AFailedCompletionHasNoValidOpcode) {
  connect();
  b->register_with(0);
  a->post(*b, IBV_WR_RDMA_WRITE, 8);
  EXPECT_EQ(a->settle().at(0).opcode, IBV_WC_RECV);
}

TEST_F(VerbsRules, InlineDataIsLimitedAndIsTheOnlyKindCopiedAtThePost) {
  a->wanted.cap.max_inline_data = 1000;
  EXPECT_EQ(ibv_create_qp(a->domain.get(), &a->wanted), nullptr);
  connect();
  EXPECT_EQ(a->post(*b, IBV_WR_RDMA_WRITE, 65, IBV_SEND_INLINE), ENOMEM);
  expect_broken("more inline data");
  a->post(*b, IBV_WR_RDMA_READ, 8, IBV_SEND_INLINE);
  expect_broken("only a send or write");
  for (const unsigned flags : {unsigned{IBV_SEND_INLINE}, 0U}) {
    a->memory[0] = 1;
    a->post(*b, IBV_WR_RDMA_WRITE, 8, flags);
    a->memory[0] = 2;
    a->settle();
    EXPECT_EQ(b->memory[0], flags == 0 ? 2 : 1);
  }
}

TEST_F(VerbsRules, OutstandingReadsAreLimitedByTheDeviceAndByThePeer) {
  a->attributes.max_rd_atomic = 17;
  connect();
  expect_broken("more outstanding reads");
  open({}, {});
  b->attributes.max_dest_rd_atomic = 2;
  EXPECT_EQ(outcome(IBV_WR_RDMA_READ), IBV_WC_REM_INV_REQ_ERR);
  expect_broken("disagree on outstanding reads");
}

TEST_F(VerbsRules, RegionsAndPairsBothNeedTheRights) {
  a->register_with(IBV_ACCESS_REMOTE_WRITE);
  expect_broken("without local write");
  a->register_with(0);
  EXPECT_EQ(outcome(IBV_WR_RDMA_READ), IBV_WC_LOC_PROT_ERR);
  open({}, {});
  b->register_with(IBV_ACCESS_REMOTE_READ);
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE), IBV_WC_REM_ACCESS_ERR);
  open({}, {});
  b->attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ;
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(VerbsRules, AnAtomicIsEightBytes) {
  EXPECT_EQ(outcome(IBV_WR_ATOMIC_FETCH_AND_ADD, 4), IBV_WC_REM_INV_REQ_ERR);
  expect_broken("8 aligned bytes");
}

TEST_F(VerbsRules, RoceNeedsAGlobalRouteBetweenGidsOfOneVersion) {
  ibv_ah_attr route = a->attributes.ah_attr;
  const auto expect_refused = [&](const char* rule) {
    EXPECT_EQ(ibv_create_ah(a->domain.get(), &route), nullptr);
    expect_broken(rule);
  };
  route.grh.sgid_index = 4;
  expect_refused("empty GID");
  route.is_global = 0;
  expect_refused("lacks the global route");
  route.port_num = 0;
  expect_refused("names no port");
  open({}, {.v2_only = true});
  a->attributes.ah_attr.grh.sgid_index = 2;
  b->attributes.ah_attr.grh.sgid_index = 1;
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(VerbsRules, InfinibandGoesByLidAndMayNeedAGlobalRoute) {
  const auto with_lid = [&](int lid, bool needs_global_route) {
    open({.lid = 1}, {.lid = 2, .needs_global_route = needs_global_route});
    a->attributes.ah_attr = b->attributes.ah_attr = {{}, 1, 0, 0, 0, 0, 1};
    a->attributes.ah_attr.dlid = lid;
    return outcome(IBV_WR_RDMA_WRITE);
  };
  EXPECT_EQ(with_lid(2, false), IBV_WC_SUCCESS);
  EXPECT_EQ(with_lid(0, false), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(with_lid(2, true), IBV_WC_RETRY_EXC_ERR);
  expect_broken("lacks the global route");
}

TEST_F(VerbsRules, ThePathMtuMustSuitBothPortsAndTheWire) {
  open({.mtu = 512}, {});
  connect();
  expect_broken("above the port's active MTU");
  open({}, {});
  b->attributes.path_mtu = IBV_MTU_2048;
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE, 1024), IBV_WC_SUCCESS);
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE, 1025), IBV_WC_REM_INV_REQ_ERR);
  expect_broken("disagree on the path MTU");
  open({}, {.wire_mtu = 512});
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE, 512), IBV_WC_SUCCESS);
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE, 513), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(VerbsRules, RetriesRunOutOnAWrongPacketNumberOrAMissingReceive) {
  b->attributes.rq_psn = 9;
  EXPECT_EQ(outcome(IBV_WR_RDMA_WRITE), IBV_WC_RETRY_EXC_ERR);
  open({}, {});
  a->attributes.rnr_retry = 6;
  EXPECT_EQ(outcome(IBV_WR_SEND), IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_F(VerbsRules, DatagramsAreSendsOfOneMtuBehindFortyBytes) {
  open({.mtu = 1024}, {}, IBV_QPT_UD);
  a->memory[0] = 9;
  b->receive(48);
  EXPECT_EQ(outcome(IBV_WR_SEND), IBV_WC_SUCCESS);
  EXPECT_EQ(b->settle().at(0).byte_len, 48);
  EXPECT_EQ(b->memory[40], 9);
  a->post(*b, IBV_WR_RDMA_WRITE, 8);
  expect_broken("UD can only send");
  outcome(IBV_WR_SEND, 1025);
  expect_broken("above the MTU");
  open({}, {}, IBV_QPT_UD);
  a->attributes.qkey = 1U << 31U;
  connect();
  expect_broken("privileged Q_Key");
}

TEST_F(VerbsRules, QueuesAndSegmentsHaveLimits) {
  a->post(*b, IBV_WR_SEND, 8);
  expect_broken("before the pair is ready");
  connect();
  a->post(*b, IBV_WR_SEND, 0);
  a->receive(0);
  expect_broken("length 0");
  a->post(*b, IBV_WR_SEND, 8, 0, 2);
  a->receive(8, 2);
  expect_broken("too many segments");
  for (int i = 0; i < 3; ++i) a->receive(8);
  expect_broken("receive queue is full");
}

TEST_F(VerbsRules, StatesComeInOrderAndObjectsGoInOrder) {
  a->move_to(IBV_QPS_RTR, kToReceive);
  expect_broken("state is skipped");
  a->move_to(IBV_QPS_INIT, IBV_QP_STATE | IBV_QP_PORT);
  expect_broken("wrong attributes");
  EXPECT_EQ(ibv_destroy_cq(a->queue.get()), EBUSY);
  ibv_close_device(a->context.get());
  expect_broken("while in use");
}

TEST_F(VerbsRules, OnlyAFenceKeepsAWriteBehindARead) {
  connect();
  const auto overtakes = [&](unsigned fence) {
    int count = 0;
    for (int round = 0; round < 20; ++round) {
      std::tie(a->memory[0], b->memory[0]) = std::pair(1, 2);
      a->post(*b, IBV_WR_RDMA_READ, 8);
      a->post(*b, IBV_WR_RDMA_WRITE, 8, IBV_SEND_SIGNALED | IBV_SEND_INLINE | fence);
      a->settle();
      count += a->memory[0] == 1 ? 1 : 0;
    }
    return count;
  };
  EXPECT_GT(overtakes(0), 0);
  EXPECT_EQ(overtakes(IBV_SEND_FENCE), 0);
}

}  // namespace
}  // namespace offpath::test
