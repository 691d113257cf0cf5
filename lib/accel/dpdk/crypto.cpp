#include <rte_bus.h>
#include <rte_cryptodev.h>
#include <rte_dev.h>

#include <cstring>

#include "accel/dpdk/device.h"
#include "accel/queued_engine.h"
#include "system/failure.h"

namespace offpath::accel {
namespace {

/// A nonce lies in the private bytes that follow its op.
constexpr std::uint16_t kNonceOffset = sizeof(rte_crypto_op) + sizeof(rte_crypto_sym_op);

std::uint16_t start_cryptodev(std::uint8_t id) {
  rte_cryptodev_info info{};
  rte_cryptodev_info_get(id, &info);
  rte_cryptodev_config config{};
  config.socket_id = SOCKET_ID_ANY;
  config.nb_queue_pairs = std::min<unsigned>(kQueues, info.max_nb_queue_pairs);
  rte_cryptodev_qp_conf queue_config{};
  queue_config.nb_descriptors = kDescriptors;
  int result = rte_cryptodev_configure(id, &config);
  for (std::uint16_t queue = 0; queue < config.nb_queue_pairs && result == 0; ++queue) {
    result = rte_cryptodev_queue_pair_setup(id, queue, &queue_config, SOCKET_ID_ANY);
  }
  if (result != 0 || rte_cryptodev_start(id) != 0) fail("it does not start");
  return config.nb_queue_pairs;
}

std::vector<Device> list_cryptodevs() {
  std::vector<Device> found;
  for (std::uint8_t id = 0; id < RTE_CRYPTO_MAX_DEVS; ++id) {
    if (rte_cryptodev_is_valid_dev(id) == 0) continue;
    rte_cryptodev_info info{};
    rte_cryptodev_info_get(id, &info);
    // A scheduler is a virtual device, and has the flags of those under it.
    const bool is_virtual = std::string_view(rte_bus_name(rte_dev_bus(info.device))) == "vdev";
    const bool accelerated = (info.feature_flags & RTE_CRYPTODEV_FF_HW_ACCELERATED) != 0;
    found.push_back({id, info.driver_name, accelerated && !is_virtual, start_cryptodev});
  }
  return found;
}

/// Throws `Error` if the device does not claim to do it.
rte_crypto_sym_xform transform_for(std::uint8_t device, const Options& options) {
  rte_crypto_sym_xform transform{};
  rte_cryptodev_sym_capability_idx wanted{};
  if (options.op == Op::hash) {
    wanted.type = transform.type = RTE_CRYPTO_SYM_XFORM_AUTH;
    wanted.algo.auth = transform.auth.algo = RTE_CRYPTO_AUTH_SHA256;
    transform.auth.op = RTE_CRYPTO_AUTH_OP_GENERATE;
    transform.auth.digest_length = kHashBytes;
    if (rte_cryptodev_sym_capability_get(device, &wanted) == nullptr) fail("it has no SHA-256");
    return transform;
  }
  rte_crypto_aead_xform& aead = transform.aead;
  wanted.type = transform.type = RTE_CRYPTO_SYM_XFORM_AEAD;
  wanted.algo.aead = aead.algo = RTE_CRYPTO_AEAD_AES_GCM;
  aead.op = options.op == Op::encrypt ? RTE_CRYPTO_AEAD_OP_ENCRYPT : RTE_CRYPTO_AEAD_OP_DECRYPT;
  aead.key.data = reinterpret_cast<const std::uint8_t*>(options.key.data());
  aead.key.length = options.key.size();
  aead.iv.offset = kNonceOffset;
  aead.iv.length = kNonceBytes;
  aead.digest_length = kTagBytes;
  aead.aad_length = options.associated_bytes;
  const auto* capability = rte_cryptodev_sym_capability_get(device, &wanted);
  if (capability == nullptr ||
      rte_cryptodev_sym_capability_check_aead(capability, aead.key.length, kTagBytes,
                                              aead.aad_length, kNonceBytes) != 0) {
    fail("it has no AES-GCM with these sizes");
  }
  return transform;
}

/// A buffer holds the associated data, the text and the tag or hash side by side, and is changed in
/// place: mlx5 takes a slower way with any other layout.
class CryptoQueue {
 public:
  CryptoQueue(const Device& device, const Options& options, rte_crypto_sym_xform transform)
      : options_(options),
        text_offset_(options.op == Op::hash ? 0 : options.associated_bytes),
        buffers_(options.batch, text_offset_ + options.max_bytes + kHashBytes),
        lease_(device),
        op_pool_(owned(rte_crypto_op_pool_create(pool_name().c_str(), RTE_CRYPTO_OP_TYPE_SYMMETRIC,
                                                 options.batch, 0, kNonceBytes, SOCKET_ID_ANY))),
        session_pool_(owned(rte_cryptodev_sym_session_pool_create(
            pool_name().c_str(), 1, rte_cryptodev_sym_get_private_session_size(device.id), 0, 0,
            SOCKET_ID_ANY))),
        session_(rte_cryptodev_sym_session_create(device.id, &transform, session_pool_.get()),
                 SessionCloser{device.id}) {
    if (!session_) fail("it refuses a session");
    if (rte_crypto_op_bulk_alloc(op_pool_.get(), RTE_CRYPTO_OP_TYPE_SYMMETRIC, ops_.data(),
                                 options.batch) == 0) {
      fail("it has no ops");
    }
  }

