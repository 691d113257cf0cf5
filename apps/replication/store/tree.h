#pragma once

#include <dirent.h>

#include "log/disk.h"
#include "store/change.h"
#include "system/handles.h"

namespace offpath::replication {

using FileType = std::filesystem::file_type;

/// The names in a directory, one at a time and in no order. Throws `DiskError`.
class Names {
 public:
  Names(const FileDescriptor& directory, std::string_view path);

  std::optional<std::string> next();

 private:
  Handle<DIR, closedir> stream_;
  std::string path_;
};

/// The files under a directory. No call follows a link, so none leaves it. Paths must have passed
/// `objection_to`; the empty one is the root. Any thread may call it. It throws `DiskError`.
class Tree {
 public:
  /// A name in an open directory.
  struct Place {
    FileDescriptor directory;
    std::string name;
  };

  explicit Tree(const std::filesystem::path& root);

  [[nodiscard]] int root() const noexcept { return root_.get(); }

  [[nodiscard]] Place place_of(std::string_view path) const;
  /// A device or a pipe does not make it wait.
  [[nodiscard]] FileDescriptor open(std::string_view path, int flags) const;

  /// The type is `not_found` if it, or a directory above it, is missing.
  [[nodiscard]] Attributes attributes(std::string_view path) const;
  [[nodiscard]] std::string link_target(std::string_view path) const;
  [[nodiscard]] Names names(std::string_view path) const;
  [[nodiscard]] std::vector<std::string> sorted_names(std::string_view path) const;

  /// With all that is below it, if it is there.
  void remove(const std::string& path) const;

 private:
  FileDescriptor root_;
};

/// Whether it says that an entry is missing, or of another type than was expected.
bool is_about_names(const DiskError& error) noexcept;

}  // namespace offpath::replication
