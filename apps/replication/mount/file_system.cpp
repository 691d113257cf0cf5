#include "mount/file_system.h"

#include <fcntl.h>

namespace offpath::replication {
namespace {

constexpr const char* kOrphan = "a removed file";

struct stat facts_from(const Attributes& found) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(found.modified);
  struct stat facts {};
  facts.st_mode = found.mode | (found.type == FileType::directory ? S_IFDIR
                                : found.type == FileType::symlink ? S_IFLNK
                                                                  : S_IFREG);
  // For a directory, 1 tells "find" that the count of its subdirectories is not known.
  facts.st_nlink = 1;
  facts.st_uid = geteuid();
  facts.st_gid = getegid();
  facts.st_size = static_cast<off_t>(found.size);
  facts.st_blocks = static_cast<blkcnt_t>((found.size + 511) / 512);
  facts.st_blksize = kLongestWrite;
  facts.st_mtim = {seconds.count(), (found.modified - seconds).count()};
  facts.st_atim = facts.st_ctim = facts.st_mtim;
  return facts;
}

/// It may have been opened for writing before it lost that right.
void reopen_for_writing(FileDescriptor& orphan) {
  struct stat facts {};
  if (fstat(orphan.get(), &facts) != 0 || facts.st_nlink > 0) return;
  fchmod(orphan.get(), facts.st_mode | S_IWUSR);
  FileDescriptor writable(
      ::open(text("/proc/self/fd/{}", orphan.get()).c_str(), O_RDWR | O_CLOEXEC));
  fchmod(orphan.get(), facts.st_mode);
  if (writable) orphan = std::move(writable);
}

}  // namespace

std::string FileSystem::path_of(Number parent, const char* name) {
  return child_of(nodes_.path_of(parent), name);
}

struct stat FileSystem::look_up(Number parent, const char* name) {
  Attributes found;
  require_done(volume_.stat(path_of(parent, name), found));
  struct stat its = facts_from(found);
  its.st_ino = nodes_.look_up(parent, name);
  return its;
}

struct stat FileSystem::facts(Number number) {
  struct stat its {};
  if (const FileDescriptor& orphan = nodes_.at(number).orphan) {
    checked(fstat(orphan.get(), &its), "examine", kOrphan);
  } else {
    Attributes found;
    require_done(volume_.stat(nodes_.path_of(number), found));
    its = facts_from(found);
  }
  its.st_ino = number;
  return its;
}

void FileSystem::set(Number number, const Settings& settings) {
  if (nodes_.at(number).orphan) {
    if (settings.size)
      checked(ftruncate(writable_orphan(number), *settings.size), "resize", kOrphan);
    return;
  }
  const std::string path = nodes_.path_of(number);
  if (settings.mode) require_done(volume_.chmod(path, *settings.mode));
  if (settings.size) require_done(volume_.truncate(path, *settings.size));
  if (settings.modified) {
    require_done(volume_.set_modified(path, std::chrono::nanoseconds(*settings.modified)));
  }
}

void FileSystem::open(Number number, int flags) {
  Nodes::Node& node = nodes_.at(number);
  if (node.parent == 0 && !node.orphan) throw Refused{ESTALE};
  if ((flags & O_TRUNC) != 0) set(number, {{}, 0, {}});
  ++node.opens;
}

void FileSystem::close(Number number) {
  Nodes::Node& node = nodes_.at(number);
  if (--node.opens == 0) node.orphan = {};
}

std::size_t FileSystem::read(Number number, std::uint64_t offset, std::span<std::byte> bytes) {
  if (const FileDescriptor& orphan = nodes_.at(number).orphan) {
    return read_at(orphan.get(), bytes, offset, kOrphan);
  }
  require_done(volume_.read(nodes_.path_of(number), offset, bytes));
  return bytes.size();
}

void FileSystem::write(Number number, std::uint64_t offset, Bytes bytes) {
  if (nodes_.at(number).orphan) return write_at(writable_orphan(number), bytes, offset, kOrphan);
  require_done(volume_.write(nodes_.path_of(number), offset, bytes));
}

/// While it still has a name, on a full disk or in a snapshot, it must stay as it is.
int FileSystem::writable_orphan(Number number) {
  if (facts(number).st_nlink > 0) throw Refused{EROFS};
  return nodes_.at(number).orphan.get();
}

void FileSystem::take_name(Number parent, const char* name,
                           const std::function<std::error_code()>& change) {
  Store& store = primary_.store();
  Nodes::Node* const node = nodes_.find(parent, name);
  if (node == nullptr || node->opens == 0) {
    require_done(change());
  } else {
    if (!store.publish_through(store.log().head().position)) throw Refused{ENOSPC};
    const std::string path = path_of(parent, name);
    const bool is_writable = (store.tree().attributes(path).mode & S_IWUSR) != 0;
    FileDescriptor file = store.tree().open(path, is_writable ? O_RDWR : O_RDONLY);
    require_done(change());
    node->orphan = std::move(file);
    store.publish_through(store.log().head().position);
    if (!is_writable) reopen_for_writing(node->orphan);
  }
  nodes_.unname(parent, name);
}

void FileSystem::remove(Number parent, const char* name, bool is_directory) {
  const std::string path = path_of(parent, name);
  take_name(parent, name,
            [&] { return is_directory ? volume_.rmdir(path) : volume_.unlink(path); });
}

void FileSystem::rename(Number parent, const char* name, Number new_parent, const char* new_name) {
  const std::string from = path_of(parent, name);
  const std::string to = path_of(new_parent, new_name);
  if (from == to) return;
  take_name(new_parent, new_name, [&] { return volume_.rename(from, to); });
  nodes_.rename(parent, name, new_parent, new_name);
}

}  // namespace offpath::replication
