#include "transport/dpdk/runtime.h"

#include <net/if.h>
#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_version.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <vector>

#include "system/failure.h"
#include "system/handles.h"
#include "transport/backends.h"
#include "transport/dpdk/device_name.h"

namespace offpath::dpdk {
namespace {

/// Enough for the packet buffers of a port with all its queues, at an MTU of 9,000.
constexpr std::size_t kMebibytes = 512;

bool has_huge_pages() {
  std::size_t kibibytes = 0;
  std::size_t pages = 0;
  std::ifstream memory("/proc/meminfo");
  for (std::string word; memory >> word;) {
    if (word == "HugePages_Free:") memory >> pages;
    if (word == "Hugepagesize:") memory >> kibibytes;
  }
  return pages * kibibytes >= kMebibytes << 10U;
}

bool has_scalable_functions() {
  std::error_code absent;
  const std::filesystem::directory_iterator devices("/sys/bus/auxiliary/devices", absent);
  return std::any_of(devices, {}, [](const std::filesystem::directory_entry& device) {
    return device.path().filename().string().starts_with("mlx5_core.sf.");
  });
}

/// Returns 0 or an error number. DPDK pins the thread that calls this, and lets it try only once.
int start_environment() {
  // Allowing only an address that no NIC has keeps DPDK away from the devices not asked for.
  std::vector<std::string> words{"offpath",
                                 text("--lcores=0@{}", sched_getcpu()),
                                 "--allow=0000:00:00.0",
                                 "--no-telemetry",
                                 "--file-prefix=offpath",
                                 "--log-level=*:warning"};
  // That holds for one bus only.
  if (has_scalable_functions()) words.emplace_back("--allow=auxiliary:");
  if (has_huge_pages()) {
    words.emplace_back("--in-memory");
  } else {
    words.insert(words.end(), {"--no-huge", "--no-shconf", "-m", std::to_string(kMebibytes)});
  }
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  rte_openlog_stream(stderr);
  const bool started = rte_eal_init(static_cast<int>(arguments.size()), arguments.data()) >= 0;
  return started || rte_errno == EALREADY ? 0 : rte_errno;
}

/// By name, since DPDK's own search cannot look on the bus of scalable functions.
std::optional<std::uint16_t> find_port(const std::string& device) {
  for (std::uint16_t port = rte_eth_find_next(0); port < RTE_MAX_ETHPORTS;
       port = rte_eth_find_next(port + 1)) {
    rte_eth_dev_info info{};
    if (rte_eth_dev_info_get(port, &info) == 0 &&
        (*info.dev_flags & RTE_ETH_DEV_REPRESENTOR) == 0 &&
        names_device(device, rte_dev_name(info.device))) {
      return port;
    }
  }
  return std::nullopt;
}

}  // namespace

void start_runtime() {
  static const int failure = std::async(std::launch::async, start_environment).get();
  if (failure != 0) fail("cannot start DPDK: {}", rte_strerror(failure));
}

std::uint16_t probe_port(const std::string& device) {
  start_runtime();
  std::optional<std::uint16_t> port = find_port(device);
  const int result = port ? 0 : rte_dev_probe(device.c_str());
  if (!port) port = find_port(device);
  if (!port) {
    // Drivers return -1 for any failure, which is not EPERM.
    fail(
        "DPDK cannot open {}: {}. Check the name and its arguments, and that its driver is "
        "installed.{}",
        device, result == -1 ? "its driver refused" : rte_strerror(result < 0 ? -result : ENODEV),
        geteuid() == 0 ? "" : " Most devices need root.");
  }
  return *port;
}

bool is_virtual_port(std::uint16_t port) {
  rte_eth_dev_info info{};
  return rte_eth_dev_info_get(port, &info) == 0 &&
         std::string_view(rte_bus_name(rte_dev_bus(info.device))) == "vdev";
}

std::uint32_t mtu_for(std::uint16_t port) {
  const FileDescriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  rte_eth_dev_info info{};
  ifreq request{};
  const bool known = !is_virtual_port(port) && rte_eth_dev_info_get(port, &info) == 0 &&
                     if_indextoname(info.if_index, request.ifr_name) != nullptr &&
                     ioctl(socket.get(), SIOCGIFMTU, &request) == 0;
  return known ? request.ifr_mtu : RTE_ETHER_MTU;
}

void register_thread() noexcept {
  struct Registration {
    bool done = rte_thread_register() == 0;
    ~Registration() {
      if (done) rte_thread_unregister();
    }
  };
  thread_local const Registration once;
}

}  // namespace offpath::dpdk

std::string offpath::dpdk_release() { return rte_version(); }
