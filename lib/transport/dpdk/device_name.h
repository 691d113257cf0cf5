#pragma once

#include <strings.h>

#include <string>

namespace offpath::dpdk {

/// Whether `wanted`, which may have a bus before it and arguments after, is what DPDK calls `name`.
inline bool names_device(std::string wanted, const std::string& name) {
  wanted = wanted.substr(0, wanted.find(','));
  for (const std::string bus : {"auxiliary:", "pci:", "vdev:"}) {
    if (wanted.starts_with(bus)) wanted.erase(0, bus.size());
  }
  return strcasecmp(name.c_str(), wanted.c_str()) == 0 ||
         strcasecmp(name.c_str(), ("0000:" + wanted).c_str()) == 0;
}

}  // namespace offpath::dpdk
