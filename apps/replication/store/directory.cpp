#include "store/directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "system/random.h"

namespace offpath::replication {
namespace {

namespace fs = std::filesystem;

/// For the file system's own records.
constexpr std::uint64_t kDiskMargin = std::uint64_t{1} << 20U;

const fs::path& made(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) throw DiskError(error.value(), "create the directory", directory.native());
  return directory;
}

}  // namespace

Epoch epoch_after(Epoch epoch) { return ((epoch >> 32U) + 1) << 32U | secret<std::uint32_t>(); }

Identity Identity::from(const LogNote& note) {
  Identity identity;
  std::memcpy(static_cast<void*>(&identity), note.data(), sizeof identity);
  if (identity.format != kFormat) {
    fail("the log's records have format {}, and this release reads {}", identity.format, kFormat);
  }
  return identity;
}

LogNote Identity::note() const noexcept {
  LogNote note{};
  std::ranges::copy(bytes_in(*this), note.begin());
  return note;
}

Directory::Directory(const fs::path& path, std::size_t log_bytes, SyncCall sync)
    : path_(made(path)),
      sync_(std::move(sync)),
      top_(path_),
      lock_(top_.open("lock", O_RDWR | O_CREAT)) {
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw InUse(text("{} is in use by a primary or a replica", path_.native()));
  }
  if (is_set_up(path_)) return;
  // These are removed or replaced as the store sees fit.
  for (const char* name : {"files", "incoming", "outgoing", "scratch"}) {
    const FileType type = top_.attributes(name).type;
    if (type != FileType::not_found && (type != FileType::directory || top_.names(name).next())) {
      fail("{} has no log, but already has \"{}\". Use a new directory.", path_.native(), name);
    }
  }
  made(files());
  DurableLog::create(log(), log_bytes, Identity().note(), sync_);
}

bool Directory::is_set_up(const fs::path& path) {
  std::error_code unknown;
  return fs::is_regular_file(path / "log", unknown);
}

Identity Directory::identity_of(const fs::path& path) {
  return Identity::from(LogFile(path / "log", sync_to_disk).superblock().note);
}

std::uint64_t Directory::room() const noexcept {
  struct statvfs disk {};
  // File systems without a limit say that they have no blocks, or no inodes.
  if (fstatvfs(top_.root(), &disk) != 0 || disk.f_blocks == 0) return UINT64_MAX;
  const std::uint64_t free = std::max(disk.f_bavail * disk.f_frsize, kDiskMargin) - kDiskMargin;
  const bool lacks_inodes = disk.f_files > 0 && disk.f_favail < free / kDiskPerChange;
  return lacks_inodes ? disk.f_favail * kDiskPerChange : free;
}

std::uint64_t Directory::largest_file() const noexcept {
  std::uint64_t size = kMaxFileBytes;
  while (size > kDiskMargin && lseek(lock_.get(), static_cast<off_t>(size), SEEK_SET) < 0)
    size /= 2;
  return size;
}

fs::path Directory::make_incoming() const {
  remove_leftovers();
  return made(path_ / "incoming");
}

void Directory::swap_in() const {
  if (top_.attributes("incoming").type == FileType::not_found) return sync();
  const auto move = [this](const char* from, const char* to) {
    checked(renameat(top_.root(), from, top_.root(), to), "rename", (path_ / from).native());
  };
  if (top_.attributes("files").type != FileType::not_found) move("files", "outgoing");
  move("incoming", "files");
  sync();
}

void Directory::remove_leftovers() const {
  for (const char* name : {"incoming", "outgoing", "scratch"}) top_.remove(name);
}

void Directory::sync() const {
  sync_or_fail(sync_, top_.root(), SyncScope::file_system, path_.native());
}

}  // namespace offpath::replication
