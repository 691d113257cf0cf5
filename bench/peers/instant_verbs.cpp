/// For LD_PRELOAD: a verbs device that moves no data, and on which every request is done at once.

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>

#undef ibv_query_port
#undef ibv_reg_mr

namespace {

struct Queue : ibv_cq {
  std::array<ibv_wc, 1024> entries;
  int count;
};

int post(ibv_qp* pair, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  auto& queue = *static_cast<Queue*>(pair->send_cq);
  for (; request != nullptr; request = request->next) {
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0) {
      queue.entries.at(queue.count++).wr_id = request->wr_id;
    }
  }
  return 0;
}

int poll(ibv_cq* from, int most, ibv_wc* out) {
  auto& queue = *static_cast<Queue*>(from);
  const int count = std::min(most, queue.count);
  // No call to memcpy, which would be counted as the caller's.
  for (int i = 0; i < queue.count; ++i) {
    (i < count ? out[i] : queue.entries[i - count]) = queue.entries[i];
  }
  queue.count -= count;
  return count;
}

template <class Object>
Object* create(ibv_context* context) {
  auto* object = new Object{};
  object->context = context;
  return object;
}

}  // namespace

ibv_device** ibv_get_device_list(int* num_devices) {
  static ibv_device device{{}, IBV_NODE_CA, IBV_TRANSPORT_IB, "instant", "", "", ""};
  static std::array<ibv_device*, 2> list{&device, nullptr};
  if (num_devices != nullptr) *num_devices = 1;
  return list.data();
}

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new ibv_context{};
  context->device = device;
  context->ops.post_send = post;
  context->ops.poll_cq = poll;
  return context;
}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  *device_attr = {};
  device_attr->max_cqe = device_attr->max_srq_wr = device_attr->max_qp_wr = 1 << 16;
  device_attr->max_sge = device_attr->max_qp_rd_atom = device_attr->max_qp_init_rd_atom = 16;
  device_attr->phys_port_cnt = 1;
  return 0;
}

int ibv_query_port(ibv_context* /*context*/, uint8_t /*port_num*/,
                   _compat_ibv_port_attr* port_attr) {
  auto& link = *reinterpret_cast<ibv_port_attr*>(port_attr);
  link.state = IBV_PORT_ACTIVE;
  link.active_mtu = link.max_mtu = IBV_MTU_4096;
  link.max_msg_sz = 1U << 30U;
  link.lid = link.gid_tbl_len = 1;
  link.link_layer = IBV_LINK_LAYER_INFINIBAND;
  return 0;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the library's name.
ssize_t _ibv_query_gid_table(ibv_context*, ibv_gid_entry* entries, size_t, uint32_t, size_t) {
  entries[0] = {{{1}}, 0, 1, IBV_GID_TYPE_IB, 0};
  return 1;
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  auto* pair = create<ibv_qp>(pd->context);
  pair->send_cq = qp_init_attr->send_cq;
  return pair;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return create<ibv_pd>(context); }
ibv_cq* ibv_create_cq(ibv_context* context, int, void*, ibv_comp_channel*, int) {
  return create<Queue>(context);
}
ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr*) { return create<ibv_srq>(pd->context); }
ibv_mr* ibv_reg_mr(ibv_pd* pd, void*, size_t, int) { return create<ibv_mr>(pd->context); }
ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void*, size_t, uint64_t, unsigned) {
  return create<ibv_mr>(pd->context);
}
const char* ibv_get_device_name(ibv_device* device) { return device->name; }
void ibv_free_device_list(ibv_device**) {}
int ibv_query_gid(ibv_context*, uint8_t, int, ibv_gid*) { return 0; }
int ibv_modify_qp(ibv_qp*, ibv_qp_attr*, int) { return 0; }
int ibv_destroy_qp(ibv_qp*) { return 0; }
int ibv_destroy_cq(ibv_cq*) { return 0; }
int ibv_destroy_srq(ibv_srq*) { return 0; }
int ibv_dereg_mr(ibv_mr*) { return 0; }
int ibv_dealloc_pd(ibv_pd*) { return 0; }
int ibv_close_device(ibv_context*) { return 0; }
