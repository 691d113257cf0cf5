/// What DPDK's crypto and compress devices have in common.
#pragma once

#include <rte_mbuf.h>

#include "accel/candidate.h"
#include "system/handles.h"

namespace offpath::accel {

inline constexpr std::uint16_t kQueues = 16;
inline constexpr std::uint32_t kDescriptors = 2 * kMaxBatch;

struct Device {
  std::uint8_t id = 0;
  std::string driver;
  bool hardware = false;
  /// Configures and starts it, and returns the number of its queues. Throws `Error`.
  std::uint16_t (*start)(std::uint8_t id) = nullptr;
};

/// One kind of device, and how to come by one.
struct DeviceClass {
  /// What makes an mlx5 card show one.
  std::string_view card_arguments;
  std::span<const std::string_view> software_drivers;
  std::vector<Device> (*list)();
  std::unique_ptr<Engine> (*make)(const Device&, const Options&);
};

const DeviceClass& crypto_class();
const DeviceClass& compress_class();

/// The sole use of one of a device's queues. The first starts the device, which then stays up.
class QueueLease {
 public:
  explicit QueueLease(Device device);
  QueueLease(const QueueLease&) = delete;
  QueueLease& operator=(const QueueLease&) = delete;
  ~QueueLease();

  [[nodiscard]] std::uint8_t device() const noexcept { return device_.id; }
  [[nodiscard]] std::uint16_t queue() const noexcept { return queue_; }

  /// A card's queue whose last op failed is never leased again: mlx5 does not reset one after an
  /// error, so it may fail all that follow.
  void record(bool succeeded) noexcept { last_succeeded_ = succeeded; }

 private:
  Device device_;
  std::uint16_t queue_ = 0;
  bool last_succeeded_ = true;
};

using Pool = Handle<rte_mempool, rte_mempool_free>;

/// No other pool has it.
std::string pool_name();

/// Throws `Error` if DPDK gave none.
Pool owned(rte_mempool* pool);

/// Packet buffers, which is the only memory that a device can be relied on to reach.
class Buffers {
 public:
  /// Throws `Error` if one cannot hold `bytes`.
  Buffers(std::size_t count, std::size_t bytes);

  rte_mbuf* operator[](std::size_t number) noexcept { return buffers_[number]; }

  /// With that length.
  rte_mbuf* take(std::size_t number, std::size_t bytes) noexcept {
    rte_mbuf* buffer = buffers_[number];
    buffer->pkt_len = buffer->data_len = bytes;
    return buffer;
  }

 private:
  Pool pool_;
  std::vector<rte_mbuf*> buffers_;
};

inline std::byte* bytes_of(rte_mbuf* buffer) noexcept {
  return rte_pktmbuf_mtod(buffer, std::byte*);
}

}  // namespace offpath::accel
