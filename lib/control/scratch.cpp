#include "control/scratch.h"

#include <fcntl.h>

#include <array>
#include <vector>

#include "log/disk.h"

namespace offpath::control {
namespace {

[[noreturn]] void remove_at_the_end(int pipe) {
  // Whoever waits for the parent's output to end must not wait for this.
  for (const int each : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(each);
  setsid();
  std::vector<std::string> paths(1);
  for (char next = 0; read(pipe, &next, 1) == 1;) {
    next == '\0' ? void(paths.emplace_back()) : paths.back().push_back(next);
  }
  paths.pop_back();
  std::error_code ignored;
  for (const std::string& path : paths) std::filesystem::remove_all(path, ignored);
  _exit(0);
}

}  // namespace

Scratch::Scratch() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make", "a pipe");
  const FileDescriptor reading(ends[0]);
  pipe_ = FileDescriptor(ends[1]);
  if (checked(fork(), "start", "a process") != 0) return;
  pipe_ = {};
  remove_at_the_end(reading.get());
}

std::filesystem::path Scratch::make_in(const std::filesystem::path& parent) {
  std::string path = parent / "offpath-app-XXXXXX";
  if (mkdtemp(path.data()) == nullptr)
    throw DiskError(errno, "make a directory in", parent.native());
  checked(write(pipe_.get(), path.c_str(), path.size() + 1), "arrange the removal of", path);
  return path;
}

}  // namespace offpath::control
