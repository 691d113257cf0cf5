#include "crash_disk.h"

#include <utility>

namespace offpath::test {
namespace {

namespace fs = std::filesystem;

struct stat status_of(const fs::path& path) {
  struct stat facts {};
  checked(lstat(path.c_str(), &facts), "examine", path.native());
  return facts;
}

std::string mixed(const std::string& before, const std::string& after, SeededRandom& random) {
  constexpr std::size_t kSector = 512;
  const double kept = std::array{0.0, 0.5, 0.95, 1.0}[random.next() % 4];
  std::string result = before;
  if (random.fraction() < kept) result.resize(after.size());
  for (std::size_t at = 0; at < std::min(result.size(), after.size()); at += kSector) {
    if (random.fraction() < kept)
      after.copy(&result[at], std::min(kSector, result.size() - at), at);
  }
  return result;
}

}  // namespace

CrashDisk::CrashDisk(fs::path root) : root_(std::move(root)) {
  create_directory(root_);
  capture(root_, durable_, true);
}

void CrashDisk::capture(const fs::path& path, Image& image, bool deeply) {
  const struct stat facts = status_of(path);
  Inode inode{facts.st_mode};
  if (S_ISREG(facts.st_mode)) inode.bytes = contents_of(path, std::move(image[facts.st_ino].bytes));
  for (const fs::path& entry :
       S_ISDIR(facts.st_mode) ? fs::directory_iterator(path) : fs::directory_iterator()) {
    const struct stat its = status_of(entry);
    const bool is_link = S_ISLNK(its.st_mode);
    inode.entries[entry.filename()] = {
        its.st_ino, std::make_shared<Inode>(Inode{(its.st_mode & S_IFMT) | S_IRWXU,
                                                  is_link ? read_symlink(entry) : ""})};
    if (deeply && !is_link) capture(entry, image, true);
  }
  image[facts.st_ino] = std::move(inode);
}

void CrashDisk::note_sync(int file, SyncScope scope, const std::function<void()>& may_crash) {
  for (auto& [number, directory] :
       scope == SyncScope::file ? Image() : std::exchange(synced_directories_, {})) {
    durable_[number] = std::move(directory);
  }
  may_crash();
  if (scope == SyncScope::file_system) return capture(root_, durable_, true);
  const fs::path path = fs::read_symlink(text("/proc/self/fd/{}", file));
  capture(path, is_directory(path) ? synced_directories_ : durable_, false);
}

void CrashDisk::cut_power(SeededRandom& random) {
  Image now;
  capture(root_, now, true);
  const ino_t root = status_of(root_).st_ino;
  remove_all(root_);
  rebuild(root_, root, now[root], now, random.next() % 2 == 0, random);
  durable_.clear();
  synced_directories_.clear();
  capture(root_, durable_, true);
}

void CrashDisk::rebuild(const fs::path& path, ino_t number, const Inode& bare, const Image& now,
                        bool keeps_names, SeededRandom& random) {
  if (S_ISLNK(bare.mode)) return fs::create_symlink(bare.bytes, path);
  const Inode& before = durable_.contains(number) ? durable_[number] : bare;
  const Inode& after = now.contains(number) ? now.at(number) : before;
  if (S_ISREG(bare.mode)) {
    store_file(path, mixed(before.bytes, after.bytes, random));
  } else {
    create_directory(path);
    for (const auto& [name, entry] : (keeps_names ? after : before).entries) {
      rebuild(path / name, entry.first, *entry.second, now, keeps_names, random);
    }
  }
  chmod(path.c_str(), (random.next() % 2 == 0 ? before : after).mode);
}

}  // namespace offpath::test
