#include "primary/copier.h"

#include <fcntl.h>

#include "system/failure.h"

namespace offpath::replication {

void Copier::restart() noexcept {
  wanted_ = ++requests_;
  restarted.ring();
}

void Copier::note_renamed_to(std::string_view path) {
  if (walk_ != 0 && walk_ == wanted_) roots_.emplace(path);
}

bool Copier::step() try {
  if (const std::uint64_t wanted = wanted_; std::exchange(walk_, wanted) != wanted) {
    walk_start_ = journal_.store().log().head().position;
    roots_ = {""};
    directories_.clear();
    next_.reset();
    file_.reset();
  }
  if (walk_ != 0) advance();
  return walk_ != 0;
} catch (const Refused&) {
  return false;
} catch (const Error& error) {
  if (std::exchange(last_problem_, error.what()) != last_problem_) {
    news_(text("the copy for a replica cannot go on: {}", error.what()));
  }
  return false;
}

/// If it throws, the next call tries the same again.
void Copier::advance() {
  if (file_) {
    if (!restate_piece(*file_)) file_.reset();
  } else if (next_) {
    restate_entry(*next_);
    next_.reset();
  } else if (!directories_.empty()) {
    OpenDirectory& innermost = directories_.back();
    const std::optional<std::string> name = innermost.names.next();
    name ? void(next_ = child_of(innermost.path, *name)) : directories_.pop_back();
  } else if (!roots_.empty()) {
    next_ = std::move(roots_.extract(roots_.begin()).value());
  } else {
    const Epoch epoch = journal_.store().epoch();
    journal_.append({.action = Action::end_copy, .number = walk_start_, .data = bytes_in(epoch)});
    std::uint64_t finished = walk_;
    wanted_.compare_exchange_strong(finished, 0);
  }
}

void Copier::restate_entry(const std::string& path) {
  if (path.size() > kLongestLoggedPath) fail("a path is over {} bytes long", kLongestLoggedPath);
  const Tree& tree = journal_.store().tree();
  const Attributes entry = journal_.attributes(path);
  if (entry.type == FileType::regular) {
    restate(Action::create, path, entry, entry.size);
    file_ = {path, 0, entry.size};
  } else if (entry.type == FileType::symlink) {
    journal_.publish_through(journal_.last_change(path));
    restate(Action::make_link, path, entry, 0, bytes_of(tree.link_target(path)));
  } else if (entry.type == FileType::directory) {
    journal_.publish_through(journal_.last_change());
    Names names = tree.names(path);
    restate(path.empty() ? Action::set_attributes : Action::make_directory, path, entry);
    directories_.push_back({path, std::move(names)});
  }
}

/// False at the end. What is written later reaches the replica as any change does.
bool Copier::restate_piece(PartFile& file) {
  const Attributes entry = journal_.attributes(file.path);
  if (entry.type != FileType::regular || file.offset >= file.end) return false;
  journal_.publish_through(journal_.last_change(file.path));
  const FileDescriptor source = journal_.store().tree().open(file.path, O_RDONLY);
  const off_t data = lseek(source.get(), static_cast<off_t>(file.offset), SEEK_DATA);
  if (data < 0 && errno == ENXIO) return false;
  file.offset = checked(data, "read", file.path);
  buffer_.resize(kLongestWrite);
  const std::size_t got = read_at(source.get(), buffer_, file.offset, file.path);
  restate(Action::write, file.path, entry, file.offset, std::span(buffer_).first(got));
  file.offset += got;
  return got > 0;
}

void Copier::restate(Action action, std::string_view path, const Attributes& attributes,
                     std::uint64_t number, Bytes data) {
  journal_.append({action, path, attributes.mode, attributes.modified.count(), number, data, true});
}

}  // namespace offpath::replication
