#include "transport/rdma/device.h"

#include <cerrno>
#include <cstring>

#include "system/failure.h"
#include "system/locked_memory.h"

namespace offpath::rdma {
namespace {

using Context = Handle<ibv_context, ibv_close_device>;

class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_)) {}

  [[nodiscard]] std::span<ibv_device*> devices() const noexcept {
    return {list_.get(), list_ ? static_cast<std::size_t>(count_) : 0};
  }

 private:
  int count_ = 0;
  Handle<ibv_device*, ibv_free_device_list> list_;
};

std::vector<Gid> read_gids(ibv_context* context, int port, std::size_t table_entries) {
  std::vector<ibv_gid_entry> entries(table_entries);
  const ssize_t count = ibv_query_gid_table(context, entries.data(), entries.size(), 0);
  entries.resize(std::max<ssize_t>(count, 0));
  std::vector<Gid> gids;
  for (const ibv_gid_entry& entry : entries) {
    if (static_cast<int>(entry.port_num) != port) continue;
    Gid& gid = gids.emplace_back();
    gid.index = static_cast<int>(entry.gid_index);
    gid.roce_v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
    std::memcpy(gid.bytes.data(), entry.gid.raw, gid.bytes.size());
  }
  return gids;
}

void add_ports(ibv_device* device, std::vector<Port>& ports) {
  const Context context(ibv_open_device(device));
  ibv_device_attr limits{};
  if (!context || ibv_query_device(context.get(), &limits) != 0) return;
  const std::string name = ibv_get_device_name(device);
  for (int number = 1; number <= limits.phys_port_cnt; ++number) {
    ibv_port_attr link{};
    if (ibv_query_port(context.get(), number, &link) != 0) continue;
    const auto table_entries = static_cast<std::size_t>(link.gid_tbl_len) * limits.phys_port_cnt;
    ports.push_back({.device = name,
                     .number = number,
                     .model = model_name(limits.vendor_id, limits.vendor_part_id, name),
                     .firmware = limits.fw_ver,
                     .active = link.state == IBV_PORT_ACTIVE,
                     .ethernet = link.link_layer == IBV_LINK_LAYER_ETHERNET,
                     .mtu_bytes = mtu_bytes(link.active_mtu),
                     .gids = read_gids(context.get(), number, table_entries)});
  }
}

}  // namespace

std::vector<Port> list_ports() {
  const DeviceList list;
  std::vector<Port> ports;
  for (ibv_device* device : list.devices()) add_ports(device, ports);
  return ports;
}

Device::Device(const EndpointOptions& options) : attachment_(choose_port(list_ports(), options)) {
  const DeviceList list;
  errno = ENODEV;
  for (ibv_device* device : list.devices()) {
    if (port().device == ibv_get_device_name(device)) context_.reset(ibv_open_device(device));
  }
  if (!context_) fail_to("open it", errno);
  if (const int error = ibv_query_device(context(), &limits_)) fail_to("query it", error);
  if (const int error = ibv_query_port(context(), port().number, &link_)) {
    fail_to("query its port", error);
  }
  domain_.reset(ibv_alloc_pd(context()));
  if (!domain_) fail_to("allocate a protection domain", errno);
}

MemoryRegion Device::register_memory(std::span<std::byte> memory, Access access) const {
  unsigned flags = IBV_ACCESS_LOCAL_WRITE;
  if (access.read) flags |= IBV_ACCESS_REMOTE_READ;
  if (access.write) flags |= IBV_ACCESS_REMOTE_WRITE;
  if (access.atomic && limits_.atomic_cap != IBV_ATOMIC_NONE) flags |= IBV_ACCESS_REMOTE_ATOMIC;
  // An optional flag: a kernel or device that lacks it ignores it.
  if (access.relaxed_ordering) flags |= IBV_ACCESS_RELAXED_ORDERING;
  MemoryRegion region(ibv_reg_mr_iova2(domain(), memory.data(), memory.size(),
                                       reinterpret_cast<std::uintptr_t>(memory.data()), flags));
  if (!region) {
    const int error = errno;
    fail_to("register " + size_text(memory.size()), error, memory.size());
  }
  return region;
}

void Device::fail_to(const std::string& action, int error, std::size_t bytes) const {
  const bool may_be_limit = error == ENOMEM || error == EPERM;
  const std::optional<std::string> cause = may_be_limit ? lock_limit_hit(bytes) : std::nullopt;
  fail("{}: cannot {}: {}", port().device, action, cause.value_or(error_text(error)));
}

}  // namespace offpath::rdma
