/// A queue pair's way from reset to ready.

#include <cerrno>

#include "doubles/verbs/objects.h"

using namespace offpath::doubles;
using namespace offpath::doubles::verbs;

bool offpath::doubles::verbs::is_routable(const Device& from, const ibv_ah_attr& route) {
  if (route.port_num != 1) return broken("an address names no port", false);
  if (route.is_global == 0) {
    return !(from.ethernet() || from.card.needs_global_route) ||
           broken("an address lacks the global route that its port needs", false);
  }
  return route.grh.sgid_index < from.gids.size() || broken("an address has an empty GID", false);
}

namespace {

/// Exactly the attributes that the step takes, as in the kernel's table.
int required_mask(const QueuePair& pair, ibv_qp_state next) {
  const bool reliable = pair.qp_type == IBV_QPT_RC;
  if (next == IBV_QPS_INIT) {
    return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (reliable ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  }
  if (next == IBV_QPS_RTR && reliable) {
    return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  }
  if (next != IBV_QPS_RTS) return 0;
  return IBV_QP_SQ_PSN |
         (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC
                   : 0);
}

int apply(QueuePair& pair, const ibv_qp_attr& wanted, int mask) {
  const Device& device = device_of(&pair);
  ibv_qp_attr& own = pair.attributes;
  const auto has = [&](int attribute) { return (mask & attribute) != 0; };
  if ((has(IBV_QP_MAX_DEST_RD_ATOMIC) && wanted.max_dest_rd_atomic > device.card.max_reads) ||
      (has(IBV_QP_MAX_QP_RD_ATOMIC) && wanted.max_rd_atomic > device.card.max_reads)) {
    return broken("more outstanding reads than the device allows", EINVAL);
  }
  if (has(IBV_QP_PATH_MTU) && bytes_of(wanted.path_mtu) > device.card.mtu) {
    return broken("a path MTU above the port's active MTU", EINVAL);
  }
  if (has(IBV_QP_QKEY) && (wanted.qkey >> 31U) != 0) return broken("a privileged Q_Key", EPERM);
  if (has(IBV_QP_AV) && !is_routable(device, wanted.ah_attr)) return EINVAL;

  if (has(IBV_QP_ACCESS_FLAGS)) own.qp_access_flags = wanted.qp_access_flags;
  if (has(IBV_QP_QKEY)) own.qkey = wanted.qkey;
  if (has(IBV_QP_AV)) {
    own.ah_attr = wanted.ah_attr;
    own.path_mtu = wanted.path_mtu;
    own.dest_qp_num = wanted.dest_qp_num;
    own.rq_psn = wanted.rq_psn;
    own.max_dest_rd_atomic = wanted.max_dest_rd_atomic;
  }
  if (has(IBV_QP_SQ_PSN)) {
    own.sq_psn = wanted.sq_psn;
    own.rnr_retry = wanted.rnr_retry;
    own.max_rd_atomic = wanted.max_rd_atomic;
  }
  pair.state = wanted.qp_state;
  return 0;
}

}  // namespace

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  const Call call;
  auto& pair = *static_cast<QueuePair*>(qp);
  const ibv_qp_state next = attr->qp_state;
  if (next != IBV_QPS_ERR && next != pair.state + 1) return broken("a state is skipped", EINVAL);
  if (attr_mask != (IBV_QP_STATE | required_mask(pair, next))) {
    return broken("a change of state has the wrong attributes", EINVAL);
  }
  if (next != IBV_QPS_ERR && call_fails()) return ETIMEDOUT;
  return apply(pair, *attr, attr_mask);
}
