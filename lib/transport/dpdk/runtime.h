/// DPDK's environment, which a process has once and keeps.
#pragma once

#include <rte_lcore.h>

#include <cstdint>
#include <string>

namespace offpath::dpdk {

/// Starts the environment if need be, and returns the port of a device named as for DPDK's `-a` or
/// `--vdev`. The environment of a program that has started DPDK itself is used as it is.
std::uint16_t probe_port(const std::string& device);

void register_thread() noexcept;

/// Only a thread that DPDK knows has a cache of packet buffers.
inline void enter_thread() noexcept {
  if (rte_lcore_id() == LCORE_ID_ANY) [[unlikely]]
    register_thread();
}

}  // namespace offpath::dpdk
