/// Devices, errors and the log.

#include <cstring>

#include "doubles/doca/objects.h"

using namespace offpath::doubles;

namespace {

std::vector<DmaFunction>& functions() {
  static std::vector<DmaFunction> all = []() -> std::vector<DmaFunction> {
    const std::string side = variable("DOCA_DOUBLE");
    if (side.empty()) return {};
    if (side != "soc") return {{"0000:3b:00.0", "mlx5_0", side == "host", side == "host"}};
    return {{"0000:03:00.0", "mlx5_0", false, true, true, 2U << 20U, 4096},
            {"0000:03:00.1", "mlx5_1", false, true, true, 2U << 20U, 4096},
            {"0000:03:00.0", "mlx5_2"}};
  }();
  return all;
}

}  // namespace

void offpath::doubles::set_dma_functions(std::vector<DmaFunction> wanted) {
  const Call call;
  functions() = std::move(wanted);
}

const char* doca_version_runtime() { return "test double"; }

const char* doca_error_get_name(doca_error_t error) {
  return error == DOCA_ERROR_NO_MEMORY ? "DOCA_ERROR_NO_MEMORY" : "DOCA_ERROR";
}

const char* doca_error_get_descr(doca_error_t /*error*/) { return "refused by the double"; }

doca_error_t doca_log_backend_create_with_file_sdk(FILE* /*file*/, doca_log_backend** /*made*/) {
  return DOCA_SUCCESS;
}

doca_error_t doca_log_backend_set_sdk_level(doca_log_backend* /*log*/, std::uint32_t /*level*/) {
  return DOCA_SUCCESS;
}

doca_error_t doca_devinfo_create_list(doca_devinfo*** list, std::uint32_t* count) {
  const Call call;
  *count = 0;
  *list = new doca_devinfo* [functions().size() + 1] {};
  for (const DmaFunction& each : functions()) (*list)[(*count)++] = new doca_devinfo{each};
  return DOCA_SUCCESS;
}

doca_error_t doca_devinfo_destroy_list(doca_devinfo** list) {
  for (doca_devinfo** each = list; *each != nullptr; ++each) delete *each;
  delete[] list;
  return DOCA_SUCCESS;
}

doca_error_t doca_devinfo_is_equal_pci_addr(const doca_devinfo* info, const char* address,
                                            std::uint8_t* equal) {
  if (std::strlen(address) != 7 && std::strlen(address) != 12) return DOCA_ERROR_INVALID_VALUE;
  *equal = static_cast<std::uint8_t>(info->pci_address.ends_with(address));
  return DOCA_SUCCESS;
}

doca_error_t doca_devinfo_get_pci_addr_str(const doca_devinfo* info, char* address) {
  std::memcpy(address, info->pci_address.c_str(), DOCA_DEVINFO_PCI_ADDR_SIZE);
  return DOCA_SUCCESS;
}

doca_error_t doca_devinfo_get_ibdev_name(const doca_devinfo* info, char* name, std::uint32_t size) {
  if (size < DOCA_DEVINFO_IBDEV_NAME_SIZE) return DOCA_ERROR_INVALID_VALUE;
  std::memcpy(name, info->rdma_name.c_str(), info->rdma_name.size() + 1);
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_cap_is_export_pci_supported(const doca_devinfo* info, std::uint8_t* yes) {
  *yes = static_cast<std::uint8_t>(info->exports);
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_cap_is_create_from_export_pci_supported(const doca_devinfo* info,
                                                               std::uint8_t* yes) {
  *yes = static_cast<std::uint8_t>(info->copies);
  return DOCA_SUCCESS;
}

doca_error_t doca_dma_cap_task_memcpy_is_supported(const doca_devinfo* info) {
  return info->copies || info->exports ? DOCA_SUCCESS : DOCA_ERROR_NOT_SUPPORTED;
}

doca_error_t doca_dma_cap_task_memcpy_get_max_buf_size(const doca_devinfo* info,
                                                       std::uint64_t* bytes) {
  *bytes = info->max_copy_bytes;
  return DOCA_SUCCESS;
}

doca_error_t doca_dev_open(doca_devinfo* info, doca_dev** device) {
  const Call call;
  if (!info->opens || call_fails()) return DOCA_ERROR_DRIVER;
  (*device = new doca_dev)->info = *info;
  return DOCA_SUCCESS;
}

doca_error_t doca_dev_close(doca_dev* device) {
  const Call call;
  if (device->users > 0) return broken("a device is closed while in use", DOCA_ERROR_IN_USE);
  delete device;
  return DOCA_SUCCESS;
}
