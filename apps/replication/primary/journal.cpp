#include "primary/journal.h"

namespace offpath::replication {
namespace {

constexpr std::size_t kFewestBeforeSweep = 1024;
/// Other programs fill the disk too.
constexpr Nanos kAskDiskEvery = 5 * kMillisecond;
constexpr Nanos kLongestPause = 20 * kMillisecond;

bool takes_disk(Action action) noexcept {
  return action == Action::create || action == Action::write || action == Action::make_directory ||
         action == Action::make_link;
}

}  // namespace

Journal::Journal(Store& store, const Quorum& quorum, const Wiring& wiring)
    : store_(store),
      quorum_(quorum),
      pump_(wiring.pump),
      last_change_(store.log().head().position),
      disk_looks_(kAskDiskEvery) {}

Attributes Journal::attributes(std::string_view path) {
  if (const auto found = known_.find(path); found != known_.end()) return found->second.attributes;
  publish_through(last_rename_);
  const Attributes on_disk = store_.tree().attributes(path);
  remember(path, {on_disk});
  return on_disk;
}

Position Journal::last_change(std::string_view path) const {
  const auto found = known_.find(path);
  return found != known_.end() ? found->second.changed_until : 0;
}

void Journal::remember(std::string_view path, const Known& known) {
  if (const auto found = known_.find(path); found != known_.end()) {
    found->second = known;
    return;
  }
  if (known_.size() >= sweep_at_) {
    const Position published = store_.published();
    std::erase_if(known_, [&](const auto& each) { return each.second.changed_until <= published; });
    sweep_at_ = 2 * known_.size() + kFewestBeforeSweep;
  }
  known_.emplace(path, known);
}

void Journal::await_rename() {
  last_rename_ = last_change_;
  known_ = {};
  // If the disk is full, it is the next look-up that fails: the rename itself is in the log.
  store_.publish_through(last_rename_);
}

void Journal::record(const Change& change, const Attributes& after) {
  require_writable();
  if (takes_disk(change.action)) spend_disk(change.data.size() + kDiskPerChange);
  append(change);
  last_change_ = store_.log().head().position;
  remember(change.path, {after, last_change_});
}

void Journal::note_modified(std::string_view directory, std::chrono::nanoseconds time) {
  Attributes its = attributes(directory);
  its.modified = time;
  remember(directory, {its, last_change_});
}

void Journal::append(const Change& change) {
  const std::size_t bytes = sizeof(ChangeHead) + change.path.size() + change.data.size();
  while (!store_.append(change)) {
    require_writable();
    if (store_.is_full()) throw Refused{ENOSPC};
    pause_until([&] { return store_.log().has_room_for(bytes); });
  }
}

/// A change that is in the log cannot be taken back, so it is refused here if it might not fit.
void Journal::spend_disk(std::uint64_t bytes) {
  if (store_.is_full() || quorum_.shortage == ENOSPC) throw Refused{ENOSPC};
  if (disk_looks_.beats(coarse_now())) disk_credit_ = std::min(disk_credit_, free_disk());
  if (bytes > disk_credit_) {
    publish_through(last_change_);
    const auto is_room_known = [this] { return quorum_.published >= last_change_; };
    for (; !is_room_known(); require_writable()) pause_until(is_room_known);
    disk_credit_ = free_disk();
    if (bytes > disk_credit_) throw Refused{ENOSPC};
  }
  disk_credit_ -= bytes;
}

std::uint64_t Journal::free_disk() const {
  return std::min(store_.directory().room(), quorum_.room.load());
}

void Journal::require_writable() const {
  if (store_.has_failed()) throw Refused{EIO};
  if (const int ban = quorum_.ban; ban != 0) throw Refused{ban};
}

void Journal::publish_through(Position position) {
  if (!store_.publish_through(position)) throw Refused{store_.has_failed() ? EIO : ENOSPC};
}

void Journal::fsync() {
  const Position position = store_.log().head().position;
  while (store_.log().synced().position < position) {
    require_writable();
    store_.sync();
  }
  const auto is_acknowledged = [&] { return quorum_.acknowledged >= position; };
  for (require_writable(); !is_acknowledged(); require_writable()) {
    if (const int shortage = quorum_.shortage; shortage != 0) throw Refused{shortage};
    pause_until(is_acknowledged);
  }
}

template <class Ready>
void Journal::pause_until(Ready ready) {
  pump_ ? pump_() : store_.progress.wait(kLongestPause, ready);
}

}  // namespace offpath::replication
