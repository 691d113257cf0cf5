#include "agent/counters.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <fstream>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

#include "agent/sysfs.h"
#include "system/handles.h"

namespace offpath::agent {
namespace {

namespace fs = std::filesystem;
using Counters = std::map<std::string, std::uint64_t>;

/// A BlueField's are in hexadecimal.
void add_files(Counters& counters, const std::string& prefix, const fs::path& folder) {
  for (const fs::path& file : entries_of(folder)) {
    std::uint64_t value = 0;
    if (std::ifstream(file) >> std::setbase(0) >> value) {
      counters[prefix + file.filename().string()] = value;
    }
  }
}

/// What `ethtool -S` prints.
void add_ethtool(Counters& counters, const std::string& interface) {
  // The kernel fills in as many as it has by then, whatever it said before.
  constexpr std::size_t kSpare = 4096;
  const FileDescriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto ask = [&](void* command) {
    ifreq request{};
    interface.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char*>(command);
    return ioctl(socket.get(), SIOCETHTOOL, &request) == 0;
  };
  ethtool_drvinfo driver{};
  driver.cmd = ETHTOOL_GDRVINFO;
  if (!ask(&driver) || driver.n_stats == 0) return;
  std::vector<std::uint64_t> name_words((driver.n_stats + kSpare) * ETH_GSTRING_LEN / 8);
  std::vector<std::uint64_t> value_words(driver.n_stats + kSpare);
  auto* names = reinterpret_cast<ethtool_gstrings*>(name_words.data());
  auto* values = reinterpret_cast<ethtool_stats*>(value_words.data());
  names->cmd = ETHTOOL_GSTRINGS;
  names->string_set = ETH_SS_STATS;
  values->cmd = ETHTOOL_GSTATS;
  if (!ask(names) || !ask(values) || names->len != values->n_stats) return;
  const char* name = reinterpret_cast<const char*>(names->data);
  for (std::size_t i = 0; i < names->len; ++i, name += ETH_GSTRING_LEN) {
    counters["ethtool." + std::string(name, strnlen(name, ETH_GSTRING_LEN))] = value_words[1 + i];
  }
}

void add_tcp(Counters& counters) {
  std::ifstream table("/proc/net/snmp");
  for (std::string names, values; std::getline(table, names) && std::getline(table, values);) {
    std::istringstream each_name(names);
    std::istringstream each_value(values);
    for (std::string name, value; each_name >> name && each_value >> value;) {
      if (name == "RetransSegs") counters["tcp.retransmitted_segments"] = std::stoull(value);
    }
  }
}

}  // namespace

nlohmann::json read_counters(const nlohmann::json& request) {
  Counters counters;
  if (request.contains("device")) {
    const fs::path port = fs::path("/sys/class/infiniband") / request["device"].get<std::string>() /
                          "ports" / request.at("port").dump();
    add_files(counters, "rdma.", port / "hw_counters");
    add_files(counters, "port.", port / "counters");
  }
  if (request.contains("interface")) {
    const std::string interface = request["interface"];
    add_files(counters, "net.", fs::path("/sys/class/net") / interface / "statistics");
    add_ethtool(counters, interface);
  }
  if (request.value("tcp", false)) add_tcp(counters);
  for (const fs::path& monitor : entries_of("/sys/class/hwmon")) {
    if (field(monitor / "name") != "bfperf") continue;
    for (const fs::path& block : entries_of(monitor)) {
      const std::string name = block.filename();
      if (name.starts_with("pcie")) add_files(counters, name + ".", block);
    }
  }
  return {{"counters", counters}};
}

}  // namespace offpath::agent
