#include <rte_compressdev.h>

#include <algorithm>
#include <cstring>

#include "accel/dpdk/device.h"
#include "accel/queued_engine.h"
#include "system/failure.h"

namespace offpath::accel {
namespace {

constexpr std::array<std::string_view, 2> kSoftware{"compress_isal", "compress_zlib"};
constexpr std::uint8_t kWindowBits = 15;

std::uint16_t start_compressdev(std::uint8_t id) {
  rte_compressdev_info info{};
  rte_compressdev_info_get(id, &info);
  rte_compressdev_config config{};
  config.socket_id = SOCKET_ID_ANY;
  // 0 is for no limit.
  config.nb_queue_pairs =
      info.max_nb_queue_pairs == 0 ? kQueues : std::min(kQueues, info.max_nb_queue_pairs);
  config.max_nb_priv_xforms = kQueues;
  int result = rte_compressdev_configure(id, &config);
  for (std::uint16_t queue = 0; queue < config.nb_queue_pairs && result == 0; ++queue) {
    result = rte_compressdev_queue_pair_setup(id, queue, kDescriptors, SOCKET_ID_ANY);
  }
  if (result != 0 || rte_compressdev_start(id) != 0) fail("it does not start");
  return config.nb_queue_pairs;
}

std::vector<Device> list_compressdevs() {
  std::vector<Device> found;
  for (std::uint8_t id = 0; id < rte_compressdev_count(); ++id) {
    rte_compressdev_info info{};
    rte_compressdev_info_get(id, &info);
    if (info.driver_name == nullptr) continue;
    const bool accelerated = (info.feature_flags & RTE_COMPDEV_FF_HW_ACCELERATED) != 0;
    const bool is_software = std::ranges::count(kSoftware, info.driver_name) != 0;
    found.push_back({id, info.driver_name, accelerated && !is_software, start_compressdev});
  }
  return found;
}

/// Throws `Error` if the device does not claim to do it. A checksum is a copy that yields one.
rte_comp_xform transform_for(const Device& device, Op op) {
  const rte_comp_algorithm algorithm =
      op == Op::checksum ? RTE_COMP_ALGO_NULL : RTE_COMP_ALGO_DEFLATE;
  const std::uint64_t needed = op == Op::checksum ? RTE_COMP_FF_CRC32_CHECKSUM : 0;
  const auto* capability = rte_compressdev_capability_get(device.id, algorithm);
  if (capability == nullptr || (capability->comp_feature_flags & needed) != needed) {
    fail("it has no {}", kOpNames[static_cast<std::size_t>(op)]);
  }
  // Software does one op after another, so it can share a transform without saying so.
  if (device.hardware && (capability->comp_feature_flags & RTE_COMP_FF_SHAREABLE_PRIV_XFORM) == 0) {
    fail("its ops cannot share a transform");
  }
  rte_comp_xform transform{};
  // mlx5 refuses every compressing transform on a BlueField-3, even one that only copies.
  if (op != Op::deflate) {
    transform.type = RTE_COMP_DECOMPRESS;
    transform.decompress.algo = algorithm;
    transform.decompress.window_size = kWindowBits;
    if (op == Op::checksum) transform.decompress.chksum = RTE_COMP_CHECKSUM_CRC32;
    return transform;
  }
  const bool dynamic = (capability->comp_feature_flags & RTE_COMP_FF_HUFFMAN_DYNAMIC) != 0;
  transform.type = RTE_COMP_COMPRESS;
  transform.compress.algo = algorithm;
  transform.compress.deflate.huffman = dynamic ? RTE_COMP_HUFFMAN_DYNAMIC : RTE_COMP_HUFFMAN_FIXED;
  transform.compress.level = RTE_COMP_LEVEL_MIN;
  transform.compress.window_size = kWindowBits;
  return transform;
}

class CompressQueue {
 public:
  CompressQueue(const Device& device, const Options& options, const rte_comp_xform& transform)
      : options_(options),
        room_(options.op == Op::checksum ? options.max_bytes : max_output(options)),
        sources_(options.batch, max_input(options)),
        destinations_(options.batch, room_),
        lease_(device),
        op_pool_(owned(
            rte_comp_op_pool_create(pool_name().c_str(), options.batch, 0, 0, SOCKET_ID_ANY))),
        transform_(nullptr, TransformFreer{device.id}) {
    void* made = nullptr;
    // A BlueField-3 claims to compress, and says otherwise only here.
    if (rte_compressdev_private_xform_create(device.id, &transform, &made) != 0) {
      fail("it refuses to {}", kOpNames[static_cast<std::size_t>(options.op)]);
    }
    transform_.reset(made);
    if (rte_comp_op_bulk_alloc(op_pool_.get(), ops_.data(), options.batch) <= 0) {
      fail("it has no ops");
    }
  }

