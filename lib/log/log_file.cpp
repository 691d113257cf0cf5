#include "log/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "packet/hash.h"

namespace offpath {
namespace {

constexpr std::array<char, 12> kLogMagic{"offpath.log"};
constexpr std::uint32_t kLogFormat = 1;

/// It fits a sector, which a disk writes whole or not at all.
struct StoredSuperblock {
  std::array<char, 12> magic;
  std::uint32_t format;
  std::uint64_t sequence;
  Superblock contents;
  std::uint64_t checksum;

  [[nodiscard]] std::uint64_t due_checksum() const noexcept {
    return packet::hash_bytes(bytes_in(*this).first(sizeof *this - sizeof checksum), 0);
  }
};
static_assert(sizeof(StoredSuperblock) == 192);

constexpr std::uint64_t kSealOffset = 2 * kDiskBlock;

struct Seal {
  std::uint64_t generation = 0;
  Position position = 0;
  std::uint64_t checksum = due_checksum();

  [[nodiscard]] std::uint64_t due_checksum() const noexcept {
    return packet::hash_bytes(bytes_in(position), generation);
  }
};

void lay_out(std::span<std::byte> blocks, const Superblock& contents, std::uint64_t sequence) {
  StoredSuperblock stored{kLogMagic, kLogFormat, sequence, contents, 0};
  stored.checksum = stored.due_checksum();
  for (const std::size_t at : {std::size_t{0}, kDiskBlock}) {
    std::memcpy(&blocks[at], &stored, sizeof stored);
  }
}

}  // namespace

void LogFile::create(const std::filesystem::path& path, const Superblock& first,
                     const SyncCall& sync) {
  const std::string draft = path.string() + ".new";
  const FileDescriptor file(
      checked(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600),
              "create", draft));
  set_direct(file.get(), true);
  // Blocks that were only reserved would cost a journal commit at their first write.
  const Memory zeros(1U << 20U);
  const std::uint64_t size = kRingOffset + first.capacity;
  try {
    for (std::uint64_t at = 0; at < size; at += zeros.bytes().size()) {
      write_at(file.get(), zeros.bytes().first(std::min(zeros.bytes().size(), size - at)), at,
               draft);
    }
  } catch (const DiskError&) {
    unlink(draft.c_str());
    throw;
  }
  lay_out(zeros.bytes(), first, 1);
  std::ranges::copy(bytes_in(Seal()), &zeros.bytes()[kSealOffset]);
  write_at(file.get(), zeros.bytes().first(kRingOffset), 0, draft);
  sync_or_fail(sync, file.get(), SyncScope::file, draft);
  checked(rename(draft.c_str(), path.c_str()), "rename", draft);
  sync_or_fail(sync, file.get(), SyncScope::file_system, path.native());
}

LogFile::LogFile(std::filesystem::path path, SyncCall sync)
    : path_(std::move(path)),
      sync_(std::move(sync)),
      file_(checked(open(path_.c_str(), O_RDWR | O_CLOEXEC), "open", path_.native())) {
  load_superblock();
  struct stat facts {};
  checked(fstat(file_.get(), &facts), "examine", path_.native());
  if (static_cast<std::uint64_t>(facts.st_size) != kRingOffset + superblock_.capacity) {
    corrupt("{} has {} bytes, and was made with {}", path_.native(), facts.st_size,
            kRingOffset + superblock_.capacity);
  }
  set_direct(file_.get(), true);
}

void LogFile::load_superblock() {
  read_at(file_.get(), blocks_.bytes(), 0, path_.native());
  std::uint32_t newest_format = 0;
  for (const std::size_t at : {std::size_t{0}, kDiskBlock}) {
    StoredSuperblock stored{};
    std::memcpy(static_cast<void*>(&stored), &blocks_.bytes()[at], sizeof stored);
    if (stored.magic != kLogMagic) continue;
    newest_format = std::max(newest_format, stored.format);
    if (stored.format != kLogFormat || stored.checksum != stored.due_checksum()) continue;
    if (stored.sequence > sequence_) superblock_ = stored.contents;
    sequence_ = std::max(sequence_, stored.sequence);
  }
  if (sequence_ > 0) return;
  if (newest_format == 0) fail("{} is not a log of offpath", path_.native());
  if (newest_format > kLogFormat) {
    fail("{} has format {}, and this release reads {}. Upgrade it.", path_.native(), newest_format,
         kLogFormat);
  }
  corrupt("{} is corrupt at offsets 0 and {}: both superblocks are damaged", path_.native(),
          kDiskBlock);
}

void LogFile::save(const Superblock& superblock) {
  lay_out(blocks_.bytes(), superblock, ++sequence_);
  write_at(file_.get(), blocks_.bytes(), 0, path_.native());
  sync();
  superblock_ = superblock;
}

std::optional<Position> LogFile::sealed(std::uint64_t generation) const {
  read_at(file_.get(), seal_block_.bytes(), kSealOffset, path_.native());
  Seal seal;
  std::memcpy(static_cast<void*>(&seal), seal_block_.bytes().data(), sizeof seal);
  if (seal.checksum != seal.due_checksum()) return std::nullopt;
  return seal.generation == generation ? seal.position : 0;
}

void LogFile::seal(std::uint64_t generation, Position position) {
  const Seal seal{generation, position};
  std::memcpy(seal_block_.bytes().data(), &seal, sizeof seal);
  write_at(file_.get(), seal_block_.bytes(), kSealOffset, path_.native());
}

void LogFile::read_ring(std::span<std::byte> ring) const {
  read_at(file_.get(), ring, kRingOffset, path_.native());
}

void LogFile::write_ring(Bytes blocks, std::uint64_t offset) const {
  write_at(file_.get(), blocks, kRingOffset + offset, path_.native());
}

void LogFile::sync() const { sync_or_fail(sync_, file_.get(), SyncScope::data, path_.native()); }

}  // namespace offpath
