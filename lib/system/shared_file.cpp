#include "system/shared_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "system/failure.h"

namespace offpath {

SharedFile create_shared_file(std::size_t size, unsigned memfd_flags) {
  SharedFile shared;
  shared.file =
      FileDescriptor(memfd_create("offpath", MFD_CLOEXEC | MFD_ALLOW_SEALING | memfd_flags));
  const int file = shared.file.get();
  if (shared.file && ftruncate(file, static_cast<off_t>(size)) == 0 &&
      fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0) {
    shared.mapping = Mapping(size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file);
    shared.bytes = shared.mapping.bytes();
  }
  return shared;
}

SharedLocation locate(const SharedFile& shared, std::span<const std::byte> bytes) {
  struct stat status {};
  if (fstat(shared.file.get(), &status) != 0) {
    fail("cannot examine shared memory: {}", error_text(errno));
  }
  const auto offset = static_cast<std::uint64_t>(bytes.data() - shared.mapping.bytes().data());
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
  shared.mapping =
      Mapping(size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED | MAP_POPULATE, file);
  if (!shared.mapping) fail("cannot map {} of the peer: {}", size_text(size), error_text(errno));
  shared.bytes = shared.mapping.bytes().subspan(location.offset, location.size);
  return shared;
}

}  // namespace offpath
