#include "accel/dpdk/device.h"

#include <rte_dev.h>
#include <rte_errno.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <numeric>

#include "system/failure.h"
#include "transport/dpdk/runtime.h"

namespace offpath::accel {
namespace {

/// DPDK's calls for setting devices up are not safe among threads.
struct Devices {
  std::mutex mutex;
  /// What probing gave, by name with arguments. DPDK refuses to probe a device twice.
  std::map<std::string, bool> probed;
  /// By driver and id. Those that were freed last are taken last.
  std::map<std::pair<std::string, std::uint8_t>, std::deque<std::uint16_t>> free_queues;
};

Devices& devices() {
  static Devices all;
  return all;
}

bool probe(const std::string& name) {
  const auto [place, is_new] = devices().probed.emplace(name, false);
  if (is_new) place->second = rte_dev_probe(name.c_str()) == 0;
  return place->second;
}

}  // namespace

QueueLease::QueueLease(Device device) : device_(std::move(device)) {
  const std::scoped_lock lock(devices().mutex);
  const std::pair key(device_.driver, device_.id);
  if (!devices().free_queues.contains(key)) {
    std::deque<std::uint16_t> queues(device_.start(device_.id));
    std::iota(queues.begin(), queues.end(), 0);
    devices().free_queues[key] = queues;
  }
  std::deque<std::uint16_t>& queues = devices().free_queues[key];
  if (queues.empty()) fail("all its queues are in use");
  queue_ = queues.front();
  queues.pop_front();
}

QueueLease::~QueueLease() {
  if (device_.hardware && !last_succeeded_) return;
  const std::scoped_lock lock(devices().mutex);
  devices().free_queues[{device_.driver, device_.id}].push_back(queue_);
}

std::string pool_name() {
  static std::atomic<unsigned> made;
  return text("offpath-accel-{}", made++);
}

Pool owned(rte_mempool* pool) {
  if (pool == nullptr) fail("DPDK has no memory for it: {}", rte_strerror(rte_errno));
  return Pool(pool);
}

Buffers::Buffers(std::size_t count, std::size_t bytes) : buffers_(count) {
  const std::size_t room = RTE_PKTMBUF_HEADROOM + bytes;
  if (room > UINT16_MAX) fail("a job needs {} bytes, which is more than a DPDK buffer has", room);
  pool_ = owned(rte_pktmbuf_pool_create(pool_name().c_str(), count, 0, 0, room, SOCKET_ID_ANY));
  if (rte_pktmbuf_alloc_bulk(pool_.get(), buffers_.data(), count) != 0) fail("it has no buffers");
}

std::vector<Candidate> dpdk_candidates(Op op, std::span<const std::string> cards, bool software,
                                       std::vector<std::string>& problems) {
  const bool is_crypto = op == Op::hash || op == Op::encrypt || op == Op::decrypt;
  const DeviceClass& kind = is_crypto ? crypto_class() : compress_class();
  const std::scoped_lock lock(devices().mutex);
  try {
    dpdk::start_runtime();
  } catch (const Error& error) {
    problems.emplace_back(error.what());
    return {};
  }
  for (const std::string& card : cards) {
    const std::string name = text("{},{}", card, kind.card_arguments);
    if (!probe(name)) {
      problems.push_back(text("DPDK cannot open {}{}", name, geteuid() == 0 ? "" : " (try root)"));
    }
  }
  for (const std::string_view driver : kind.software_drivers) {
    if (software && !probe(text("{}_offpath", driver))) {
      problems.push_back(text("DPDK lacks {}", driver));
    }
  }

  std::vector<Candidate> candidates;
  for (const Device& device : kind.list()) {
    if (!device.hardware && !software) continue;
    const auto make = [&kind, device](const Options& options) {
      return kind.make(device, options);
    };
    candidates.push_back({"dpdk:" + device.driver, device.hardware, make});
  }
  std::stable_partition(candidates.begin(), candidates.end(), std::mem_fn(&Candidate::hardware));
  return candidates;
}

}  // namespace offpath::accel
