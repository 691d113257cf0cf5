#pragma once

#include <infiniband/verbs.h>

#include "system/handles.h"
#include "transport/rdma/ports.h"

namespace offpath::rdma {

using MemoryRegion = Handle<ibv_mr, ibv_dereg_mr>;

constexpr std::size_t mtu_bytes(ibv_mtu mtu) noexcept { return std::size_t{128} << mtu; }

/// An open port with a protection domain. Each endpoint has its own, so that threads share no
/// doorbell register and none of the provider's locks.
class Device {
 public:
  explicit Device(const EndpointOptions& options);

  [[nodiscard]] ibv_context* context() const noexcept { return context_.get(); }
  [[nodiscard]] ibv_pd* domain() const noexcept { return domain_.get(); }
  [[nodiscard]] const Port& port() const noexcept { return attachment_.port; }
  [[nodiscard]] const Gid& gid() const noexcept { return attachment_.gid; }
  [[nodiscard]] const ibv_device_attr& limits() const noexcept { return limits_; }
  [[nodiscard]] const ibv_port_attr& link() const noexcept { return link_; }

  [[nodiscard]] MemoryRegion register_memory(std::span<std::byte> memory, Access access) const;

  /// Throws for a failed call that pins memory, naming the locked-memory limit if it may be why.
  [[noreturn]] void fail_to(const std::string& action, int error, std::size_t bytes = 0) const;

 private:
  Attachment attachment_;
  Handle<ibv_context, ibv_close_device> context_;
  Handle<ibv_pd, ibv_dealloc_pd> domain_;
  ibv_device_attr limits_{};
  ibv_port_attr link_{};
};

}  // namespace offpath::rdma
