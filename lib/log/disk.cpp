#include "log/disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "system/failure.h"

namespace offpath {

int sync_to_disk(int file, SyncScope scope) noexcept {
  const int result = scope == SyncScope::data   ? fdatasync(file)
                     : scope == SyncScope::file ? fsync(file)
                                                : syncfs(file);
  return result == 0 ? 0 : errno;
}

DiskError::DiskError(int number, std::string_view what, std::string_view path)
    : Error(text("cannot {} {}: {}", what, path, error_text(number))), number_(number) {}

bool DiskError::is_full() const noexcept { return number_ == ENOSPC || number_ == EDQUOT; }

long checked(long result, std::string_view what, std::string_view path) {
  if (result < 0) throw DiskError(errno, what, path);
  return result;
}

std::size_t read_at(int file, std::span<std::byte> bytes, std::uint64_t offset,
                    std::string_view path) {
  std::size_t done = 0;
  for (long got = 1; got > 0 && done < bytes.size(); done += got) {
    got = checked(pread(file, &bytes[done], bytes.size() - done, offset + done), "read", path);
  }
  return done;
}

void write_at(int file, Bytes bytes, std::uint64_t offset, std::string_view path) {
  for (std::size_t done = 0; done < bytes.size();) {
    done += checked(pwrite(file, &bytes[done], bytes.size() - done, offset + done), "write", path);
  }
}

void sync_or_fail(const SyncCall& sync, int file, SyncScope scope, std::string_view path) {
  // The kernel may have dropped the pages, so a second try proves nothing: it is never "full".
  if (const int number = sync(file, scope); number != 0) {
    fail("cannot sync {}: {}", path, error_text(number));
  }
}

void set_direct(int file, bool is_direct) noexcept {
  fcntl(file, F_SETFL, is_direct ? O_DIRECT : 0);
}

}  // namespace offpath
