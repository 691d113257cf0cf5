#pragma once

#include <set>

#include "primary/journal.h"

namespace offpath::replication {

/// Restates the whole tree in the log, between other changes, for replicas that are too far behind.
///
/// Those apply every change as far as they can, so what they have is always right, and only not
/// all. A rename may bring what they lack to where the walk has been: its target is walked again.
class Copier {
 public:
  Copier(Journal& journal, News news) : journal_(journal), news_(std::move(news)) {}

  /// Any thread may call these. A walk that is under way starts again, or ends.
  void restart() noexcept;
  void cancel() noexcept { wanted_ = 0; }
  [[nodiscard]] bool is_wanted() const noexcept { return wanted_ != 0; }
  Bell restarted;

  /// The rest is for whoever has the journal's turn.
  void note_renamed_to(std::string_view path);
  /// Adds a record at most, and says whether it got further.
  bool step();

 private:
  struct OpenDirectory {
    std::string path;
    Names names;
  };
  struct PartFile {
    std::string path;
    std::uint64_t offset;
    std::uint64_t end;
  };

  void advance();
  void restate_entry(const std::string& path);
  bool restate_piece(PartFile& file);
  void restate(Action action, std::string_view path, const Attributes& attributes,
               std::uint64_t number = 0, Bytes data = {});

  Journal& journal_;
  News news_;
  /// The number of the walk that is wanted, or 0.
  std::atomic<std::uint64_t> wanted_ = 0;
  std::atomic<std::uint64_t> requests_ = 0;
  std::uint64_t walk_ = 0;
  Position walk_start_ = 0;
  std::set<std::string> roots_;
  std::vector<OpenDirectory> directories_;
  std::optional<std::string> next_;
  std::optional<PartFile> file_;
  std::vector<std::byte> buffer_;
  std::string last_problem_;
};

}  // namespace offpath::replication
