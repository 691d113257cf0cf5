#include "store/tree.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace offpath::replication {
namespace {

constexpr int kNeverBeyond = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

FileType type_of(mode_t mode) noexcept {
  return S_ISREG(mode)   ? FileType::regular
         : S_ISDIR(mode) ? FileType::directory
         : S_ISLNK(mode) ? FileType::symlink
                         : FileType::unknown;
}

}  // namespace

Names::Names(const FileDescriptor& directory, std::string_view path)
    : stream_(fdopendir(checked(fcntl(directory.get(), F_DUPFD_CLOEXEC, 0), "list", path))),
      path_(path) {
  if (!stream_) throw DiskError(errno, "list", path);
}

std::optional<std::string> Names::next() {
  errno = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* entry = readdir(stream_.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") return std::string(name);
  }
  if (errno != 0) throw DiskError(errno, "list", path_);
  return std::nullopt;
}

Tree::Tree(const std::filesystem::path& root)
    : root_(checked(::open(root.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open",
                    root.native())) {}

Tree::Place Tree::place_of(std::string_view path) const {
  Place place{FileDescriptor(checked(fcntl(root(), F_DUPFD_CLOEXEC, 0), "open", path)), "."};
  for (std::size_t start = 0; start < path.size(); start += place.name.size() + 1) {
    if (start > 0) {
      const int inner =
          openat(place.directory.get(), place.name.c_str(), O_PATH | O_DIRECTORY | kNeverBeyond);
      place.directory = FileDescriptor(checked(inner, "reach", path));
    }
    place.name = path.substr(start, path.find('/', start) - start);
  }
  return place;
}

FileDescriptor Tree::open(std::string_view path, int flags) const {
  const Place place = place_of(path);
  return FileDescriptor(checked(
      openat(place.directory.get(), place.name.c_str(), flags | kNeverBeyond, 0600), "open", path));
}

Attributes Tree::attributes(std::string_view path) const try {
  const Place place = place_of(path);
  struct stat facts {};
  const int result =
      fstatat(place.directory.get(), place.name.c_str(), &facts, AT_SYMLINK_NOFOLLOW);
  if (result != 0 && errno == ENOENT) return {};
  checked(result, "examine", path);
  return {
      type_of(facts.st_mode), facts.st_mode & kModeBits, static_cast<std::uint64_t>(facts.st_size),
      std::chrono::seconds(facts.st_mtim.tv_sec) + std::chrono::nanoseconds(facts.st_mtim.tv_nsec)};
} catch (const DiskError& error) {
  if (!is_about_names(error)) throw;
  return {};
}

std::string Tree::link_target(std::string_view path) const {
  const Place place = place_of(path);
  std::string target(kMaxPathBytes, '\0');
  target.resize(
      checked(readlinkat(place.directory.get(), place.name.c_str(), target.data(), target.size()),
              "read the link", path));
  return target;
}

Names Tree::names(std::string_view path) const {
  return {open(path, O_RDONLY | O_DIRECTORY), path};
}

std::vector<std::string> Tree::sorted_names(std::string_view path) const {
  std::vector<std::string> sorted;
  for (Names all = names(path); std::optional<std::string> name = all.next();) {
    sorted.push_back(std::move(*name));
  }
  std::ranges::sort(sorted);
  return sorted;
}

void Tree::remove(const std::string& path) const {
  const FileType type = attributes(path).type;
  if (type == FileType::not_found) return;
  if (type == FileType::directory) {
    for (const std::string& name : sorted_names(path)) remove(child_of(path, name));
  }
  const Place place = place_of(path);
  checked(unlinkat(place.directory.get(), place.name.c_str(),
                   type == FileType::directory ? AT_REMOVEDIR : 0),
          "remove", path);
}

bool is_about_names(const DiskError& error) noexcept {
  constexpr std::array kNumbers{ENOENT, ENOTDIR, EISDIR, ELOOP, EEXIST, ENOTEMPTY, ENXIO};
  return std::ranges::count(kNumbers, error.number()) > 0;
}

}  // namespace offpath::replication
