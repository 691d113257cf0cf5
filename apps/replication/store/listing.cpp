#include "store/listing.h"

#include <fcntl.h>

#include <algorithm>

#include "packet/hash.h"

namespace offpath::replication {

bool comes_before(std::string_view one, std::string_view other) noexcept {
  const auto rank = [](char each) { return each == '/' ? 0 : static_cast<unsigned char>(each); };
  return std::ranges::lexicographical_compare(one, other, {}, rank, rank);
}

Listing::Listing(const std::filesystem::path& root) : tree_(root), buffer_(256U << 10U) {
  enter("");
}

void Listing::enter(const std::string& directory) {
  const std::vector<std::string> names = tree_.sorted_names(directory);
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    paths_.push_back(child_of(directory, *name));
  }
}

std::optional<Entry> Listing::advance() {
  if (!file_) return is_done() ? std::nullopt : start_entry();
  Summary& summary = entry_.summary;
  const std::size_t got = read_at(file_.get(), buffer_, summary.size, entry_.path);
  summary.digest = packet::hash_bytes(std::span(buffer_).first(got), summary.digest);
  summary.size += got;
  if (got == buffer_.size()) return std::nullopt;
  file_ = {};
  return entry_;
}

std::optional<Entry> Listing::start_entry() try {
  std::string path = std::move(paths_.back());
  paths_.pop_back();
  const Attributes attributes = tree_.attributes(path);
  entry_.summary = {attributes.type, 0, static_cast<std::uint16_t>(attributes.mode),
                    static_cast<std::uint32_t>(path.size())};
  entry_.path = std::move(path);
  if (attributes.type == FileType::regular) file_ = tree_.open(entry_.path, O_RDONLY);
  if (attributes.type == FileType::directory) enter(entry_.path);
  if (attributes.type == FileType::symlink) {
    const std::string target = tree_.link_target(entry_.path);
    entry_.summary.size = target.size();
    entry_.summary.digest = packet::hash_of(target, 0);
  }
  return file_ || attributes.type == FileType::not_found ? std::nullopt : std::optional(entry_);
} catch (const DiskError& error) {
  if (!is_about_names(error)) throw;
  return std::nullopt;
}

}  // namespace offpath::replication
