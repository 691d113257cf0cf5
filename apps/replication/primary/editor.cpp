#include "primary/editor.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace offpath::replication {
namespace {

std::chrono::nanoseconds present() noexcept {
  return std::chrono::nanoseconds(read_clock(CLOCK_REALTIME));
}

unsigned kept_mode(FileType type, unsigned mode) noexcept {
  return (mode & kModeBits) | (type == FileType::directory ? S_IRWXU : S_IRUSR);
}

void refuse_if(bool condition, int number) {
  if (condition) throw Refused{number};
}

/// The root is the empty path.
std::string_view from_root(std::string_view path) {
  if (path.starts_with('/')) path.remove_prefix(1);
  const int objection = path.empty() ? 0 : objection_to(path, kMaxPathBytes);
  refuse_if(objection != 0, objection);
  return path;
}

template <class Call>
std::error_code outcome_of(Call call) try {
  call();
  return {};
} catch (const Refused& refused) {
  return {refused.number, std::generic_category()};
} catch (const DiskError& error) {
  return {error.number(), std::generic_category()};
}

}  // namespace

template <class Call>
std::error_code Editor::in_turn(std::string_view& path, Call call) {
  return outcome_of([&] {
    path = from_root(path);
    const std::scoped_lock turn(journal_.turns);
    call();
  });
}

Attributes Editor::existing(std::string_view path) {
  const Attributes found = journal_.attributes(path);
  if (found.type != FileType::not_found) return found;
  if (!path.empty()) require_directory(parent_of(path));
  throw Refused{ENOENT};
}

Attributes Editor::existing_file(std::string_view path) {
  const Attributes found = existing(path);
  refuse_if(found.type == FileType::directory, EISDIR);
  refuse_if(found.type != FileType::regular, ELOOP);
  return found;
}

void Editor::require_directory(std::string_view path) {
  refuse_if(existing(path).type != FileType::directory, ENOTDIR);
}

void Editor::require_empty(std::string_view directory) {
  journal_.publish_through(journal_.last_change());
  refuse_if(journal_.store().tree().names(directory).next().has_value(), ENOTEMPTY);
}

void Editor::record(Action action, std::string_view path, const Attributes& after,
                    std::uint64_t number, Bytes data) {
  journal_.record({action, path, after.mode, after.modified.count(), number, data}, after);
  if (action != Action::rename && (action == Action::create || action > Action::set_attributes)) {
    journal_.note_modified(parent_of(path), present());
  }
}

void Editor::add(Action action, std::string_view path, const Attributes& made, Bytes data) {
  require_directory(parent_of(path));
  refuse_if(journal_.attributes(path).type != FileType::not_found, EEXIST);
  record(action, path, {made.type, kept_mode(made.type, made.mode), data.size(), present()}, 0,
         data);
}

std::error_code Editor::create(std::string_view path, unsigned mode) {
  return in_turn(path, [&] { add(Action::create, path, {FileType::regular, mode}); });
}

std::error_code Editor::mkdir(std::string_view path, unsigned mode) {
  return in_turn(path, [&] { add(Action::make_directory, path, {FileType::directory, mode}); });
}

std::error_code Editor::symlink(std::string_view target, std::string_view path) {
  return in_turn(path, [&] {
    refuse_if(target.empty(), ENOENT);
    refuse_if(target.size() > kMaxTargetBytes, ENAMETOOLONG);
    refuse_if(target.find('\0') != std::string_view::npos, EINVAL);
    add(Action::make_link, path, {FileType::symlink, ACCESSPERMS}, bytes_of(target));
  });
}

std::error_code Editor::write(std::string_view path, std::uint64_t offset, Bytes bytes) {
  return in_turn(path, [&] {
    Attributes file = existing_file(path);
    refuse_if(offset > largest_file_ || bytes.size() > largest_file_ - offset, EFBIG);
    file.modified = present();
    while (!bytes.empty()) {
      const Bytes piece = bytes.first(std::min(bytes.size(), kLongestWrite));
      file.size = std::max(file.size, offset + piece.size());
      record(Action::write, path, file, offset, piece);
      offset += piece.size();
      bytes = bytes.subspan(piece.size());
    }
  });
}

