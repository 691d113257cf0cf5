#pragma once

#include <rte_ethdev.h>
#include <rte_flow.h>

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "system/handles.h"
#include "transport/dpdk/turns.h"

namespace offpath::dpdk {

inline constexpr std::uint16_t kBurst = 32;

/// A DPDK port, shared by the endpoints of a process, each of which has a UDP port on it.
///
/// A NIC that can isolate flows, as mlx5 can, steers each UDP port to a queue of its own and leaves
/// all other traffic to the kernel. Other devices have one queue, which endpoints take in turns,
/// handing over what they find for each other.
class Port {
 public:
  /// An endpoint's place on the port.
  class Socket {
   public:
    /// Both in network byte order.
    Socket(Port& port, std::uint32_t address, std::uint16_t udp_port);
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;
    ~Socket();

    /// Returns how many packets it has taken over.
    std::uint16_t send(rte_mbuf** packets, std::uint16_t count) noexcept;
    /// Always asks for a whole burst, since vectorized drivers return nothing for less.
    std::uint16_t receive(std::span<rte_mbuf*, kBurst> packets) noexcept;

    /// Throws unless the port runs and its packets come here.
    void activate();

   private:
    std::uint16_t keep_own(std::span<rte_mbuf*> packets) noexcept;

    Port& port_;
    std::uint32_t address_;
    std::uint16_t udp_port_;
    std::uint16_t queue_ = 0;
    rte_flow* rule_ = nullptr;
    /// What others have found for it.
    Handle<rte_ring, rte_ring_free> handed_over_;
  };

  /// It stays open until the process ends.
  static Port& open(const std::string& device);

  explicit Port(const std::string& device);

  [[nodiscard]] rte_mempool* pool() const noexcept { return pool_; }
  [[nodiscard]] rte_ether_addr mac() const noexcept { return mac_; }
  [[nodiscard]] bool is_virtual() const noexcept { return is_virtual_; }
  void await_link() const;

 private:
  void create_pool(std::size_t buffers, std::uint32_t mtu);
  int try_to_start() noexcept;
  void seat(Socket*& place, Socket* socket) noexcept;
  void check(int result, std::string_view action) const;

  std::string device_;
  std::uint16_t id_;
  bool steers_ = false;
  bool is_virtual_ = false;
  bool started_ = false;
  rte_ether_addr mac_{};
  rte_mempool* pool_ = nullptr;
  /// By queue, where the port steers. Changed under `set_up_`, with the turn to receive.
  std::vector<Socket*> sockets_;
  std::mutex set_up_;
  std::size_t users_ = 0;
  Turns receiving_;
  Turns sending_;
};

}  // namespace offpath::dpdk
