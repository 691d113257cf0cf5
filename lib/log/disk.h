/// Reading and writing files whole, and making that last.
#pragma once

#include <functional>

#include "offpath/error.h"
#include "system/bytes.h"

namespace offpath {

/// What direct I/O is aligned to.
inline constexpr std::size_t kDiskBlock = 4096;

enum class SyncScope { data, file, file_system };

/// Returns 0 or an `errno`. Every sync goes through one, so that a test knows what a disk has.
using SyncCall = std::function<int(int file, SyncScope scope)>;
int sync_to_disk(int file, SyncScope scope) noexcept;

/// A failed system call.
class DiskError : public Error {
 public:
  DiskError(int number, std::string_view what, std::string_view path);

  [[nodiscard]] int number() const noexcept { return number_; }
  [[nodiscard]] bool is_full() const noexcept;

 private:
  int number_;
};

/// Returns `result`, or throws `DiskError` for `errno` if it is negative.
long checked(long result, std::string_view what, std::string_view path);

/// These three throw `DiskError`. Reading returns less than was asked for only at the end.
std::size_t read_at(int file, std::span<std::byte> bytes, std::uint64_t offset,
                    std::string_view path);
void write_at(int file, Bytes bytes, std::uint64_t offset, std::string_view path);
void sync_or_fail(const SyncCall& sync, int file, SyncScope scope, std::string_view path);

/// Lets I/O pass the page cache by, if the file system can. It must then be in whole blocks.
void set_direct(int file, bool is_direct) noexcept;

}  // namespace offpath
