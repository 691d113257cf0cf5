#include "transport/doca/device.h"

#include <doca_dma.h>
#include <doca_log.h>
#include <doca_version.h>

#include <algorithm>
#include <cstdio>

#include "system/bluefield.h"
#include "system/locked_memory.h"
#include "transport/backends.h"
#include "transport/blob.h"
#include "transport/rdma/ports.h"

namespace offpath::doca {
namespace {

/// DOCA's own descriptor follows it.
struct Exported {
  static constexpr Stamp kStamp{"doca.r1"};
  static constexpr std::string_view kWhat = "a doca-dma region";
  std::uint64_t address;
  std::uint64_t size;
  std::uint8_t read, write;
  std::array<std::uint8_t, 6> reserved;
};
static_assert(sizeof(Exported) == 24);

struct Function {
  doca_devinfo* info = nullptr;
  std::string pci_address{};
  std::string rdma_name{};
  bool exports = false;
  bool copies = false;
};

/// The SDK often explains a failure only in its log.
void log_warnings() {
  static std::once_flag once;
  std::call_once(once, [] {
    doca_log_backend* backend = nullptr;
    if (doca_log_backend_create_with_file_sdk(stderr, &backend) == DOCA_SUCCESS) {
      doca_log_backend_set_sdk_level(backend, DOCA_LOG_LEVEL_WARNING);
    }
  });
}

Function examine(doca_devinfo* info) {
  std::array<char, DOCA_DEVINFO_PCI_ADDR_SIZE> address{};
  std::array<char, DOCA_DEVINFO_IBDEV_NAME_SIZE> name{};
  std::uint8_t exports = 0;
  std::uint8_t imports = 0;
  // A query that fails leaves its answer empty.
  doca_devinfo_get_pci_addr_str(info, address.data());
  doca_devinfo_get_ibdev_name(info, name.data(), name.size());
  doca_mmap_cap_is_export_pci_supported(info, &exports);
  doca_mmap_cap_is_create_from_export_pci_supported(info, &imports);
  // A host may say that it can copy too. The sides would then be alike, and the host's is kept to
  // exporting, as in NVIDIA's samples.
  const bool copies = imports != 0 && (exports == 0 || on_bluefield_soc()) &&
                      doca_dma_cap_task_memcpy_is_supported(info) == DOCA_SUCCESS;
  return {info, address.data(), name.data(), exports != 0, copies};
}

std::string summary(const std::vector<Function>& functions) {
  std::vector<std::string> parts;
  parts.reserve(functions.size());
  for (const Function& each : functions) {
    parts.push_back(text("{} ({})", each.pci_address, each.rdma_name));
  }
  return parts.empty() ? "none" : joined(parts, ", ");
}

/// The entries to try, best first. A scalable function shares its parent's PCI address, so the
/// name of either stands for both.
std::vector<Function> choose(const std::vector<Function>& all, const std::string& wanted) {
  const auto named = std::find_if(all.begin(), all.end(), [&](const Function& each) {
    std::uint8_t equal = 0;
    if (wanted.find(':') == std::string::npos) return !wanted.empty() && each.rdma_name == wanted;
    return doca_devinfo_is_equal_pci_addr(each.info, wanted.c_str(), &equal) == DOCA_SUCCESS &&
           equal != 0;
  });
  if (all.empty() || (!wanted.empty() && named == all.end())) {
    fail("there is no DOCA device{}. This machine has: {}.", wanted.empty() ? "" : " " + wanted,
         summary(all));
  }
  std::vector<Function> able = all;
  std::erase_if(able, [&](const Function& each) {
    return (named != all.end() && each.pci_address != named->pci_address) ||
           !(each.exports || each.copies);
  });
  if (able.empty()) {
    fail("{} cannot do DMA between host and SoC. That takes a BlueField in DPU mode.",
         named == all.end() ? summary(all) : summary({*named}));
  }
  const auto elsewhere = [&](const Function& f) { return f.pci_address != able[0].pci_address; };
  if (std::any_of(able.begin(), able.end(), elsewhere)) {
    fail("several DOCA devices would do: {}. Name one.", summary(able));
  }
  std::stable_partition(able.begin(), able.end(), [](const Function& each) { return each.copies; });
  return able;
}

}  // namespace

Device::Device(const std::string& wanted) {
  const auto lock = lock_set_up();
  log_warnings();
  doca_devinfo** entries = nullptr;
  std::uint32_t count = 0;
  check(doca_devinfo_create_list(&entries, &count), "list the DOCA devices");
  const Owned<doca_devinfo*, doca_devinfo_destroy_list> list(entries);
  std::vector<Function> all;
  for (doca_devinfo* info : std::span(entries, count)) all.push_back(examine(info));

  const std::vector<Function> candidates = choose(all, wanted);
  doca_dev* opened = nullptr;
  doca_error_t result = DOCA_SUCCESS;
  const auto chosen = std::find_if(candidates.begin(), candidates.end(), [&](const Function& each) {
    return (result = doca_dev_open(each.info, &opened)) == DOCA_SUCCESS;
  });
  check(result, "open the DOCA device " + summary(candidates));
  handle_.reset(opened);
  exports_ = chosen->exports;
  copies_ = chosen->copies;
  if (copies_) {
    check(doca_dma_cap_task_memcpy_get_max_buf_size(chosen->info, &max_copy_bytes_),
          "ask for the largest DMA copy");
  }
  for (const rdma::Port& port : rdma::list_ports()) {
    if (port.device == chosen->rdma_name) model_ = port.model;
  }
}

Area Device::map(std::span<std::byte> memory, Access access) const {
  const auto lock = lock_set_up();
  std::uint32_t permissions = DOCA_ACCESS_FLAG_LOCAL_READ_WRITE;
  if (access.read || access.write) {
    if (!exports_) fail("on doca-dma only the host's memory can be reached, by the SoC");
    // Relaxed ordering is left out: cards have refused it together with these.
    permissions |= access.write ? DOCA_ACCESS_FLAG_PCI_READ_WRITE : DOCA_ACCESS_FLAG_PCI_READ_ONLY;
  }
  doca_mmap* map = nullptr;
  check(doca_mmap_create(&map), "create a DOCA memory map");
  Area area{decltype(Area::map)(map), reinterpret_cast<std::uintptr_t>(memory.data()),
            memory.size(), access};
  check(doca_mmap_add_dev(map, get()), "add the device to a memory map");
  check(doca_mmap_set_permissions(map, permissions), "set a memory map's permissions");
  check(doca_mmap_set_memrange(map, memory.data(), memory.size()), "set a memory map's range");
  const std::string action = "register " + size_text(memory.size());
  const doca_error_t started = doca_mmap_start(map);
  if (const auto cause = started == DOCA_SUCCESS ? std::nullopt : lock_limit_hit(memory.size())) {
    fail("cannot {}: {}", action, *cause);
  }
  check(started, action);
  return area;
}

Blob Device::export_area(const Area& area) const {
  const auto lock = lock_set_up();
  const void* descriptor = nullptr;
  std::size_t length = 0;
  check(doca_mmap_export_pci(area.map.get(), get(), &descriptor, &length),
        "export memory to the SoC");
  const auto bit = [](bool allowed) { return static_cast<std::uint8_t>(allowed); };
  return pack(Exported{area.address, area.size, bit(area.access.read), bit(area.access.write), {}},
              {static_cast<const std::byte*>(descriptor), length});
}

Area Device::import_area(std::span<const std::byte> descriptor) const {
  const auto lock = lock_set_up();
  const auto theirs = unpack_front<Exported>(descriptor);
  if (!copies_) fail("on doca-dma only the SoC can read and write; the host exports its memory");
  doca_mmap* map = nullptr;
  check(doca_mmap_create_from_export(nullptr, descriptor.data(), descriptor.size(), get(), &map),
        "import the host's memory. Both ends must be on one card, with the same DOCA release");
  return {decltype(Area::map)(map),
          theirs.address,
          theirs.size,
          {.read = theirs.read != 0, .write = theirs.write != 0}};
}

}  // namespace offpath::doca

std::string offpath::doca_release() { return doca_version_runtime(); }
