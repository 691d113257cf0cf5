/// Calls on a volume, picked at random, and the same as system calls on a plain directory.
#pragma once

#include "offpath/replication.h"
#include "system/random.h"

namespace offpath::replication::test {

struct Operation {
  enum class Verb { create, write, truncate, rename, unlink, mkdir, rmdir, symlink, chmod };

  Verb verb;
  std::string path;
  std::string other;
  std::size_t offset;
  std::span<const std::byte> bytes;
  unsigned mode;

  /// Most can succeed on what is in `model`.
  static Operation pick(SeededRandom& random, const std::filesystem::path& model);

  /// Both return an `errno`, or 0.
  int run_on(Volume& volume) const;
  [[nodiscard]] int run_in(const std::filesystem::path& root) const;
};

/// A line for each entry, with its type, mode and a hash of its contents.
std::string describe_tree(const std::filesystem::path& root);

}  // namespace offpath::replication::test
