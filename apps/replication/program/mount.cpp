#include "program/mount.h"

#include "system/failure.h"

#ifdef OFFPATH_HAS_FUSE
#define FUSE_USE_VERSION 31
#include <fuse.h>

#include <algorithm>
#include <iostream>

#include "system/clock.h"
#include "system/handles.h"

namespace offpath::replication {
namespace {

namespace fs = std::filesystem;

struct Mounted {
  std::shared_ptr<Volume> volume;
  fs::path directory;
};

const Mounted& mounted() noexcept {
  return *static_cast<Mounted*>(fuse_get_context()->private_data);
}
Volume& volume() noexcept { return *mounted().volume; }
int reply(std::error_code error) noexcept { return -error.value(); }

int get_attributes(const char* path, struct stat* facts, fuse_file_info* /*file*/) {
  Attributes found;
  if (const std::error_code error = volume().stat(path, found)) return reply(error);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(found.modified);
  *facts = {};
  facts->st_mode = found.mode | (found.type == fs::file_type::directory ? S_IFDIR
                                 : found.type == fs::file_type::symlink ? S_IFLNK
                                                                        : S_IFREG);
  // For a directory, 1 tells "find" that the count of its subdirectories is not known.
  facts->st_nlink = 1;
  facts->st_uid = geteuid();
  facts->st_gid = getegid();
  facts->st_size = static_cast<off_t>(found.size);
  facts->st_blocks = static_cast<blkcnt_t>((found.size + 511) / 512);
  facts->st_blksize = 128 << 10;
  facts->st_mtim = {seconds.count(), (found.modified - seconds).count()};
  facts->st_atim = facts->st_ctim = facts->st_mtim;
  return 0;
}

int read_link(const char* path, char* buffer, std::size_t size) {
  std::string target;
  const std::error_code error = volume().readlink(path, target);
  buffer[target.copy(buffer, size - 1)] = '\0';
  return reply(error);
}

int read_file(const char* path, char* buffer, std::size_t size, off_t offset,
              fuse_file_info* /*file*/) {
  std::span<std::byte> bytes = std::as_writable_bytes(std::span(buffer, size));
  const std::error_code error = volume().read(path, offset, bytes);
  return error ? reply(error) : static_cast<int>(bytes.size());
}

int write_file(const char* path, const char* buffer, std::size_t size, off_t offset,
               fuse_file_info* file) {
  std::error_code error = volume().write(path, offset, std::as_bytes(std::span(buffer, size)));
  // The kernel follows a synchronous write with an fsync, but not in every version a direct one.
  if (!error && (file->flags & O_DSYNC) != 0) error = volume().fsync();
  return error ? reply(error) : static_cast<int>(size);
}

int list_directory(const char* path, void* buffer, fuse_fill_dir_t add, off_t /*offset*/,
                   fuse_file_info* /*file*/, fuse_readdir_flags /*flags*/) {
  std::vector<std::string> names;
  if (const std::error_code error = volume().list(path, names)) return reply(error);
  names.insert(names.begin(), {".", ".."});
  for (const std::string& name : names) add(buffer, name.c_str(), nullptr, 0, {});
  return 0;
}

int rename_entry(const char* from, const char* to, unsigned flags) {
  // The kernel has found the name free, and holds its directory's lock.
  return (flags & ~RENAME_NOREPLACE) != 0 ? -EINVAL : reply(volume().rename(from, to));
}

int set_times(const char* path, const timespec* times, fuse_file_info* /*file*/) {
  constexpr std::int64_t kMostSeconds = INT64_MAX / kSecond - 1;
  const timespec modified = times[1];
  if (modified.tv_nsec == UTIME_OMIT) return 0;
  const Nanos given =
      std::clamp<std::int64_t>(modified.tv_sec, -kMostSeconds, kMostSeconds) * kSecond;
  const Nanos time =
      modified.tv_nsec == UTIME_NOW ? read_clock(CLOCK_REALTIME) : given + modified.tv_nsec;
  return reply(volume().set_modified(path, std::chrono::nanoseconds(time)));
}

fuse_operations operations() {
  using Path = const char*;
  using File = fuse_file_info*;
  fuse_operations all{};
  all.getattr = get_attributes;
  all.readlink = read_link;
  all.read = read_file;
  all.write = write_file;
  all.readdir = list_directory;
  all.rename = rename_entry;
  all.utimens = set_times;
  all.create = [](Path path, mode_t mode, File) { return reply(volume().create(path, mode)); };
  all.mknod = [](Path path, mode_t mode, dev_t) {
    return S_ISREG(mode) ? reply(volume().create(path, mode)) : -EPERM;
  };
  all.open = [](Path path, File file) {
    return (file->flags & O_TRUNC) != 0 ? reply(volume().truncate(path, 0)) : 0;
  };
  all.truncate = [](Path path, off_t size, File) { return reply(volume().truncate(path, size)); };
  all.mkdir = [](Path path, mode_t mode) { return reply(volume().mkdir(path, mode)); };
  all.rmdir = [](Path path) { return reply(volume().rmdir(path)); };
  all.unlink = [](Path path) { return reply(volume().unlink(path)); };
  all.symlink = [](Path target, Path path) { return reply(volume().symlink(target, path)); };
  all.link = [](Path, Path) { return -EPERM; };
  all.chmod = [](Path path, mode_t mode, File) { return reply(volume().chmod(path, mode)); };
  // Owners are not kept, and failing here would fail "tar" and "cp -a".
  all.chown = [](Path, uid_t, gid_t, File) { return 0; };
  all.fsync = all.fsyncdir = [](Path, int, File) { return reply(volume().fsync()); };
  all.statfs = [](Path, struct statvfs* disk) {
    return statvfs(mounted().directory.c_str(), disk) == 0 ? 0 : -errno;
  };
  return all;
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  return (inner / "").native().starts_with((outer / "").native());
}

}  // namespace

void require_mount_point(const fs::path& point, const fs::path& directory) {
  std::error_code error;
  const fs::path place = fs::canonical(point, error);
  if (error == std::errc::not_connected ||
      (!error && !fs::is_directory(place, error) && error == std::errc::not_connected)) {
    fail("{0} is still mounted, by a process that has ended. Run: fusermount3 -u {0}",
         point.native());
  }
  if (!fs::is_directory(place, error)) fail("the mount point {} is no directory", point.native());
  const fs::path own = fs::weakly_canonical(fs::absolute(directory));
  if (is_within(place, own) || is_within(own, place)) {
    fail("the mount point and the volume's directory must not lie within each other");
  }
}

void run_mount(const VolumeOptions& options, const fs::path& point, bool allows_others) {
  Mounted state{open(options), options.directory};
  std::array<std::string, 2> words{"offpath-replication",
                                   text("-odefault_permissions,fsname=offpath,subtype=offpath{}",
                                        allows_others ? ",allow_other" : "")};
  std::array<char*, 2> pointers{words[0].data(), words[1].data()};
  fuse_args arguments{pointers.size(), pointers.data(), 0};
  const fuse_operations all = operations();
  const Handle<fuse, fuse_destroy> session(fuse_new(&arguments, &all, sizeof all, &state));
  fuse_opt_free_args(&arguments);
  if (!session || fuse_mount(session.get(), fs::absolute(point).c_str()) != 0) {
    fail("cannot mount on {}. It takes /dev/fuse, and root or the package fuse3.", point.native());
  }
  const Handle<fuse, fuse_unmount> mount(session.get());
  fuse_set_signal_handlers(fuse_get_session(session.get()));
  std::cout << text("primary: mounted on {}", point.native()) << std::endl;
  const int result = fuse_loop_mt(session.get(), 0);
  fuse_remove_signal_handlers(fuse_get_session(session.get()));
  if (result < 0) fail("the mount has failed: {}", error_text(-result));
}

}  // namespace offpath::replication

#else

void offpath::replication::require_mount_point(const std::filesystem::path& /*point*/,
                                               const std::filesystem::path& /*directory*/) {
  fail("this build cannot mount. Install libfuse3-dev, and build again.");
}

void offpath::replication::run_mount(const VolumeOptions& options,
                                     const std::filesystem::path& point, bool /*allows_others*/) {
  require_mount_point(point, options.directory);
}

#endif
