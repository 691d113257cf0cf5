#pragma once

#include <fstream>
#include <sstream>

#include "system/random.h"

#include <filesystem>

namespace offpath::test {

/// In memory, where a sync costs nothing.
class ScratchDirectory {
 public:
  ScratchDirectory() { create_directory(path_); }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() { remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_ = text("/dev/shm/offpath-test-{:x}", secret<std::uint64_t>());
};

/// It reuses the memory of `contents`.
inline std::string contents_of(const std::filesystem::path& file, std::string contents = {}) {
  contents.resize(file_size(file));
  std::ifstream(file, std::ios::binary).read(contents.data(), std::ssize(contents));
  return contents;
}

inline void store_file(const std::filesystem::path& file, const std::string& contents) {
  std::ofstream(file, std::ios::binary) << contents;
}

}  // namespace offpath::test
