/// A tree as a sequence of entries that can be compared with another's.
#pragma once

#include "store/tree.h"

namespace offpath::replication {

struct Summary {
  FileType type = FileType::not_found;
  std::uint8_t reserved = 0;
  std::uint16_t mode = 0;
  std::uint32_t path_bytes = 0;
  /// Both are of a file's contents or a link's target, and 0 for a directory.
  std::uint64_t size = 0;
  std::uint64_t digest = 0;
};
static_assert(sizeof(Summary) == 24);

struct Entry {
  std::string path;
  Summary summary;
};

/// The order of a listing: each directory is followed by what is in it, sorted by name.
bool comes_before(std::string_view one, std::string_view other) noexcept;

/// Lists a tree in small steps. What vanishes meanwhile is left out. Throws `Error`.
class Listing {
 public:
  explicit Listing(const std::filesystem::path& root);

  [[nodiscard]] bool is_done() const noexcept { return paths_.empty() && !file_; }
  /// Reads 256 KiB at most, and returns an entry if that finished one.
  std::optional<Entry> advance();

 private:
  void enter(const std::string& directory);
  std::optional<Entry> start_entry();

  Tree tree_;
  /// The next is last.
  std::vector<std::string> paths_;
  Entry entry_;
  FileDescriptor file_;
  std::vector<std::byte> buffer_;
};

}  // namespace offpath::replication