  void load(std::size_t slot, const Job& job) noexcept {
    rte_comp_op& op = *ops_[slot];
    op.op_type = RTE_COMP_OP_STATELESS;
    op.private_xform = transform_.get();
    op.flush_flag = RTE_COMP_FLUSH_FINAL;
    op.status = RTE_COMP_OP_STATUS_NOT_PROCESSED;
    op.consumed = op.produced = 0;
    op.src = {0, static_cast<std::uint32_t>(job.input.size())};
    op.m_src = sources_.take(slot, job.input.size());
    op.m_dst = destinations_.take(slot, room_);
    std::memcpy(bytes_of(op.m_src), job.input.data(), job.input.size());
  }

  std::size_t submit(std::size_t first, std::size_t count) noexcept {
    return rte_compressdev_enqueue_burst(lease_.device(), lease_.queue(), &ops_[first], count);
  }

  [[nodiscard]] bool was_rejected(std::size_t slot) const noexcept {
    return ops_[slot]->status != RTE_COMP_OP_STATUS_NOT_PROCESSED &&
           ops_[slot]->status != RTE_COMP_OP_STATUS_SUCCESS;
  }

  std::size_t reap() noexcept {
    return rte_compressdev_dequeue_burst(lease_.device(), lease_.queue(), done_.data(), kMaxBatch);
  }

  void unload(std::size_t slot, Job& job) noexcept {
    const rte_comp_op& op = *ops_[slot];
    lease_.record(op.status == RTE_COMP_OP_STATUS_SUCCESS);
    const auto checksum = static_cast<std::uint32_t>(op.output_chksum);
    const std::span<const std::byte> result = options_.op == Op::checksum
                                                  ? std::as_bytes(std::span(&checksum, 1))
                                                  : std::span(bytes_of(op.m_dst), op.produced);
    finish(options_, job, status_of(op), result.size());
    std::memcpy(job.output.data(), result.data(), job.produced);
  }

 private:
  struct TransformFreer {
    std::uint8_t device;
    void operator()(void* transform) const noexcept {
      rte_compressdev_private_xform_free(device, transform);
    }
  };

  [[nodiscard]] Status status_of(const rte_comp_op& op) const noexcept {
    // DPDK has one status for a corrupt stream and for a fault of the device.
    const Status error = options_.op == Op::inflate ? Status::refused : Status::failed;
    switch (op.status) {
      case RTE_COMP_OP_STATUS_SUCCESS:
        return op.consumed == op.src.length ? Status::ok : error;
      case RTE_COMP_OP_STATUS_OUT_OF_SPACE_TERMINATED:
      case RTE_COMP_OP_STATUS_OUT_OF_SPACE_RECOVERABLE:
        return Status::no_room;
      case RTE_COMP_OP_STATUS_ERROR:
        return error;
      default:
        return Status::failed;
    }
  }

  Options options_;
  std::size_t room_;
  Buffers sources_;
  Buffers destinations_;
  QueueLease lease_;
  Pool op_pool_;
  std::unique_ptr<void, TransformFreer> transform_;
  std::array<rte_comp_op*, kMaxBatch> ops_{};
  std::array<rte_comp_op*, kMaxBatch> done_{};
};

std::unique_ptr<Engine> make_compress_engine(const Device& device, const Options& options) {
  auto queue = std::make_unique<CompressQueue>(device, options, transform_for(device, options.op));
  return std::make_unique<QueuedEngine<CompressQueue>>(std::move(queue), options);
}

}  // namespace

const DeviceClass& compress_class() {
  static constexpr DeviceClass kClass{"class=compress", kSoftware, list_compressdevs,
                                      make_compress_engine};
  return kClass;
}

}  // namespace offpath::accel
