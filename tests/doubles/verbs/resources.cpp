/// Making and destroying everything but queue pairs' states.

#include <sys/resource.h>

#include <cerrno>

#include "doubles/verbs/objects.h"

using namespace offpath::doubles;
using namespace offpath::doubles::verbs;

namespace {

std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

template <class Object>
Object* create_in(ibv_context* context) {
  auto* object = new Object{};
  object->context = context;
  ++static_cast<Context*>(context)->users;
  return object;
}

template <class Object>
Object* create_in(ibv_pd* domain) {
  auto* object = create_in<Object>(domain->context);
  object->pd = domain;
  ++static_cast<Domain*>(domain)->users;
  return object;
}

template <class Object>
int destroy(Object* object) {
  if constexpr (requires { object->users; }) {
    if (object->users > 0) return broken("an object is destroyed while in use", EBUSY);
  }
  if constexpr (requires { object->pd; }) --static_cast<Domain*>(object->pd)->users;
  --static_cast<Context*>(object->context)->users;
  delete object;
  return 0;
}

}  // namespace

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const Call call;
  if (call_fails()) return refuse(ENOMEM);
  return create_in<Domain>(context);
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const Call call;
  return destroy(static_cast<Domain*>(pd));
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t /*iova*/,
                         unsigned access) {
  const Call call;
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0 &&
      (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return broken("remote write or atomic access without local write", refuse(EINVAL));
  }
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  if (call_fails() ||
      (device_of(pd).card.limits_locking && fabric().locked_bytes + length > locked.rlim_cur)) {
    return refuse(ENOMEM);
  }
  fabric().locked_bytes += length;
  auto* memory = create_in<Memory>(pd);
  memory->addr = addr;
  memory->length = length;
  memory->access = access;
  memory->lkey = fabric().next_number += 0x100;
  memory->rkey = memory->lkey | kRemoteKeyBit;
  return fabric().memory[memory->lkey] = memory;
}

int ibv_dereg_mr(ibv_mr* mr) {
  const Call call;
  fabric().locked_bytes -= mr->length;
  fabric().memory.erase(mr->lkey);
  return destroy(static_cast<Memory*>(mr));
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* /*cq_context*/,
                      ibv_comp_channel* /*channel*/, int /*comp_vector*/) {
  const Call call;
  if (call_fails()) return refuse(ENOMEM);
  auto* queue = create_in<CompletionQueue>(context);
  // Not rounded up, which on mlx5 can hide a queue that is too small.
  queue->cqe = cqe;
  return queue;
}

int ibv_destroy_cq(ibv_cq* cq) {
  const Call call;
  return destroy(static_cast<CompletionQueue*>(cq));
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  const Call call;
  if (call_fails()) return refuse(ENOMEM);
  auto* queue = create_in<ReceiveQueue>(pd);
  queue->limits = srq_init_attr->attr;
  return queue;
}

int ibv_destroy_srq(ibv_srq* srq) {
  const Call call;
  return destroy(static_cast<ReceiveQueue*>(srq));
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  const Call call;
  if (!is_routable(device_of(pd), *attr)) return refuse(EINVAL);
  if (call_fails()) return refuse(ENOMEM);
  auto* route = create_in<Route>(pd);
  route->to = *attr;
  return route;
}

int ibv_destroy_ah(ibv_ah* ah) {
  const Call call;
  return destroy(static_cast<Route*>(ah));
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const Call call;
  const ibv_qp_init_attr& wanted = *qp_init_attr;
  Device& device = device_of(pd);
  if (wanted.cap.max_inline_data > unsigned(device.card.max_inline)) return refuse(EINVAL);
  if (call_fails() || device.queue_pairs == device.card.max_queue_pairs) return refuse(ENOMEM);
  ++device.queue_pairs;
  auto* pair = create_in<QueuePair>(pd);
  pair->qp_type = wanted.qp_type;
  pair->send_cq = wanted.send_cq;
  pair->recv_cq = wanted.recv_cq;
  pair->srq = wanted.srq;
  pair->limits = wanted.cap;
  pair->signals_all = wanted.sq_sig_all != 0;
  pair->qp_num = ++fabric().next_number;
  ++static_cast<CompletionQueue*>(pair->send_cq)->users;
  ++static_cast<ReceiveQueue*>(pair->srq)->users;
  return fabric().queue_pairs[pair->qp_num] = pair;
}

int ibv_destroy_qp(ibv_qp* qp) {
  const Call call;
  --device_of(qp).queue_pairs;
  --static_cast<CompletionQueue*>(qp->send_cq)->users;
  --static_cast<ReceiveQueue*>(qp->srq)->users;
  // mlx5 drops the pair's unpolled completions, those of receives too.
  for (ibv_cq* queue : {qp->send_cq, qp->recv_cq}) {
    std::erase_if(static_cast<CompletionQueue*>(queue)->entries, [&](const auto& entry) {
      if (entry.completion.qp_num != qp->qp_num) return false;
      if (entry.frees == 0) --static_cast<ReceiveQueue*>(qp->srq)->slots_used;
      return true;
    });
  }
  fabric().queue_pairs.erase(qp->qp_num);
  return destroy(static_cast<QueuePair*>(qp));
}
