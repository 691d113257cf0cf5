#include "mount/mount.h"

#include "system/failure.h"

#ifdef OFFPATH_HAS_FUSE
#define FUSE_USE_VERSION 31
#include <fuse_lowlevel.h>
#include <sys/statvfs.h>

#include <iostream>

#include "mount/file_system.h"

namespace offpath::replication {
namespace {

namespace fs = std::filesystem;

/// For how long the kernel may trust what it was told. Every change goes through it.
constexpr double kTrustedSeconds = 1;
/// Stands for a number that has not been given out.
constexpr ino_t kUnknownNumber = 0xffffffff;

using Request = fuse_req_t;
using File = fuse_file_info*;
using Name = const char*;

struct Mounted {
  Primary& primary;
  FileSystem files{primary};
  Turns turns{};
  /// By handle: the names that a directory had when it was last read from its start.
  std::map<std::uint64_t, std::vector<std::string>> listings{};
  std::uint64_t last_handle = 0;
};

Mounted& mounted(Request request) { return *static_cast<Mounted*>(fuse_req_userdata(request)); }

/// `call` replies, or else throws.
template <class Call>
void serve(Request request, Call call) try {
  const std::scoped_lock turn(mounted(request).turns);
  call(mounted(request).files);
} catch (const Refused& refused) {
  fuse_reply_err(request, refused.number);
} catch (const DiskError& error) {
  fuse_reply_err(request, error.number());
}

template <class Call>
void serve_plainly(Request request, Call call) {
  serve(request, [&](FileSystem& files) {
    call(files);
    fuse_reply_err(request, 0);
  });
}

fuse_entry_param entry_of(FileSystem& files, fuse_ino_t parent, Name name) {
  const struct stat facts = files.look_up(parent, name);
  return {facts.st_ino, 0, facts, kTrustedSeconds, kTrustedSeconds};
}

/// `make` is given the volume and the path.
template <class Make>
void serve_entry(Request request, fuse_ino_t parent, Name name, Make make) {
  serve(request, [&](FileSystem& files) {
    require_done(make(files.volume(), files.path_of(parent, name)));
    const fuse_entry_param entry = entry_of(files, parent, name);
    if (fuse_reply_entry(request, &entry) != 0) files.nodes().forget(entry.ino, 1);
  });
}

void set_attributes(Request request, fuse_ino_t number, struct stat* given, int which, File) {
  constexpr std::int64_t kMostSeconds = INT64_MAX / kSecond - 1;
  FileSystem::Settings settings;
  if ((which & FUSE_SET_ATTR_MODE) != 0) settings.mode = given->st_mode;
  if ((which & FUSE_SET_ATTR_SIZE) != 0) settings.size = given->st_size;
  if ((which & FUSE_SET_ATTR_MTIME) != 0) {
    settings.modified =
        given->st_mtim.tv_nsec +
        std::clamp<std::int64_t>(given->st_mtim.tv_sec, -kMostSeconds, kMostSeconds) * kSecond;
  }
  if ((which & FUSE_SET_ATTR_MTIME_NOW) != 0) settings.modified = read_clock(CLOCK_REALTIME);
  // Owners are not kept, and refusing them would fail "tar" and "cp -a".
  serve(request, [&](FileSystem& files) {
    files.set(number, settings);
    const struct stat facts = files.facts(number);
    fuse_reply_attr(request, &facts, kTrustedSeconds);
  });
}

void create_file(Request request, fuse_ino_t parent, Name name, mode_t mode, File file) {
  serve(request, [&](FileSystem& files) {
    require_done(files.volume().create(files.path_of(parent, name), mode));
    const fuse_entry_param entry = entry_of(files, parent, name);
    files.open(entry.ino, 0);
    if (fuse_reply_create(request, &entry, file) == 0) return;
    files.close(entry.ino);
    files.nodes().forget(entry.ino, 1);
  });
}

void open_file(Request request, fuse_ino_t number, File file) {
  serve(request, [&](FileSystem& files) {
    files.open(number, file->flags);
    if (fuse_reply_open(request, file) != 0) files.close(number);
  });
}

void read_file(Request request, fuse_ino_t number, std::size_t size, off_t offset, File) {
  std::vector<char> buffer(size);
  serve(request, [&](FileSystem& files) {
    const std::size_t got = files.read(number, offset, std::as_writable_bytes(std::span(buffer)));
    fuse_reply_buf(request, buffer.data(), got);
  });
}

void write_file(Request request, fuse_ino_t number, const char* buffer, std::size_t size,
                off_t offset, File file) {
  serve(request, [&](FileSystem& files) {
    files.write(number, offset, bytes_of({buffer, size}));
    // The kernel follows other synchronous writes with an fsync.
    if ((file->flags & O_DSYNC) != 0 && (file->flags & O_DIRECT) != 0) {
      require_done(files.volume().fsync());
    }
    fuse_reply_write(request, size);
  });
}

void synchronize(Request request, fuse_ino_t, int, File) {
  fuse_reply_err(request, mounted(request).primary.volume().fsync().value());
}

void list_directory(Request request, fuse_ino_t number, std::size_t size, off_t next, File file) {
  serve(request, [&](FileSystem& files) {
    std::vector<std::string>& names = mounted(request).listings[file->fh];
    if (next == 0 || names.empty()) {
      require_done(files.volume().list(files.nodes().path_of(number), names));
      names.insert(names.begin(), {".", ".."});
    }
    struct stat facts {};
    facts.st_ino = kUnknownNumber;
    std::vector<char> buffer(size);
    std::size_t used = 0;
    for (; next >= 0 && next < std::ssize(names); ++next) {
      const std::size_t more = fuse_add_direntry(request, buffer.data() + used, size - used,
                                                 names[next].c_str(), &facts, next + 1);
      if (more > size - used) break;
      used += more;
    }
    fuse_reply_buf(request, buffer.data(), used);
  });
}

void add_calls_on_names(fuse_lowlevel_ops& all) {
  using Path = const std::string&;
  all.lookup = [](Request request, fuse_ino_t parent, Name name) {
    serve_entry(request, parent, name, [](Volume&, Path) { return std::error_code(); });
  };
  all.forget = [](Request request, fuse_ino_t number, std::uint64_t lookups) {
    serve(request, [&](FileSystem& files) {
      files.nodes().forget(number, lookups);
      fuse_reply_none(request);
    });
  };
  all.mknod = [](Request request, fuse_ino_t parent, Name name, mode_t mode, dev_t) {
    if (!S_ISREG(mode)) return void(fuse_reply_err(request, EPERM));
    serve_entry(request, parent, name,
                [&](Volume& its, Path path) { return its.create(path, mode); });
  };
  all.mkdir = [](Request request, fuse_ino_t parent, Name name, mode_t mode) {
    serve_entry(request, parent, name,
                [&](Volume& its, Path path) { return its.mkdir(path, mode); });
  };
  all.symlink = [](Request request, Name target, fuse_ino_t parent, Name name) {
    serve_entry(request, parent, name,
                [&](Volume& its, Path path) { return its.symlink(target, path); });
  };
  all.link = [](Request request, fuse_ino_t, fuse_ino_t, Name) { fuse_reply_err(request, EPERM); };
  all.unlink = [](Request request, fuse_ino_t parent, Name name) {
    serve_plainly(request, [&](FileSystem& files) { files.remove(parent, name, false); });
  };
  all.rmdir = [](Request request, fuse_ino_t parent, Name name) {
    serve_plainly(request, [&](FileSystem& files) { files.remove(parent, name, true); });
  };
  all.rename = [](Request request, fuse_ino_t parent, Name name, fuse_ino_t new_parent,
                  Name new_name, unsigned flags) {
    // The kernel has found the name free, and holds its directory's lock.
    if ((flags & ~RENAME_NOREPLACE) != 0) return void(fuse_reply_err(request, EINVAL));
    serve_plainly(request,
                  [&](FileSystem& files) { files.rename(parent, name, new_parent, new_name); });
  };
}

fuse_lowlevel_ops all_calls() {
  fuse_lowlevel_ops all{};
  add_calls_on_names(all);
  all.setattr = set_attributes;
  all.create = create_file;
  all.open = open_file;
  all.read = read_file;
  all.write = write_file;
  all.fsync = all.fsyncdir = synchronize;
  all.readdir = list_directory;
  all.getattr = [](Request request, fuse_ino_t number, File) {
    serve(request, [&](FileSystem& files) {
      const struct stat facts = files.facts(number);
      fuse_reply_attr(request, &facts, kTrustedSeconds);
    });
  };
  all.readlink = [](Request request, fuse_ino_t number) {
    serve(request, [&](FileSystem& files) {
      std::string target;
      require_done(files.volume().readlink(files.nodes().path_of(number), target));
      fuse_reply_readlink(request, target.c_str());
    });
  };
  all.release = [](Request request, fuse_ino_t number, File) {
    serve_plainly(request, [&](FileSystem& files) { files.close(number); });
  };
  all.opendir = [](Request request, fuse_ino_t, File file) {
    serve(request, [&](FileSystem&) {
      file->fh = ++mounted(request).last_handle;
      fuse_reply_open(request, file);
    });
  };
  all.releasedir = [](Request request, fuse_ino_t, File file) {
    serve_plainly(request, [&](FileSystem&) { mounted(request).listings.erase(file->fh); });
  };
  all.statfs = [](Request request, fuse_ino_t) {
    struct statvfs disk {};
    Primary& primary = mounted(request).primary;
    if (fstatvfs(primary.store().tree().root(), &disk) != 0)
      return void(fuse_reply_err(request, errno));
    disk.f_bavail = std::min<std::uint64_t>(disk.f_bavail, primary.quorum().room / disk.f_frsize);
    fuse_reply_statfs(request, &disk);
  };
  return all;
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  return (inner / "").native().starts_with((outer / "").native());
}

}  // namespace

void require_mount_point(const fs::path& point, const fs::path& directory) {
  // Unlike its attributes, this is never answered from a cache.
  struct statvfs disk {};
  if (statvfs(point.c_str(), &disk) != 0 && errno == ENOTCONN) {
    fail("{0} is still mounted, by a process that has ended. Run: fusermount3 -u {0}",
         point.native());
  }
  std::error_code error;
  const fs::path place = fs::canonical(point, error);
  if (!fs::is_directory(place, error)) fail("the mount point {} is no directory", point.native());
  const fs::path own = fs::weakly_canonical(fs::absolute(directory));
  if (is_within(place, own) || is_within(own, place)) {
    fail("the mount point and the volume's directory must not lie within each other");
  }
}

void run_mount(const VolumeOptions& options, const fs::path& point, bool allows_others) {
  Primary primary(options);
  primary.connect();
  Mounted state{primary};
  std::array<std::string, 2> words{"offpath-replication",
                                   text("-odefault_permissions,fsname=offpath,subtype=offpath{}",
                                        allows_others ? ",allow_other" : "")};
  std::array<char*, 2> pointers{words[0].data(), words[1].data()};
  fuse_args arguments{pointers.size(), pointers.data(), 0};
  const fuse_lowlevel_ops all = all_calls();
  const Handle<fuse_session, fuse_session_destroy> session(
      fuse_session_new(&arguments, &all, sizeof all, &state));
  fuse_opt_free_args(&arguments);
  if (!session || fuse_set_signal_handlers(session.get()) != 0 ||
      fuse_session_mount(session.get(), fs::absolute(point).c_str()) != 0) {
    fail("cannot mount on {}. It takes /dev/fuse, and root or the package fuse3.", point.native());
  }
  std::cout << text("primary: mounted on {}", point.native()) << std::endl;
  const int result = fuse_session_loop_mt(session.get(), 0);
  fuse_session_unmount(session.get());
  fuse_remove_signal_handlers(session.get());
  if (const std::error_code error = primary.close()) {
    fail("{}", after_failed_close(error));
  }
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
