#include "agent/machine.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "system/failure.h"
#include "transport/rdma/ports.h"

namespace offpath::agent {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// What follows `prefix` on the first line that starts with it, without separators and quotes.
json field(const fs::path& file, std::string_view prefix = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    const std::size_t start = line.find_first_not_of(" \t:=\"", prefix.size());
    if (line.starts_with(prefix) && start != std::string::npos) {
      return line.substr(start, line.find_last_not_of(" \t\"") + 1 - start);
    }
  }
  return nullptr;
}

/// The number that `digits` starts with, times `scale`. Linux says "unknown" with a negative one.
json number(const json& digits, double scale = 1) {
  if (!digits.is_string()) return nullptr;
  const char* start = digits.get_ref<const std::string&>().c_str();
  char* end = nullptr;
  const double value = std::strtod(start, &end);
  return end == start || value < 0 ? json() : json(static_cast<std::uint64_t>(value * scale));
}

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
  entry["pcie_speed"] = pci_field(device, "current_link_speed");
  entry["numa_node"] = number(pci_field(device, "numa_node"));
  entry["local_cpus"] = pci_field(device, "local_cpulist");
}

json rdma_devices() {
  json devices = json::array();
  for (const rdma::Port& port : rdma::list_ports()) {
    const fs::path folder = fs::path("/sys/class/infiniband") / port.device;
    json entry{{"name", port.device},
               {"model", port.model},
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
  json found{{"compiler", __VERSION__}};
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
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  json machine{{"hostname", system.nodename},
               {"boot_id", field("/proc/sys/kernel/random/boot_id")},
               {"product", field("/sys/class/dmi/id/product_name")},
               {"architecture", system.machine},
               {"kernel", system.release},
               {"os", field("/etc/os-release", "PRETTY_NAME")},
               {"cpu_model", cpu_model()},
               {"page_bytes", sysconf(_SC_PAGESIZE)},
               {"memory_bytes", number(field("/proc/meminfo", "MemTotal"), 1024)},
               {"locked_memory_bytes",
                locked.rlim_cur == RLIM_INFINITY ? json("unlimited") : json(locked.rlim_cur)},
               {"huge_pages_free", number(field("/proc/meminfo", "HugePages_Free"))},
               {"transparent_huge_pages", field("/sys/kernel/mm/transparent_hugepage/enabled")},
               {"rdma_devices", rdma_devices()},
               {"interfaces", interfaces()},
               {"environment", tuning_variables()}};
  add_cpus(machine);
  // Listing the devices has loaded their providers.
  machine["libraries"] = libraries();
  return machine;
}

}  // namespace offpath::agent