  void load(std::size_t slot, const Job& job) noexcept {
    const std::uint32_t size = text_size(job);
    const std::uint32_t end = text_offset_ + size;
    rte_crypto_op* op = ops_[slot];
    op->status = RTE_CRYPTO_OP_STATUS_NOT_PROCESSED;
    rte_crypto_op_attach_sym_session(op, session_.get());
    rte_mbuf* buffer =
        buffers_.take(slot, end + (options_.op == Op::hash ? kHashBytes : kTagBytes));
    auto* bytes = reinterpret_cast<std::uint8_t*>(bytes_of(buffer));
    std::memcpy(bytes + text_offset_, job.input.data(), job.input.size());
    rte_crypto_sym_op& sym = *op->sym;
    sym.m_src = buffer;
    if (options_.op == Op::hash) {
      sym.auth.data = {0, size};
      sym.auth.digest = {bytes + end, rte_pktmbuf_iova_offset(buffer, end)};
      return;
    }
    std::copy(job.associated.begin(), job.associated.end(), bytes_of(buffer));
    std::memcpy(reinterpret_cast<std::byte*>(op) + kNonceOffset, job.nonce.data(), kNonceBytes);
    sym.aead.data = {text_offset_, size};
    sym.aead.aad = {bytes, rte_pktmbuf_iova(buffer)};
    sym.aead.digest = {bytes + end, rte_pktmbuf_iova_offset(buffer, end)};
  }

  std::size_t submit(std::size_t first, std::size_t count) noexcept {
    return rte_cryptodev_enqueue_burst(lease_.device(), lease_.queue(), &ops_[first], count);
  }

  [[nodiscard]] bool was_rejected(std::size_t slot) const noexcept {
    return ops_[slot]->status != RTE_CRYPTO_OP_STATUS_NOT_PROCESSED &&
           ops_[slot]->status != RTE_CRYPTO_OP_STATUS_SUCCESS;
  }

  std::size_t reap() noexcept {
    return rte_cryptodev_dequeue_burst(lease_.device(), lease_.queue(), done_.data(), kMaxBatch);
  }

  void unload(std::size_t slot, Job& job) noexcept {
    const rte_crypto_op& op = *ops_[slot];
    lease_.record(op.status == RTE_CRYPTO_OP_STATUS_SUCCESS);
    if (op.status != RTE_CRYPTO_OP_STATUS_SUCCESS) {
      const bool forged = op.status == RTE_CRYPTO_OP_STATUS_AUTH_FAILED;
      return finish(options_, job, forged ? Status::refused : Status::failed, 0);
    }
    const std::byte* result = bytes_of(buffers_[slot]) + text_offset_;
    std::size_t size = text_size(job) + (options_.op == Op::encrypt ? kTagBytes : 0);
    if (options_.op == Op::hash) result += std::exchange(size, kHashBytes);
    finish(options_, job, Status::ok, size);
    std::memcpy(job.output.data(), result, job.produced);
  }

 private:
  struct SessionCloser {
    std::uint8_t device;
    void operator()(void* session) const noexcept {
      rte_cryptodev_sym_session_free(device, session);
    }
  };

  [[nodiscard]] std::size_t text_size(const Job& job) const noexcept {
    return job.input.size() - (options_.op == Op::decrypt ? kTagBytes : 0);
  }

  Options options_;
  std::uint32_t text_offset_;
  Buffers buffers_;
  QueueLease lease_;
  Pool op_pool_;
  Pool session_pool_;
  std::unique_ptr<void, SessionCloser> session_;
  std::array<rte_crypto_op*, kMaxBatch> ops_{};
  std::array<rte_crypto_op*, kMaxBatch> done_{};
};

std::unique_ptr<Engine> make_crypto_engine(const Device& device, const Options& options) {
  auto queue = std::make_unique<CryptoQueue>(device, options, transform_for(device.id, options));
  return std::make_unique<QueuedEngine<CryptoQueue>>(std::move(queue), options);
}

}  // namespace

const DeviceClass& crypto_class() {
  static constexpr std::array<std::string_view, 1> kSoftware{"crypto_openssl"};
  // mlx5 does AES-XTS unless it is asked for AES-GCM, which it has had since DPDK 23.07.
  static constexpr DeviceClass kClass{"class=crypto,algo=1", kSoftware, list_cryptodevs,
                                      make_crypto_engine};
  return kClass;
}

}  // namespace offpath::accel
