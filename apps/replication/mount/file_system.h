#pragma once

#include <sys/stat.h>

#include "mount/nodes.h"
#include "primary/primary.h"

namespace offpath::replication {

/// A volume as the kernel sees it: by numbers, and with files that stay open when they lose their
/// names. One thread at a time may call it. It throws `Refused` and `DiskError`.
class FileSystem {
 public:
  using Number = Nodes::Number;

  struct Settings {
    std::optional<unsigned> mode;
    std::optional<std::uint64_t> size;
    std::optional<Nanos> modified;
  };

  explicit FileSystem(Primary& primary) : primary_(primary), volume_(primary.volume()) {}

  [[nodiscard]] Volume& volume() const noexcept { return volume_; }
  [[nodiscard]] Nodes& nodes() noexcept { return nodes_; }
  std::string path_of(Number parent, const char* name);

  /// Its `st_ino` is the number, which the kernel then holds.
  struct stat look_up(Number parent, const char* name);
  struct stat facts(Number number);
  void set(Number number, const Settings& settings);

  void open(Number number, int flags);
  void close(Number number);
  std::size_t read(Number number, std::uint64_t offset, std::span<std::byte> bytes);
  void write(Number number, std::uint64_t offset, Bytes bytes);

  void remove(Number parent, const char* name, bool is_directory);
  void rename(Number parent, const char* name, Number new_parent, const char* new_name);

 private:
  void take_name(Number parent, const char* name, const std::function<std::error_code()>& change);
  int writable_orphan(Number number);

  Primary& primary_;
  Volume& volume_;
  Nodes nodes_;
};

inline void require_done(std::error_code error) {
  if (error) throw Refused{error.value()};
}

}  // namespace offpath::replication
