#include "agent/machine.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "agent/sysfs.h"
#include "system/bluefield.h"
#include "system/failure.h"
#include "system/locked_memory.h"
#include "transport/backends.h"
#include "transport/rdma/ports.h"

namespace offpath::agent {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

json cpu_model() {
  json name = field("/proc/cpuinfo", "model name");
  const json part = field("/proc/cpuinfo", "CPU part");
  return name.is_null() && part.is_string() ? json("Arm part " + part.get<std::string>()) : name;
}

void add_cpus(json& machine) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const fs::path folder = text("/sys/devices/system/cpu/cpu{}", cpu);
    const json first_sibling = number(field(folder / "topology/thread_siblings_list"));
    if (!machine.contains("governor")) {
      machine["governor"] = field(folder / "cpufreq/scaling_governor");
    }
    machine["cpus"].push_back(cpu);
    machine["cores"].push_back(first_sibling.is_null() ? json(cpu) : first_sibling);
  }
}

/// A scalable function is not a PCI device itself, but the child of one.
json pci_field(const fs::path& device, const char* name) {
  json value = field(device / "device" / name);
  return value.is_null() ? field(device / "device/.." / name) : value;
}

void add_pci(json& entry, const fs::path& device) {
  entry["pcie_width"] = number(pci_field(device, "current_link_width"));
  entry["pcie_max_width"] = number(pci_field(device, "max_link_width"));
  entry["pci_address"] = field(device / "device/uevent", "PCI_SLOT_NAME");
  if (entry["pci_address"].is_null()) {
    entry["pci_address"] = field(device / "device/../uevent", "PCI_SLOT_NAME");
  }
  entry["pcie_speed"] = pci_field(device, "current_link_speed");
  entry["pcie_max_speed"] = pci_field(device, "max_link_speed");
  entry["numa_node"] = number(pci_field(device, "numa_node"));
  entry["local_cpus"] = pci_field(device, "local_cpulist");
}

json function_of(const fs::path& device) {
  std::error_code absent;
  if (fs::exists(device / "device/sfnum", absent)) return "scalable";
  if (fs::exists(device / "device/physfn", absent)) return "virtual";
  return fs::exists(device / "device/vendor", absent) ? json("physical") : json();
}

json numa_nodes() {
  json nodes = json::array();
  for (const fs::path& folder : entries_of("/sys/devices/system/node")) {
    const std::string name = folder.filename();
    if (!name.starts_with("node")) continue;
    nodes.push_back({{"node", number(name.substr(4))},
                     {"cpus", field(folder / "cpulist")},
                     {"distances", field(folder / "distance")}});
  }
  return nodes;
}

json rdma_devices() {
  json devices = json::array();
  for (const rdma::Port& port : rdma::list_ports()) {
    const fs::path folder = fs::path("/sys/class/infiniband") / port.device;
    json entry{{"name", port.device},
               {"model", port.model},
               {"function", function_of(folder)},
               {"firmware", port.firmware},
               {"port", port.number},
               {"state", port.active ? "active" : "down"},
               {"link_layer", port.ethernet ? "ethernet" : "infiniband"},
               {"mtu_bytes", port.mtu_bytes},
               {"link_bits_per_s",
                number(field(folder / "ports" / std::to_string(port.number) / "rate"), 1e9)},
               {"addresses", json::array()}};
    for (const rdma::Gid& gid : port.gids) {
      if (gid.roce_v2) entry["addresses"].push_back(rdma::to_text(gid.bytes));
    }
    add_pci(entry, folder);
    devices.push_back(entry);
  }
  return devices;
}

json interfaces() {
  ifaddrs* first = nullptr;
  getifaddrs(&first);
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::map<std::string, std::vector<std::string>> addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    std::array<char, NI_MAXHOST> host{};
    if (each->ifa_addr != nullptr && getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), host.data(),
                                                 host.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      addresses[each->ifa_name].emplace_back(host.data());
    }
  }
  json found = json::array();
  for (const auto& [name, own] : addresses) {
    const fs::path folder = fs::path("/sys/class/net") / name;
    json entry{{"name", name},
               {"addresses", own},
               {"mtu_bytes", number(field(folder / "mtu"))},
               {"link_bits_per_s", number(field(folder / "speed"), 1e6)}};
    add_pci(entry, folder);
    found.push_back(entry);
  }
  return found;
}

/// The file names of the loaded libraries that bear on results; they carry the versions.
json libraries() {
  json found = sdk_releases();
  found["compiler"] = __VERSION__;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::string file = line.substr(line.rfind('/') + 1);
    for (const char* name : {"libibverbs", "libmlx5", "libstdc++"}) {
      if (file.starts_with(name)) found[name] = file;
    }
  }
  std::array<char, 64> libc{};
  if (confstr(_CS_GNU_LIBC_VERSION, libc.data(), libc.size()) > 0) found["libc"] = libc.data();
  return found;
}

json tuning_variables() {
  json found = json::object();
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string variable = *each;
    const std::size_t equals = variable.find('=');
    if (variable.starts_with("MLX5_"))
      found[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  return found;
}

}  // namespace

json describe_machine() {
  utsname system{};
  uname(&system);
  const std::optional<std::size_t> locked = lock_limit();
  json machine{{"hostname", system.nodename},
               {"boot_id", field("/proc/sys/kernel/random/boot_id")},
               {"product", field("/sys/class/dmi/id/product_name")},
               {"architecture", system.machine},
               {"kernel", system.release},
               {"os", field("/etc/os-release", "PRETTY_NAME")},
               {"cpu_model", cpu_model()},
               {"page_bytes", sysconf(_SC_PAGESIZE)},
               {"memory_bytes", number(field("/proc/meminfo", "MemTotal"), 1024)},
               {"locked_memory_bytes", locked ? json(*locked) : json("unlimited")},
               {"numa_nodes", numa_nodes()},
               {"bluefield_image", field("/etc/mlnx-release")},
               {"huge_pages_free", number(field("/proc/meminfo", "HugePages_Free"))},
               {"transparent_huge_pages", field("/sys/kernel/mm/transparent_hugepage/enabled")},
               {"rdma_devices", rdma_devices()},
               {"interfaces", interfaces()},
               {"environment", tuning_variables()}};
  machine["bluefield_soc"] = on_bluefield_soc();
  add_cpus(machine);
  // Listing the devices has loaded their providers.
  machine["libraries"] = libraries();
  return machine;
}

}  // namespace offpath::agent
