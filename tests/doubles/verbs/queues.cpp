/// Posting and polling, with mlx5's accounting of slots.

#include <algorithm>
#include <bit>
#include <cerrno>
#include <numeric>

#include "doubles/verbs/objects.h"

namespace offpath::doubles::verbs {
namespace {

bool has_empty_segment(const ibv_sge* segments, int count) {
  return std::any_of(segments, segments + count, [](const ibv_sge& s) { return s.length == 0; });
}

int enqueue(QueuePair& pair, const ibv_send_wr& request) {
  if (pair.state < IBV_QPS_RTS) return broken("a send is posted before the pair is ready", EINVAL);
  if (pair.posted - pair.freed == pair.limits.max_send_wr) {
    return broken("the send queue is full: only polling frees its slots", ENOMEM);
  }
  if (request.num_sge > int(pair.limits.max_send_sge)) return broken("too many segments", ENOMEM);
  if (has_empty_segment(request.sg_list, request.num_sge)) {
    return broken("a segment of length 0, which means 2 GiB", EINVAL);
  }
  const bool is_send = request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_SEND_WITH_IMM;
  if (pair.qp_type == IBV_QPT_UD && !is_send) return broken("UD can only send", EINVAL);
  SendRequest send{
      request, {request.sg_list, request.sg_list + request.num_sge}, {}, pair.posted + 1, {}};
  if ((request.send_flags & IBV_SEND_INLINE) != 0) {
    if (!is_send && request.opcode != IBV_WR_RDMA_WRITE) {
      return broken("only a send or write can be inline", EINVAL);
    }
    std::vector<std::byte>& bytes = send.inlined.emplace();
    for (const ibv_sge& segment : send.segments) {
      const auto* data = std::bit_cast<const std::byte*>(segment.addr);
      bytes.insert(bytes.end(), data, data + segment.length);
    }
    if (bytes.size() > pair.limits.max_inline_data) {
      return broken("more inline data than was granted", ENOMEM);
    }
  }
  if (call_fails()) return EIO;
  ++pair.posted;
  pair.waiting.push_back(std::move(send));
  return 0;
}

/// A write without a fence may land before an earlier read has fetched its bytes.
void let_write_overtake_read(QueuePair& pair) {
  if (pair.waiting.size() < 2 || pair.waiting[0].request.opcode != IBV_WR_RDMA_READ) return;
  SendRequest& next = pair.waiting[1];
  if (next.request.opcode == IBV_WR_RDMA_WRITE && (next.request.send_flags & IBV_SEND_FENCE) == 0 &&
      chance().fraction() < 0.5) {
    next.outcome = deliver(pair, next);
  }
}

/// False if its oldest request must wait.
bool finish_oldest(QueuePair& pair) {
  SendRequest& send = pair.waiting.front();
  if (pair.state == IBV_QPS_ERR) {
    send.outcome = IBV_WC_WR_FLUSH_ERR;
  } else if (op_fails()) {
    send.outcome = IBV_WC_RETRY_EXC_ERR;
  } else if (!send.outcome) {
    let_write_overtake_read(pair);
    send.outcome = deliver(pair, send);
  }
  if (!send.outcome) return false;
  const bool failed = *send.outcome != IBV_WC_SUCCESS;
  if (failed) pair.state = IBV_QPS_ERR;
  if (failed || pair.signals_all || (send.request.send_flags & IBV_SEND_SIGNALED) != 0) {
    ibv_wc completion{};
    completion.wr_id = send.request.wr_id;
    completion.status = *send.outcome;
    completion.qp_num = pair.qp_num;
    report(pair.send_cq, completion, send.number);
  }
  pair.waiting.pop_front();
  return true;
}

/// Each pair gets a random amount done, so that completions of different pairs come in any order.
void work() {
  for (const auto& [number, pair] : fabric().queue_pairs) {
    for (auto left = chance().next() % 8; left > 0 && !pair->waiting.empty(); --left) {
      if (!finish_oldest(*pair)) break;
    }
  }
}

}  // namespace

void report(ibv_cq* queue, ibv_wc completion, std::uint64_t frees) {
  auto& own = *static_cast<CompletionQueue*>(queue);
  if (completion.status != IBV_WC_SUCCESS) {
    // Only the id, status and queue pair are valid; the rest is made to mislead.
    completion.opcode = frees == 0 ? IBV_WC_SEND : IBV_WC_RECV;
    completion.byte_len = completion.imm_data = completion.wc_flags = ~0U;
  }
  if (own.entries.size() < std::size_t(own.cqe)) {
    own.entries.push_back({completion, frees});
  } else if (!own.overrun) {
    own.overrun = broken("the completion queue is overrun", true);
  }
}

int post_send(ibv_qp* pair, ibv_send_wr* first, ibv_send_wr** refused) {
  const Call call;
  for (*refused = first; *refused != nullptr; *refused = (*refused)->next) {
    if (const int error = enqueue(*static_cast<QueuePair*>(pair), **refused)) return error;
  }
  return 0;
}

int post_receive(ibv_srq* queue, ibv_recv_wr* first, ibv_recv_wr** refused) {
  const Call call;
  auto& own = *static_cast<ReceiveQueue*>(queue);
  for (*refused = first; *refused != nullptr; *refused = (*refused)->next) {
    const ibv_recv_wr& request = **refused;
    if (own.slots_used == own.limits.max_wr) return broken("the receive queue is full", ENOMEM);
    if (request.num_sge > int(own.limits.max_sge)) return broken("too many segments", EINVAL);
    if (has_empty_segment(request.sg_list, request.num_sge)) {
      return broken("a segment of length 0, which means 2 GiB", EINVAL);
    }
    ++own.slots_used;
    own.posted.push_back({request.wr_id, {request.sg_list, request.sg_list + request.num_sge}});
  }
  return 0;
}

int poll(ibv_cq* queue, int most, ibv_wc* out) {
  const Call call;
  work();
  auto& own = *static_cast<CompletionQueue*>(queue);
  if (own.overrun) return -EIO;
  int count = 0;
  for (; count < most && !own.entries.empty(); own.entries.pop_front()) {
    const auto& [completion, frees] = own.entries.front();
    QueuePair& pair = *fabric().queue_pairs.at(completion.qp_num);
    if (frees == 0) --static_cast<ReceiveQueue*>(pair.srq)->slots_used;
    pair.freed = std::max(pair.freed, frees);
    out[count++] = completion;
  }
  return count;
}

}  // namespace offpath::doubles::verbs
