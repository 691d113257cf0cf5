#pragma once

#include "transport/rdma/device.h"

namespace offpath::rdma {

struct QueuePairOptions {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_cq* completions = nullptr;
  ibv_srq* receives = nullptr;
  std::uint32_t depth = 0;
  std::uint32_t max_segments = 0;
  std::uint32_t inline_bytes = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
};

/// A queue pair's life: made, told of its peer, broken. A UD one also serves a single peer, so
/// that both types tell senders apart, and fail, in the same way.
class QueuePair {
 public:
  /// Settles for a smaller inline size if the device refuses the one asked for.
  QueuePair(const Device& device, const QueuePairOptions& options);

  [[nodiscard]] ibv_qp* get() const noexcept { return handle_.get(); }
  [[nodiscard]] std::uint32_t inline_bytes() const noexcept { return options_.inline_bytes; }

  [[nodiscard]] Blob address() const;
  void connect(std::span<const std::byte> peer_address);

  /// After `connect`: the largest op that both ends can take.
  [[nodiscard]] std::size_t max_op_bytes() const noexcept { return max_op_bytes_; }
  void address_datagram(ibv_send_wr& request) const noexcept {
    request.wr.ud = {route_.get(), peer_number_, peer_qkey_};
  }

  /// When this returns, the device has stopped working on the queue's requests.
  void stop() noexcept;

 private:
  struct Address;

  [[nodiscard]] Address local_address() const;
  [[nodiscard]] ibv_ah_attr route_to(const Address& peer) const;
  void move_to(ibv_qp_state state, ibv_qp_attr attributes, int mask, const char* action);

  const Device& device_;
  QueuePairOptions options_;
  Handle<ibv_ah, ibv_destroy_ah> route_;
  Handle<ibv_qp, ibv_destroy_qp> handle_;
  std::uint32_t first_packet_;
  std::uint32_t qkey_;
  std::uint32_t peer_number_ = 0;
  std::uint32_t peer_qkey_ = 0;
  std::size_t max_op_bytes_ = 0;
};

/// The largest op that this end of a connection can take.
std::size_t max_op_bytes(const Device& device, ibv_qp_type type) noexcept;

}  // namespace offpath::rdma
