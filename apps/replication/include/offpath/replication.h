/// A tree of files whose changes go through a log to a chain of replicas. Each replica holds a
/// prefix of the changes, as ordinary files.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <system_error>

#include "offpath/transport.h"

namespace offpath::replication {

inline constexpr std::size_t kMaxReplicas = 3;
inline constexpr std::size_t kMaxPathBytes = 4095;
inline constexpr std::size_t kMaxNameBytes = 255;
/// Of a link's target. Some file systems take no more.
inline constexpr std::size_t kMaxTargetBytes = 1023;
/// Or less, if the primary's file system has a lower limit.
inline constexpr std::uint64_t kMaxFileBytes = std::uint64_t{8} << 40U;

/// The ways for a chunk of the log to reach the first replica. The SoC compresses what it carries.
enum class Alternative : std::uint8_t { soc_rdma, soc_dma, host_direct };

/// Where a replica or the SoC listens. The address is numeric.
struct Server {
  std::string address = "127.0.0.1";
  std::uint16_t port = 0;
};

struct VolumeOptions {
  /// Holds the log and this machine's copy of the files. A new one is a new, empty volume.
  std::filesystem::path directory{};
  /// In the order of the chain.
  std::vector<Server> replicas{};
  /// `fsync` fails with fewer whole, live replicas than this. It may be 0.
  std::size_t min_replicas = 1;
  /// 8 to 256 bytes, the same as the servers'.
  std::string secret{};
  /// The same as the servers'. It must lose nothing.
  std::string transport = "tcp";
  /// Its `max_peers` and its two depths are set by the volume.
  EndpointOptions endpoint{};

  std::optional<Server> soc{};
  /// For `soc_dma`: "doca-dma", and its device if there are several.
  std::string dma_transport{};
  EndpointOptions dma_endpoint{};

  /// A `plan.json` for the workload `replication`. It sets the shares, the size of a chunk and the
  /// SoC's budget.
  std::string plan_file{};
  /// Without a plan: the way for every chunk, by default the SoC's by DMA or else by RDMA, and
  /// their size, 4 KiB to 512 KiB. The host carries what the SoC cannot.
  std::optional<Alternative> alternative{};
  std::size_t chunk_bytes = std::size_t{256} << 10U;

  /// Of a new volume: 1 MiB to 1 GiB, on disk and in memory.
  std::size_t log_bytes = std::size_t{64} << 20U;
  /// A replica or a SoC that is silent for this long is left out until it answers again.
  std::chrono::nanoseconds patience = std::chrono::seconds(2);
  /// Whether the network's thread has a core of its own, and never sleeps.
  bool spin = false;
  /// Is told, on any thread, of servers that come and go, and of a torn log. By default, stderr.
  std::function<void(const std::string&)> news{};
};

struct Attributes {
  /// `regular`, `directory` or `symlink`.
  std::filesystem::file_type type = std::filesystem::file_type::not_found;
  /// The permission bits. The owner can always read a file, and do anything in a directory.
  unsigned mode = 0;
  std::uint64_t size = 0;
  /// Since 1970.
  std::chrono::nanoseconds modified{};
};

/// Any thread may call it. A change is seen by every later call, and is safe from a crash once a
/// later `fsync` has succeeded. Changes wait while the log is full.
///
/// Paths start at the volume's root, with or without a slash. They have no `.`, `..` or empty part,
/// and links in them are never followed. Errors are those of the system calls of the same names.
/// Also: `ENOSPC` if a disk that is needed is full, `EROFS` once another primary has taken over,
/// and `EIO` after this machine's disk has failed.
class Volume {
 public:
  Volume() = default;
  Volume(const Volume&) = delete;
  Volume& operator=(const Volume&) = delete;
  virtual ~Volume() = default;

  /// An empty file. `EEXIST` if the name is taken.
  [[nodiscard]] virtual std::error_code create(std::string_view path, unsigned mode) = 0;
  /// A crash or an error may leave only a first part of more than 128 KiB.
  [[nodiscard]] virtual std::error_code write(std::string_view path, std::uint64_t offset,
                                              std::span<const std::byte> bytes) = 0;
  [[nodiscard]] virtual std::error_code truncate(std::string_view path, std::uint64_t size) = 0;
  /// Atomic, and replaces what is at `to`. It waits for this machine's disk.
  [[nodiscard]] virtual std::error_code rename(std::string_view from, std::string_view to) = 0;
  [[nodiscard]] virtual std::error_code unlink(std::string_view path) = 0;
  [[nodiscard]] virtual std::error_code mkdir(std::string_view path, unsigned mode) = 0;
  [[nodiscard]] virtual std::error_code rmdir(std::string_view path) = 0;
  [[nodiscard]] virtual std::error_code symlink(std::string_view target, std::string_view path) = 0;
  [[nodiscard]] virtual std::error_code chmod(std::string_view path, unsigned mode) = 0;
  [[nodiscard]] virtual std::error_code set_modified(std::string_view path,
                                                     std::chrono::nanoseconds time) = 0;

  /// Returns once every change so far, to any file, is on the disk of this machine and of every
  /// live replica. `EIO` if there have been fewer than `min_replicas` for `patience`; the changes
  /// are then kept, and go to the replicas when they are back.
  [[nodiscard]] virtual std::error_code fsync() = 0;

  [[nodiscard]] virtual std::error_code stat(std::string_view path, Attributes& attributes) = 0;
  /// Shortens `bytes` to what was read, which is less only at the end of the file.
  [[nodiscard]] virtual std::error_code read(std::string_view path, std::uint64_t offset,
                                             std::span<std::byte>& bytes) = 0;
  [[nodiscard]] virtual std::error_code readlink(std::string_view path, std::string& target) = 0;
  /// Sorted, without `.` and `..`.
  [[nodiscard]] virtual std::error_code list(std::string_view path,
                                             std::vector<std::string>& names) = 0;
};

/// Recovers from a crash if there was one, and connects. Throws `Error`, also if fewer than
/// `min_replicas` answer in five times `patience`. Letting go of the volume does an `fsync`.
std::shared_ptr<Volume> open(const VolumeOptions& options);

}  // namespace offpath::replication
