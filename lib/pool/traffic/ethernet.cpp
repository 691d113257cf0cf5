#include <rte_errno.h>
#include <rte_ethdev.h>

#include <atomic>
#include <mutex>

#include "packet/frame.h"
#include "pool/traffic/traffic.h"
#include "system/failure.h"
#include "transport/dpdk/runtime.h"

namespace offpath::pool {
namespace {

/// A whole DPDK port, with one queue each way. It stays open until the process ends.
class EthernetPort {
 public:
  enum Direction : std::uint8_t { receiving, sending };
  /// Packets wait here while flows move.
  static constexpr std::size_t kReceiveSlots = 4096;

  /// One at a time may have each direction.
  class Claim {
   public:
    Claim(const std::string& device, Direction direction) : direction_(direction) {
      static std::mutex mutex;
      static auto& ports = *new std::map<std::uint16_t, EthernetPort>;
      const std::scoped_lock lock(mutex);
      const std::uint16_t probed = dpdk::probe_port(device);
      port_ = &ports.try_emplace(probed, probed, device).first->second;
      if (device.find(',') != std::string::npos && device != port_->device_)
        fail("that port stays open as {} until its node ends: use another name", port_->device_);
      if (port_->is_claimed_[direction].exchange(true)) fail("another application has {}", device);
    }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { port_->is_claimed_[direction_] = false; }

    EthernetPort* operator->() const noexcept { return port_; }

   private:
    EthernetPort* port_ = nullptr;
    Direction direction_;
  };

  EthernetPort(std::uint16_t its_id, const std::string& device)
      : id(its_id), mtu(dpdk::mtu_for(id)), device_(device) {
    const auto check = [&](int result, std::string_view action) {
      if (result != 0) fail("{}: cannot {}: {}", device, action, rte_strerror(std::abs(result)));
    };
    rte_eth_conf plain{};
    plain.rxmode.mtu = mtu;
    const std::size_t longest = mtu + RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN;
    check(rte_eth_dev_configure(id, 1, 1, &plain), "configure it");
    std::uint16_t receive_slots = kReceiveSlots;
    std::uint16_t send_slots = 1024;
    check(rte_eth_dev_adjust_nb_rx_tx_desc(id, &receive_slots, &send_slots), "size its queues");
    const std::size_t room = RTE_PKTMBUF_HEADROOM + longest + RTE_ETHER_CRC_LEN + kMaxGrowthBytes;
    pool = rte_pktmbuf_pool_create(text("offpath-pool{}", id).c_str(), 16'383, 256, 0,
                                   std::max<std::size_t>(room, RTE_MBUF_DEFAULT_BUF_SIZE),
                                   SOCKET_ID_ANY);
    check(pool == nullptr ? rte_errno : 0, "allocate packet buffers");
    const auto node = static_cast<unsigned>(SOCKET_ID_ANY);
    check(rte_eth_rx_queue_setup(id, 0, receive_slots, node, nullptr, pool), "make a queue");
    check(rte_eth_tx_queue_setup(id, 0, send_slots, node, nullptr), "make a queue");
    check(rte_eth_dev_start(id), "start it");
    const int result = rte_eth_promiscuous_enable(id);
    check(result == -ENOTSUP ? 0 : result, "take packets for all addresses");
  }

  std::uint16_t id;
  std::uint32_t mtu;
  rte_mempool* pool = nullptr;
  bool has_been_read = false;

 private:
  std::string device_;
  std::array<std::atomic<bool>, 2> is_claimed_{};
};

class PortReceiver final : public Source {
 public:
  explicit PortReceiver(const std::string& device) : port_(device, EthernetPort::receiving) {
    if (port_->has_been_read) discard_waiting();
    missed_before_ = missed();
  }

