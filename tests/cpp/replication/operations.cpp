#include "operations.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "driver/writes.h"
#include "packet/hash.h"
#include "scratch_directory.h"

namespace offpath::replication::test {
namespace {

namespace fs = std::filesystem;

std::string random_path(SeededRandom& random) {
  std::string path(1, static_cast<char>('a' + random.next() % 4));
  return random.next() % 3 == 0 ? path + '/' + random_path(random) : path;
}

std::string existing_path(SeededRandom& random, const fs::path& root, bool only_files) {
  std::set<std::string> paths;
  for (const fs::directory_entry& each : fs::recursive_directory_iterator(root)) {
    if (!only_files || is_regular_file(each.symlink_status())) {
      paths.insert(each.path().native().substr(root.native().size() + 1));
    }
  }
  if (paths.empty() || random.next() % 16 == 0) return random_path(random);
  return *std::next(paths.begin(), static_cast<long>(random.next() % paths.size()));
}

}  // namespace

Operation Operation::pick(SeededRandom& random, const fs::path& model) {
  using enum Verb;
  static const std::array kPools{compressible_bytes(1U << 18U, 1, 1),
                                 compressible_bytes(1U << 18U, 4, 2)};
  constexpr std::array kVerbs{create, create, create, create,   mkdir,  mkdir,  symlink, write,
                              write,  write,  write,  write,    write,  write,  write,   write,
                              write,  rename, rename, truncate, unlink, unlink, rmdir,   chmod};
  const Verb verb = kVerbs[random.next() % kVerbs.size()];
  const bool is_new = verb == create || verb == mkdir || verb == symlink;
  const std::size_t length = 1 + random.next() % (random.next() % 3 == 0 ? 300 : kLongestWrite);
  return {verb,
          is_new ? random_path(random)
                 : existing_path(random, model, verb == write || verb == truncate),
          random_path(random),
          random.next() % 20'000,
          std::span(kPools[random.next() % 2]).subspan(random.next() % kLongestWrite, length),
          static_cast<unsigned>(0700 | random.next() % 0100)};
}

int Operation::run_on(Volume& volume) const {
  switch (verb) {
    case Verb::create:
      return volume.create(path, mode).value();
    case Verb::write:
      return volume.write(path, offset, bytes).value();
    case Verb::truncate:
      return volume.truncate(path, offset).value();
    case Verb::rename:
      return volume.rename(path, other).value();
    case Verb::unlink:
      return volume.unlink(path).value();
    case Verb::mkdir:
      return volume.mkdir(path, mode).value();
    case Verb::rmdir:
      return volume.rmdir(path).value();
    case Verb::symlink:
      return volume.symlink("/dev/null/" + other, path).value();
    default:
      return volume.chmod(path, mode).value();
  }
}

/// Links lead to below a file, so following one gives the error that not following it does.
int Operation::run_in(const fs::path& root) const {
  const std::string own = root / path;
  const auto outcome = [](long result) { return result < 0 ? errno : 0; };
  const auto and_mode = [&](int error) {
    return error != 0 ? error : outcome(::chmod(own.c_str(), mode));
  };
  if (verb == Verb::write || verb == Verb::truncate) {
    const FileDescriptor file(::open(own.c_str(), O_WRONLY | O_NOFOLLOW));
    const auto at = static_cast<off_t>(offset);
    if (!file) return errno;
    return outcome(verb == Verb::write ? pwrite(file.get(), bytes.data(), bytes.size(), at)
                                       : ftruncate(file.get(), at));
  }
  switch (verb) {
    case Verb::create:
      return and_mode(outcome(mknod(own.c_str(), S_IFREG, 0)));
    case Verb::rename:
      return outcome(::rename(own.c_str(), (root / other).c_str()));
    case Verb::unlink:
      return outcome(::unlink(own.c_str()));
    case Verb::mkdir:
      return and_mode(outcome(::mkdir(own.c_str(), 0)));
    case Verb::rmdir:
      return outcome(::rmdir(own.c_str()));
    case Verb::symlink:
      return outcome(::symlink(("/dev/null/" + other).c_str(), own.c_str()));
    default:
      std::error_code missing;
      return and_mode(fs::is_symlink(own, missing) ? ENOTSUP : 0);
  }
}

std::string describe_tree(const fs::path& root) {
  std::set<std::string> lines;
  for (const fs::directory_entry& each : fs::recursive_directory_iterator(root)) {
    const fs::file_status status = each.symlink_status();
    const std::string contents = is_symlink(status)        ? read_symlink(each.path()).string()
                                 : is_regular_file(status) ? offpath::test::contents_of(each)
                                                           : "";
    lines.insert(text("{} type {} mode {:o} size {} hash {:x}",
                      each.path().native().substr(root.native().size()),
                      static_cast<int>(status.type()), static_cast<int>(status.permissions()),
                      contents.size(), packet::hash_of(contents, 0)));
  }
  return joined(std::vector(lines.begin(), lines.end()), "\n");
}

}  // namespace offpath::replication::test