std::error_code Editor::truncate(std::string_view path, std::uint64_t size) {
  return in_turn(path, [&] {
    const unsigned mode = existing_file(path).mode;
    refuse_if(size > largest_file_, EFBIG);
    record(Action::truncate, path, {FileType::regular, mode, size, present()}, size);
  });
}

std::error_code Editor::rename(std::string_view from, std::string_view to) {
  return in_turn(from, [&] {
    to = from_root(to);
    refuse_if(from.empty() || to.empty(), EBUSY);
    require_directory(parent_of(from));
    require_directory(parent_of(to));
    const bool is_directory = existing(from).type == FileType::directory;
    if (from == to) return;
    refuse_if(to.starts_with(child_of(from, "")), EINVAL);
    refuse_if(from.starts_with(child_of(to, "")), ENOTEMPTY);
    if (const FileType replaced = journal_.attributes(to).type; replaced != FileType::not_found) {
      refuse_if(is_directory != (replaced == FileType::directory), is_directory ? ENOTDIR : EISDIR);
      if (is_directory) require_empty(to);
    }
    record(Action::rename, from, {}, 0, bytes_of(to));
    copier_.note_renamed_to(to);
    journal_.await_rename();
  });
}

std::error_code Editor::unlink(std::string_view path) {
  return in_turn(path, [&] {
    refuse_if(existing(path).type == FileType::directory, EISDIR);
    record(Action::unlink, path, {});
  });
}

std::error_code Editor::rmdir(std::string_view path) {
  return in_turn(path, [&] {
    refuse_if(path.empty(), EBUSY);
    require_directory(path);
    require_empty(path);
    record(Action::remove_directory, path, {});
  });
}

std::error_code Editor::chmod(std::string_view path, unsigned mode) {
  return in_turn(path, [&] {
    Attributes entry = existing(path);
    refuse_if(entry.type == FileType::symlink, ENOTSUP);
    entry.mode = kept_mode(entry.type, mode);
    record(Action::set_attributes, path, entry);
  });
}

std::error_code Editor::set_modified(std::string_view path, std::chrono::nanoseconds time) {
  return in_turn(path, [&] {
    Attributes entry = existing(path);
    entry.modified = time;
    record(Action::set_attributes, path, entry);
  });
}

std::error_code Editor::fsync() {
  return outcome_of([this] { journal_.fsync(); });
}

std::error_code Editor::stat(std::string_view path, Attributes& attributes) {
  return in_turn(path, [&] { attributes = existing(path); });
}

std::error_code Editor::read(std::string_view path, std::uint64_t offset,
                             std::span<std::byte>& bytes) {
  FileDescriptor file;
  const std::error_code refusal = in_turn(path, [&] {
    existing_file(path);
    journal_.publish_through(journal_.last_change(path));
    file = journal_.store().tree().open(path, O_RDONLY);
  });
  if (refusal) return refusal;
  return outcome_of([&] {
    bytes = bytes.first(read_at(file.get(), bytes, std::min(offset, largest_file_), path));
  });
}

std::error_code Editor::readlink(std::string_view path, std::string& target) {
  return in_turn(path, [&] {
    refuse_if(existing(path).type != FileType::symlink, EINVAL);
    journal_.publish_through(journal_.last_change(path));
    target = journal_.store().tree().link_target(path);
  });
}

std::error_code Editor::list(std::string_view path, std::vector<std::string>& names) {
  return in_turn(path, [&] {
    require_directory(path);
    journal_.publish_through(journal_.last_change());
    names = journal_.store().tree().sorted_names(path);
  });
}

}  // namespace offpath::replication
