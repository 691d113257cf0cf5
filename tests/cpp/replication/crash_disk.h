#pragma once

#include <sys/stat.h>

#include <map>

#include "log/disk.h"
#include "scratch_directory.h"

namespace offpath::test {

/// Follows what has been synced under a directory, so that a power cut can lose the rest. Each
/// sector of a file may be kept or lost by itself. Names are all kept, or are as last synced.
class CrashDisk {
 public:
  explicit CrashDisk(std::filesystem::path root);

  /// `may_crash` is called when the sync has begun, and may throw.
  void note_sync(int file, SyncScope scope, const std::function<void()>& may_crash);
  void cut_power(SeededRandom& random);

 private:
  struct Inode {
    mode_t mode = 0;
    /// A file's contents, or a link's target.
    std::string bytes{};
    /// In a directory. A link is durable with its name, and a file is then empty at least.
    std::map<std::string, std::pair<ino_t, std::shared_ptr<Inode>>> entries{};
  };
  using Image = std::map<ino_t, Inode>;

  static void capture(const std::filesystem::path& path, Image& image, bool deeply);
  void rebuild(const std::filesystem::path& path, ino_t number, const Inode& bare, const Image& now,
               bool keeps_names, SeededRandom& random);

  std::filesystem::path root_;
  Image durable_;
  /// A journal makes a rename atomic, so the syncs of its two directories count together.
  Image synced_directories_;
};

}  // namespace offpath::test
