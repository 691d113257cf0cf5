#pragma once

#include <doca_dev.h>
#include <doca_mmap.h>

#include "offpath/transport.h"
#include "transport/doca/sdk.h"

namespace offpath::doca {

/// Memory that copies can name. The addresses of an imported area are the host's, and must never
/// be dereferenced here.
struct Area {
  Owned<doca_mmap, doca_mmap_destroy> map;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  Access access;

  [[nodiscard]] bool holds(std::uint64_t start, std::uint64_t length) const noexcept {
    const std::uint64_t offset = start - address;
    return offset <= size && length <= size - offset;
  }
};

/// An open PCI function of a BlueField. The host's exports memory, and the SoC's copies.
class Device {
 public:
  /// `wanted` is a PCI address or an RDMA device's name. It may be empty if there is no choice.
  explicit Device(const std::string& wanted);

  [[nodiscard]] doca_dev* get() const noexcept { return handle_.get(); }
  [[nodiscard]] bool exports() const noexcept { return exports_; }
  [[nodiscard]] bool copies() const noexcept { return copies_; }
  /// The most that one task copies.
  [[nodiscard]] std::uint64_t max_copy_bytes() const noexcept { return max_copy_bytes_; }
  /// As in `Capabilities::device`.
  [[nodiscard]] const std::string& model() const noexcept { return model_; }

  [[nodiscard]] Area map(std::span<std::byte> memory, Access access) const;
  [[nodiscard]] Blob export_area(const Area& area) const;
  [[nodiscard]] Area import_area(std::span<const std::byte> descriptor) const;

 private:
  Owned<doca_dev, doca_dev_close> handle_;
  bool exports_ = false;
  bool copies_ = false;
  std::uint64_t max_copy_bytes_ = 0;
  std::string model_ = "unknown";
};

}  // namespace offpath::doca
