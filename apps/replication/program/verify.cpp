#include "program/verify.h"

#include <algorithm>
#include <thread>

#include "store/directory.h"
#include "store/listing.h"

namespace offpath::replication {
namespace {

constexpr std::size_t kMostShown = 100;
constexpr std::size_t kLongestListedPath = std::size_t{1} << 20U;
constexpr int kMostPasses = 4;
/// Enough for an idle volume to publish its log.
constexpr std::chrono::milliseconds kBetweenPasses{500};

std::string name_of(const Copy& copy) {
  const auto* server = std::get_if<Server>(&copy);
  return server != nullptr ? name_of(*server) : std::get<std::filesystem::path>(copy).string();
}

/// The entries of one copy, in order.
class Entries {
 public:
  Entries(const Copy& copy, const Reach& reach) {
    if (const auto* path = std::get_if<std::filesystem::path>(&copy)) {
      const bool is_node = Directory::is_set_up(*path) && is_directory(*path / "files");
      local_.emplace(is_node ? *path / "files" : *path);
    } else {
      remote_.emplace(std::get<Server>(copy), reach).standing(Kind::ask, {});
    }
    advance();
  }

  std::optional<Entry> current;

  void advance() {
    current.reset();
    while (local_ && !current && !local_->is_done()) current = local_->advance();
    if (!remote_ || !fetch(*remote_, sizeof(Summary))) return;
    Summary summary;
    std::memcpy(static_cast<void*>(&summary), unread_.data(), sizeof summary);
    if (summary.path_bytes > kLongestListedPath ||
        !fetch(*remote_, sizeof summary + summary.path_bytes)) {
      fail("the listing of {} is malformed", remote_->name());
    }
    current = {unread_.substr(sizeof summary, summary.path_bytes), summary};
    unread_.erase(0, sizeof summary + summary.path_bytes);
  }

 private:
  bool fetch(Inquiry& replica, std::size_t bytes) {
    while (unread_.size() < bytes && !has_all_) {
      const Arrival answer = replica.ask(Kind::list);
      has_all_ = answer.kind == Kind::last_entries;
      unread_ += text_of(answer.body);
    }
    return unread_.size() >= bytes;
  }

  std::optional<Listing> local_;
  std::optional<Inquiry> remote_;
  std::string unread_;
  bool has_all_ = false;
};

std::string difference(const Summary* first, const Summary* other) {
  if (first == nullptr) return other == nullptr ? "" : "is only in";
  if (other == nullptr) return "is missing from";
  if (first->type != other->type) return "is of another type in";
  if (first->size != other->size) return text("has {} bytes, but {} in", first->size, other->size);
  if (first->digest != other->digest) return "has other contents in";
  if (first->mode != other->mode)
    return text("has mode {:o}, but {:o} in", first->mode, other->mode);
  return "";
}

/// Names can hold what a terminal would obey.
std::string printable(std::string path) {
  std::ranges::replace_if(
      path, [](unsigned char each) { return each < ' ' || each == 0x7f; }, '?');
  return path;
}

struct Pass {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::uint64_t differences = 0;
  std::string shown;

  bool operator==(const Pass&) const = default;
};

Pass compare(const std::vector<Copy>& copies, const Reach& reach) {
  std::deque<Entries> all;
  for (const Copy& copy : copies) all.emplace_back(copy, reach);
  for (Pass pass;;) {
    std::optional<std::string> path;
    for (const Entries& each : all) {
      if (each.current && (!path || comes_before(each.current->path, *path))) {
        path = each.current->path;
      }
    }
    if (!path) return pass;
    const auto summary_in = [&path = *path](const Entries& each) {
      return each.current && each.current->path == path ? &each.current->summary : nullptr;
    };
    const Summary* first = summary_in(all.front());
    ++pass.entries;
    pass.bytes += first != nullptr ? first->size : 0;
    for (std::size_t other = 1; other < all.size(); ++other) {
      const std::string what = difference(first, summary_in(all[other]));
      if (what.empty() || ++pass.differences > kMostShown) continue;
      pass.shown += text("{} {} {}\n", printable(*path), what, name_of(copies[other]));
    }
    for (Entries& each : all) {
      if (summary_in(each) != nullptr) each.advance();
    }
  }
}

}  // namespace

bool verify(const std::vector<Copy>& copies, const Reach& reach, std::ostream& out) {
  Pass pass = compare(copies, reach);
  bool is_steady = pass.differences == 0;
  for (int count = 1; !is_steady && count < kMostPasses; ++count) {
    std::this_thread::sleep_for(kBetweenPasses);
    const Pass before = std::exchange(pass, compare(copies, reach));
    is_steady = pass.differences == 0 || pass == before;
  }
  out << pass.shown;
  if (pass.differences == 0) {
    out << text("{} copies are identical: {} entries, {}\n", copies.size(), pass.entries,
                size_text(pass.bytes));
  } else {
    out << text("{} difference{} from {}{}\n", pass.differences, pass.differences > 1 ? "s" : "",
                name_of(copies.front()),
                is_steady ? "" : ". The files are changing: compare them when nothing writes.");
  }
  return pass.differences == 0;
}

}  // namespace offpath::replication
