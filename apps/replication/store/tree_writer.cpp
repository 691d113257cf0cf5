#include "store/tree_writer.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "system/alignment.h"

namespace offpath::replication {
namespace {

constexpr std::size_t kStagingBytes = std::size_t{4} << 20U;
/// Below this, waiting for the disk costs more than the page cache does.
constexpr std::size_t kDirectFrom = std::size_t{512} << 10U;
constexpr std::size_t kMostSingleSyncs = 16;

std::array<timespec, 2> times_for(Nanos modified) noexcept {
  const Nanos fraction = modified % kSecond;
  return {{{0, UTIME_OMIT},
           {modified / kSecond - (fraction < 0 ? 1 : 0), fraction + (fraction < 0 ? kSecond : 0)}}};
}

struct stat facts_of(const FileDescriptor& file, std::string_view path) {
  struct stat facts {};
  checked(fstat(file.get(), &facts), "examine", path);
  return facts;
}

}  // namespace

TreeWriter::TreeWriter(const std::filesystem::path& root, SyncCall sync)
    : tree_(root),
      scratch_(root.parent_path() / "scratch"),
      sync_(std::move(sync)),
      staging_(kStagingBytes) {}

void TreeWriter::apply(const Change& change) {
  const bool keeps_file = change.action == Action::write || change.action == Action::set_attributes;
  if (file_ && (!keeps_file || file_->path != change.path)) flush();
  if (file_ || change.action <= Action::truncate) return change_file(change);
  change.action == Action::set_attributes ? set_attributes(change) : change_names(change);
}

void TreeWriter::change_file(const Change& change) {
  OpenFile& file = file_ ? *file_ : file_.emplace(open_file(change));
  file.mode = change.mode | S_IRUSR;
  file.modified = change.modified;
  if (change.action == Action::write) return stage(file, change.number, change.data);
  if (change.action == Action::truncate || change.number > 0) {
    checked(ftruncate(file.descriptor.get(), change.number), "resize", change.path);
  }
}

TreeWriter::OpenFile TreeWriter::open_file(const Change& change) {
  const std::string path(change.path);
  const bool creates = change.action == Action::create;
  touch(path);
  if (creates) touch(parent_of(path));
  const FileDescriptor reader = tree_.open(path, O_RDONLY | (creates ? O_CREAT : 0));
  const struct stat facts = facts_of(reader, path);
  if (!S_ISREG(facts.st_mode)) throw DiskError(EISDIR, "write", path);
  if (facts.st_nlink > 1) {
    separate_from_links(path, reader);
    return open_file(change);
  }
  const unsigned mode = (facts.st_mode & ALLPERMS) | S_IWUSR;
  if ((facts.st_mode & S_IWUSR) == 0) checked(fchmod(reader.get(), mode), "write", path);
  return {path, tree_.open(path, O_WRONLY | (creates && facts.st_size > 0 ? O_TRUNC : 0)), mode};
}

/// Its other names may be outside the tree, as those of a snapshot by "cp -al" are.
void TreeWriter::separate_from_links(const std::string& path, const FileDescriptor& shared) {
  const FileDescriptor copy(
      checked(::open(scratch_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600),
              "create", scratch_));
  while (checked(sendfile(copy.get(), shared.get(), nullptr, 1U << 30U), "copy", path) > 0) {
  }
  sync_or_fail(sync_, copy.get(), SyncScope::file, scratch_);
  const Tree::Place place = tree_.place_of(path);
  checked(renameat(AT_FDCWD, scratch_.c_str(), place.directory.get(), place.name.c_str()),
          "replace", path);
  touch(parent_of(path));
}

void TreeWriter::stage(const OpenFile& file, std::uint64_t offset, Bytes bytes) {
  if (offset != staged_offset_ + staged_bytes_ ||
      staged_offset_ % kDiskBlock + staged_bytes_ + bytes.size() > kStagingBytes) {
    write_staged(file);
    staged_offset_ = offset;
  }
  std::ranges::copy(bytes, staging_.bytes().begin() + staged_offset_ % kDiskBlock + staged_bytes_);
  staged_bytes_ += bytes.size();
}

void TreeWriter::write_staged(const OpenFile& file) {
  const int descriptor = file.descriptor.get();
  Bytes rest = staging_.bytes().subspan(staged_offset_ % kDiskBlock, staged_bytes_);
  const auto write_next = [&](std::size_t length) {
    write_at(descriptor, rest.first(length), staged_offset_, file.path);
    staged_offset_ += length;
    rest = rest.subspan(length);
  };
  if (std::exchange(staged_bytes_, 0) >= kDirectFrom) {
    write_next(round_up(staged_offset_, kDiskBlock) - staged_offset_);
    set_direct(descriptor, true);
    write_next(rest.size() / kDiskBlock * kDiskBlock);
    set_direct(descriptor, false);
  }
  write_next(rest.size());
}

void TreeWriter::flush() {
  if (!file_) return;
  const OpenFile file = std::move(*file_);
  file_.reset();
  write_staged(file);
  const int descriptor = file.descriptor.get();
  if (file.mode != file.mode_on_disk) checked(fchmod(descriptor, file.mode), "chmod", file.path);
  checked(futimens(descriptor, times_for(file.modified).data()), "set the time of", file.path);
}

void TreeWriter::abandon() noexcept {
  file_.reset();
  staged_bytes_ = 0;
}

void TreeWriter::set_attributes(const Change& change) {
  const FileType type = tree_.attributes(change.path).type;
  if (type == FileType::regular) return change_file(change);
  if (type != FileType::symlink) {
    const FileDescriptor directory = tree_.open(change.path, O_RDONLY | O_DIRECTORY);
    checked(fchmod(directory.get(), change.mode | S_IRWXU), "chmod", change.path);
  }
  const Tree::Place place = tree_.place_of(change.path);
  checked(utimensat(place.directory.get(), place.name.c_str(), times_for(change.modified).data(),
                    AT_SYMLINK_NOFOLLOW),
          "set the time of", change.path);
  touch(change.path);
}

void TreeWriter::change_names(const Change& change) {
  const Tree::Place place = tree_.place_of(change.path);
  const int directory = place.directory.get();
  const char* name = place.name.c_str();
  const std::string data(text_of(change.data));
  touch(parent_of(change.path));
  if (change.action == Action::make_directory || change.action == Action::make_link) {
    const int result = change.action == Action::make_link ? symlinkat(data.c_str(), directory, name)
                                                          : mkdirat(directory, name, S_IRWXU);
    if (result != 0 && errno != EEXIST) throw DiskError(errno, "create", change.path);
    set_attributes({Action::set_attributes, change.path, change.mode, change.modified});
  } else if (change.action == Action::rename) {
    const Tree::Place to = tree_.place_of(data);
    touch(parent_of(data));
    checked(renameat(directory, name, to.directory.get(), to.name.c_str()), "rename", change.path);
  } else {
    checked(unlinkat(directory, name, change.action == Action::unlink ? 0 : AT_REMOVEDIR), "remove",
            change.path);
  }
}

void TreeWriter::touch(std::string_view path) {
  if (touched_.size() <= kMostSingleSyncs && !touched_.contains(path)) touched_.emplace(path);
}

void TreeWriter::make_durable() {
  flush();
  bool needs_all = touched_.size() > kMostSingleSyncs;
  for (const std::string& path : touched_) {
    if (needs_all) break;
    const FileType type = tree_.attributes(path).type;
    // A link cannot be opened.
    needs_all = type == FileType::symlink;
    if (type == FileType::regular || type == FileType::directory) {
      sync_or_fail(sync_, tree_.open(path, O_RDONLY).get(), SyncScope::file, path);
    }
  }
  if (needs_all) sync_or_fail(sync_, tree_.root(), SyncScope::file_system, "the files");
  touched_.clear();
}

}  // namespace offpath::replication