  bool receive(Burst& burst, std::size_t most) override {
    dpdk::enter_thread();
    port_->has_been_read = true;
    std::array<rte_mbuf*, Burst::kPackets> buffers;
    const std::size_t count = rte_eth_rx_burst(port_->id, 0, buffers.data(), most);
    const Nanos time = count > 0 ? read_clock(CLOCK_REALTIME) : 0;
    for (std::size_t i = 0; i < count; ++i) {
      rte_mbuf* its = buffers[i];
      burst.origins[i].buffer = its;
      const bool fits = its->nb_segs == 1 && rte_pktmbuf_tailroom(its) >= kMaxGrowthBytes;
      Packet& packet =
          burst.add_in_place(rte_pktmbuf_mtod(its, std::byte*), fits ? its->data_len : SIZE_MAX);
      packet.time_ns = time;
      packet.parse();
    }
    return true;
  }

  void release(Burst& burst) override {
    for (const Burst::Origin& each : std::span(burst.origins).first(burst.packets().size()))
      rte_pktmbuf_free(static_cast<rte_mbuf*>(each.buffer));
  }

  [[nodiscard]] std::uint64_t missed() const noexcept override {
    rte_eth_stats counts{};
    return rte_eth_stats_get(port_->id, &counts) == 0 ? counts.imissed - missed_before_ : 0;
  }

 private:
  /// They came for the application that had the port before.
  void discard_waiting() const noexcept {
    dpdk::enter_thread();
    std::array<rte_mbuf*, Burst::kPackets> buffers;
    for (std::size_t i = 0; i < EthernetPort::kReceiveSlots; i += buffers.size()) {
      rte_pktmbuf_free_bulk(buffers.data(),
                            rte_eth_rx_burst(port_->id, 0, buffers.data(), buffers.size()));
    }
  }

  EthernetPort::Claim port_;
  std::uint64_t missed_before_ = 0;
};

class PortSender final : public Sink {
 public:
  PortSender(const std::string& device, bool takes_buffers)
      : port_(device, EthernetPort::sending), takes_buffers_(takes_buffers) {}

  void send(Burst& burst) override {
    dpdk::enter_thread();
    std::array<rte_mbuf*, Burst::kPackets> buffers;
    std::array<Packet*, Burst::kPackets> owners;
    std::size_t count = 0;
    for (std::size_t i = 0; i < burst.packets().size(); ++i) {
      Packet& packet = burst.packets()[i];
      if (is_dropped(packet)) continue;
      if ((buffers[count] = buffer_for(packet, burst.origins[i])) != nullptr)
        owners[count++] = &packet;
    }
    std::size_t sent = rte_eth_tx_burst(port_->id, 0, buffers.data(), count);
    // A full queue is waited for, and a link that is down is not.
    for (const Nanos end = sent < count ? now() + kMillisecond : 0; sent < count && now() < end;)
      sent += rte_eth_tx_burst(port_->id, 0, &buffers[sent], count - sent);
    for (; sent < count; ++sent) {
      owners[sent]->drop(Reason::unsent);
      rte_pktmbuf_free(buffers[sent]);
    }
  }

 private:
  /// Null if the packet has been dropped.
  rte_mbuf* buffer_for(Packet& packet, Burst::Origin& origin) const noexcept {
    const std::size_t size = packet.frame().size();
    const bool fits =
        size <= port_->mtu || size <= port_->mtu + packet::link_header_bytes(packet.frame());
    rte_mbuf* its = nullptr;
    if (fits && takes_buffers_) {
      its = static_cast<rte_mbuf*>(std::exchange(origin.buffer, nullptr));
    } else if (fits && (its = rte_pktmbuf_alloc(port_->pool)) != nullptr) {
      copy_to(packet.frame(), rte_pktmbuf_mtod(its, std::byte*));
    }
    if (its == nullptr) {
      packet.drop(fits ? Reason::unsent : Reason::too_long);
    } else {
      its->pkt_len = its->data_len = packet.frame().size();
    }
    return its;
  }

  EthernetPort::Claim port_;
  bool takes_buffers_;
};

}  // namespace

std::unique_ptr<Source> receive_from_port(const std::string& device) {
  return std::make_unique<PortReceiver>(device);
}

std::unique_ptr<Sink> send_to_port(const std::string& device, bool takes_buffers) {
  return std::make_unique<PortSender>(device, takes_buffers);
}

}  // namespace offpath::pool
