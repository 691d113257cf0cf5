/// The cards, and what can be asked of them.

#include <arpa/inet.h>

#include <bit>
#include <cstring>
#include <sstream>

#include "doubles/verbs/objects.h"

#undef ibv_query_port

namespace offpath::doubles {
namespace verbs {
namespace {

Card parse_card(const std::string& description) {
  Card card;
  const std::map<std::string, int*> numbers{{"lid", &card.lid},
                                            {"mtu", &card.mtu},
                                            {"wire_mtu", &card.wire_mtu},
                                            {"max_queue_pairs", &card.max_queue_pairs},
                                            {"part", &card.part}};
  const std::map<std::string, bool*> flags{{"active", &card.active},
                                           {"v2_only", &card.v2_only},
                                           {"limits_locking", &card.limits_locking}};
  std::istringstream fields(description);
  for (std::string key, value;
       std::getline(fields, key, '=') && std::getline(fields, value, ',');) {
    if (key == "name" || key == "address") {
      (key == "name" ? card.name : card.address) = value;
    } else if (flags.contains(key)) {
      *flags.at(key) = value == "1";
    } else {
      *numbers.at(key) = std::stoi(value, nullptr, 0);
    }
  }
  return card;
}

void add_device(std::deque<Device>& devices, const Card& card) {
  Device& device = devices.emplace_back();
  device.card = card;
  card.name.copy(device.name, sizeof device.name - 1);
  const auto add_gid = [&](const std::string& address, ibv_gid_type type) {
    ibv_gid_entry& entry = device.gids.emplace_back();
    inet_pton(AF_INET6, address.c_str(), entry.gid.raw);
    entry.gid_index = device.gids.size() - 1;
    entry.port_num = 1;
    entry.gid_type = type;
  };
  const std::string link_local = "fe80::" + std::to_string(devices.size());
  if (!device.ethernet()) return add_gid(link_local, IBV_GID_TYPE_IB);
  for (const std::string& address : {link_local, "::ffff:" + card.address}) {
    if (!card.v2_only) add_gid(address, IBV_GID_TYPE_ROCE_V1);
    add_gid(address, IBV_GID_TYPE_ROCE_V2);
  }
}

}  // namespace

Fabric& fabric() {
  static Fabric one = [] {
    Fabric made;
    std::istringstream cards(variable("VERBS_DOUBLE"));
    for (std::string card; std::getline(cards, card, ';');)
      add_device(made.devices, parse_card(card));
    return made;
  }();
  return one;
}

}  // namespace verbs

void set_cards(const std::vector<Card>& cards) {
  const Call call;
  verbs::fabric().devices.clear();
  for (const Card& card : cards) verbs::add_device(verbs::fabric().devices, card);
}

}  // namespace offpath::doubles

using namespace offpath::doubles;
using namespace offpath::doubles::verbs;

ibv_device** ibv_get_device_list(int* num_devices) {
  const Call call;
  auto** list = new ibv_device* [fabric().devices.size() + 1] {};
  int count = 0;
  for (Device& device : fabric().devices) list[count++] = &device;
  if (num_devices != nullptr) *num_devices = count;
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
  const Call call;
  auto* context = new Context{};
  context->device = device;
  context->ops.post_send = post_send;
  context->ops.post_srq_recv = post_receive;
  context->ops.poll_cq = poll;
  return context;
}

int ibv_close_device(ibv_context* context) {
  const Call call;
  auto* own = static_cast<Context*>(context);
  if (own->users > 0) return broken("a device is closed while in use", -1);
  delete own;
  return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  const Card& card = static_cast<Device*>(context->device)->card;
  ibv_device_attr& limits = *device_attr = {};
  std::strncpy(limits.fw_ver, "test double", sizeof limits.fw_ver);
  limits.vendor_id = 0x02c9;
  limits.vendor_part_id = card.part;
  // A card may claim far more than it then gives.
  limits.max_qp = 1 << 17;
  limits.max_qp_wr = 32768;
  limits.max_sge = 30;
  limits.max_cqe = (1 << 22) - 1;
  limits.max_srq_wr = 32767;
  limits.max_srq_sge = 31;
  limits.max_qp_rd_atom = limits.max_qp_init_rd_atom = card.max_reads;
  limits.atomic_cap = IBV_ATOMIC_HCA;
  limits.phys_port_cnt = 1;
  return 0;
}

int ibv_query_port(ibv_context* context, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  const auto& device = *static_cast<Device*>(context->device);
  if (port_num != 1) return EINVAL;
  auto& link = *reinterpret_cast<ibv_port_attr*>(port_attr);
  link.state = device.card.active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  link.max_mtu = IBV_MTU_4096;
  link.active_mtu = static_cast<ibv_mtu>(std::countr_zero(unsigned(device.card.mtu)) - 7);
  link.gid_tbl_len = 255;
  link.max_msg_sz = 1U << 30U;
  link.lid = device.card.lid;
  link.link_layer = device.ethernet() ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  link.flags = device.card.needs_global_route ? IBV_QPF_GRH_REQUIRED : 0;
  return 0;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the library's name.
ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t max_entries,
                             std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
  const auto& gids = static_cast<Device*>(context->device)->gids;
  if (gids.size() > max_entries) return -EINVAL;
  return std::copy(gids.begin(), gids.end(), entries) - entries;
}
