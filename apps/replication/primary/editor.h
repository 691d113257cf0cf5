#pragma once

#include "primary/copier.h"

namespace offpath::replication {

/// The calls of a volume. It refuses all that a file system would, since a change that is in the
/// log must succeed on every replica.
class Editor final : public Volume {
 public:
  Editor(Journal& journal, Copier& copier) noexcept
      : journal_(journal),
        copier_(copier),
        largest_file_(journal.store().directory().largest_file()) {}

  std::error_code create(std::string_view path, unsigned mode) override;
  std::error_code write(std::string_view path, std::uint64_t offset, Bytes bytes) override;
  std::error_code truncate(std::string_view path, std::uint64_t size) override;
  std::error_code rename(std::string_view from, std::string_view to) override;
  std::error_code unlink(std::string_view path) override;
  std::error_code mkdir(std::string_view path, unsigned mode) override;
  std::error_code rmdir(std::string_view path) override;
  std::error_code symlink(std::string_view target, std::string_view path) override;
  std::error_code chmod(std::string_view path, unsigned mode) override;
  std::error_code set_modified(std::string_view path, std::chrono::nanoseconds time) override;
  std::error_code fsync() override;
  std::error_code stat(std::string_view path, Attributes& attributes) override;
  std::error_code read(std::string_view path, std::uint64_t offset,
                       std::span<std::byte>& bytes) override;
  std::error_code readlink(std::string_view path, std::string& target) override;
  std::error_code list(std::string_view path, std::vector<std::string>& names) override;

 private:
  template <class Call>
  std::error_code in_turn(std::string_view& path, Call call);

  Attributes existing(std::string_view path);
  Attributes existing_file(std::string_view path);
  void require_directory(std::string_view path);
  void require_empty(std::string_view directory);
  void add(Action action, std::string_view path, const Attributes& made, Bytes data = {});
  void record(Action action, std::string_view path, const Attributes& after,
              std::uint64_t number = 0, Bytes data = {});

  Journal& journal_;
  Copier& copier_;
  std::uint64_t largest_file_;
};

}  // namespace offpath::replication
