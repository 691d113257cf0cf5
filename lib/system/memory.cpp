#include "offpath/memory.h"

#include <sys/sysinfo.h>

#include <cerrno>
#include <map>
#include <mutex>

#include "system/alignment.h"
#include "system/failure.h"
#include "system/shared_file.h"

namespace offpath {
namespace {

constexpr int kHugePageFlag = 21 << MAP_HUGE_SHIFT;
/// Smaller buffers gain nothing from a huge page.
constexpr std::size_t kHugeWorthwhile = std::size_t{64} << 10U;
/// MADV_POPULATE_WRITE, which older C libraries do not name.
constexpr int kPopulateWrite = 23;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;

struct SharedAllocations {
  std::mutex mutex;
  std::map<const std::byte*, const SharedFile*> by_start;
};

SharedAllocations& shared_allocations() {
  static SharedAllocations allocations;
  return allocations;
}

SharedFile map_huge(std::size_t size, bool shared) {
  SharedFile pages;
  size = round_up(size, kHugePage);
  if (shared) {
    pages = create_shared_file(size, MFD_HUGETLB | kHugePageFlag);
  } else {
    pages.mapping =
        Mapping(size, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | kHugePageFlag, -1);
    pages.bytes = pages.mapping.bytes();
  }
  // A container may map huge pages that its quota then refuses with SIGBUS; this asks politely.
  if (pages.mapping && madvise(pages.bytes.data(), size, kPopulateWrite) != 0 && errno != EINVAL) {
    return {};
  }
  return pages;
}

SharedFile map_private(std::size_t size) {
  const bool transparent = size >= kHugePage / 2;
  if (transparent) size = round_up(size, kHugePage);
  SharedFile pages;
  pages.mapping = Mapping(size + (transparent ? kHugePage : 0), kReadWrite,
                          MAP_PRIVATE | MAP_ANONYMOUS | (transparent ? 0 : MAP_POPULATE), -1);
  pages.bytes = pages.mapping.bytes();
  if (pages.mapping && transparent) {
    const auto start = reinterpret_cast<std::uintptr_t>(pages.bytes.data());
    pages.bytes = pages.bytes.subspan(round_up(start, kHugePage) - start, size);
    madvise(pages.bytes.data(), size, MADV_HUGEPAGE);
    for (std::size_t at = 0; at < size; at += 4096) pages.bytes[at] = std::byte{0};
  }
  return pages;
}

std::size_t installed_memory() {
  struct sysinfo info {};
  sysinfo(&info);
  return info.totalram * info.mem_unit;
}

}  // namespace

struct Memory::Pages {
  SharedFile backing;
  bool huge = false;

  ~Pages() {
    if (!backing.file) return;
    const std::scoped_lock lock(shared_allocations().mutex);
    shared_allocations().by_start.erase(backing.bytes.data());
  }
};

Memory::Memory(std::size_t size, Sharing sharing) : pages_(std::make_unique<Pages>()) {
  if (size == 0 || size > installed_memory()) {
    fail("cannot allocate {}: this machine has {}", size_text(size), size_text(installed_memory()));
  }
  const bool shared = sharing == Sharing::between_processes;
  SharedFile& backing = pages_->backing;
  if (size >= kHugeWorthwhile) backing = map_huge(size, shared);
  pages_->huge = static_cast<bool>(backing.mapping);
  if (!pages_->huge) backing = shared ? create_shared_file(size) : map_private(size);
  if (!backing.mapping) fail("cannot allocate {}: {}", size_text(size), error_text(errno));
  backing.bytes = backing.bytes.first(size);
  if (shared) {
    const std::scoped_lock lock(shared_allocations().mutex);
    shared_allocations().by_start[backing.bytes.data()] = &backing;
  }
}

Memory::Memory(Memory&& other) noexcept = default;
Memory& Memory::operator=(Memory&& other) noexcept = default;
Memory::~Memory() = default;

std::span<std::byte> Memory::bytes() const noexcept { return pages_->backing.bytes; }
bool Memory::on_huge_pages() const noexcept { return pages_->huge; }

std::optional<SharedLocation> locate_in_shared_memory(std::span<const std::byte> bytes) {
  SharedAllocations& allocations = shared_allocations();
  const std::scoped_lock lock(allocations.mutex);
  const auto after = allocations.by_start.upper_bound(bytes.data());
  if (after == allocations.by_start.begin()) return std::nullopt;
  const SharedFile& shared = *std::prev(after)->second;
  const std::byte* end = shared.bytes.data() + shared.bytes.size();
  if (std::less{}(end, bytes.data() + bytes.size())) return std::nullopt;
  return locate(shared, bytes);
}

}  // namespace offpath
