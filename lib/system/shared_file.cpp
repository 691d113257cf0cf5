#include "system/shared_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "system/alignment.h"
#include "system/failure.h"

namespace offpath {
namespace {

constexpr std::size_t kWorthCollapsing = 8 * kHugePage;
/// MADV_COLLAPSE, which older C libraries do not name.
constexpr int kCollapse = 25;

/// Where so many bytes were free a moment ago, aligned to a huge page. Holding the place and
/// mapping over it will not do: a MAP_FIXED that fails leaves a hole, which another thread may
/// take.
void* aligned_vacancy(std::size_t size) noexcept {
  const Mapping room(size + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  const auto start = reinterpret_cast<std::uintptr_t>(room.bytes().data());
  return room.bytes().data() + (round_up(start, kHugePage) - start);
}

/// Maps all of it. A large one gets transparent huge pages where the kernel can make them.
std::span<std::byte> map_whole(SharedFile& shared, std::size_t size, int protection) {
  const bool is_large = size >= kWorthCollapsing;
  shared.mapping = Mapping(size, protection, MAP_SHARED | MAP_POPULATE, shared.file.get(),
                           is_large ? aligned_vacancy(size) : nullptr);
  if (shared.mapping && is_large) madvise(shared.mapping.bytes().data(), size, kCollapse);
  return shared.mapping.bytes();
}

}  // namespace

SharedFile create_shared_file(std::size_t size, unsigned memfd_flags) {
  SharedFile shared;
  shared.file =
      FileDescriptor(memfd_create("offpath", MFD_CLOEXEC | MFD_ALLOW_SEALING | memfd_flags));
  const int file = shared.file.get();
  if (shared.file && ftruncate(file, static_cast<off_t>(size)) == 0 &&
      fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0) {
    shared.bytes = map_whole(shared, size, PROT_READ | PROT_WRITE);
  }
  return shared;
}

SharedLocation locate(const SharedFile& shared, std::span<const std::byte> bytes) {
  struct stat status {};
  if (fstat(shared.file.get(), &status) != 0) {
    fail("cannot examine shared memory: {}", error_text(errno));
  }
  const auto offset = static_cast<std::uint64_t>(bytes.data() - shared.bytes.data());
  return {getpid(), shared.file.get(), status.st_ino, offset, bytes.size()};
}

SharedFile open_shared_file(const SharedLocation& location, bool writable) {
  const std::string path = text("/proc/{}/fd/{}", location.process, location.file);
  const auto refuse = [](const std::string& cause) {
    fail(
        "cannot map the peer's memory: {}. shm needs both ends running, on one machine, as one "
        "user and in one PID namespace.",
        cause);
  };
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) refuse(error_text(errno));
  if (!S_ISREG(status.st_mode) || status.st_ino != location.inode) refuse("it is gone");

  SharedFile shared;
  shared.file = FileDescriptor(open(path.c_str(), (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC));
  const int file = shared.file.get();
  if (!shared.file || fstat(file, &status) != 0) refuse(error_text(errno));
  const int seals = fcntl(file, F_GET_SEALS);
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (status.st_ino != location.inode || seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      location.offset > size || location.size > size - location.offset) {
    refuse("it is not what the peer described");
  }
  shared.bytes = map_whole(shared, size, PROT_READ | (writable ? PROT_WRITE : 0));
  if (!shared.mapping) fail("cannot map {} of the peer: {}", size_text(size), error_text(errno));
  shared.bytes = shared.bytes.subspan(location.offset, location.size);
  return shared;
}

}  // namespace offpath
