/// DPDK's environment, which a process has once and keeps.
#pragma once

#include <rte_lcore.h>

#include <cstdint>
#include <string>

namespace offpath::dpdk {

/// Starts the environment if need be, with no device. That of a program that has started DPDK
/// itself is used as it is. Throws `Error`.
void start_runtime();

/// The same, then returns the port of a device named as for DPDK's `-a` or `--vdev`.
std::uint16_t probe_port(const std::string& device);

bool is_virtual_port(std::uint16_t port);
/// To configure it with. mlx5 sets the interface's MTU to that, so it is what the kernel and RoCE
/// already use.
std::uint32_t mtu_for(std::uint16_t port);

void register_thread() noexcept;

/// Only a thread that DPDK knows has a cache of packet buffers.
inline void enter_thread() noexcept {
  if (rte_lcore_id() == LCORE_ID_ANY) [[unlikely]]
    register_thread();
}

}  // namespace offpath::dpdk
