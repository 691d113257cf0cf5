#pragma once

#include <set>

#include "offpath/memory.h"
#include "store/tree.h"

namespace offpath::replication {

/// Carries changes out on a tree. Writes that follow one another in a file become one large write,
/// which passes the page cache by. Every call throws `Error`.
class TreeWriter {
 public:
  /// `root` has a parent of its own, for scratch files.
  TreeWriter(const std::filesystem::path& root, SyncCall sync);

  [[nodiscard]] const Tree& tree() const noexcept { return tree_; }

  void apply(const Change& change);
  /// Until this, the last writes may be in memory only.
  void flush();
  /// Forgets those, after a failure.
  void abandon() noexcept;
  void make_durable();

 private:
  /// The file that was changed last.
  struct OpenFile {
    std::string path;
    FileDescriptor descriptor;
    unsigned mode_on_disk = 0;
    unsigned mode = 0;
    Nanos modified = 0;
  };

  void change_file(const Change& change);
  void change_names(const Change& change);
  void set_attributes(const Change& change);
  OpenFile open_file(const Change& change);
  void separate_from_links(const std::string& path, const FileDescriptor& shared);
  void stage(const OpenFile& file, std::uint64_t offset, Bytes bytes);
  void write_staged(const OpenFile& file);
  void touch(std::string_view path);

  Tree tree_;
  std::string scratch_;
  SyncCall sync_;
  std::optional<OpenFile> file_;
  /// A staged byte is as far into a block here as in its file.
  Memory staging_;
  std::uint64_t staged_offset_ = 0;
  std::size_t staged_bytes_ = 0;
  /// What is not durable. It stops growing once syncing the file system would be quicker.
  std::set<std::string, std::less<>> touched_;
};

}  // namespace offpath::replication
