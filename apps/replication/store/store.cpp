#include "store/store.h"

#include "system/random.h"

namespace offpath::replication {
namespace {

/// After so long without work a checkpoint is made, and a full disk is tried again.
constexpr Nanos kQuiet = 100 * kMillisecond;
/// How long a sync that nobody waits for is put off, to take more with it.
constexpr Nanos kGathering = 2 * kMillisecond;

}  // namespace

Store::Store(const Options& options, const Wiring& wiring) try
    : wiring_(wiring),
      news_(options.news),
      directory_(options.directory, options.log_bytes, wiring.sync),
      log_(directory_.log(), options.sharing, wiring.sync),
      identity_(Identity::from(log_.note())) {
  if (const std::optional<std::uint64_t> offset = log_.torn_offset()) {
    news_(text("dropped a torn record at offset {} of {}. No fsync had covered it.", *offset,
               directory_.log().native()));
  }
  if (log_.had_damaged_seal()) {
    news_(text("the seal of {} was damaged. Check the disk, and verify this copy.",
               directory_.log().native()));
  }
  if (identity_.phase == Phase::swapping) finish_swap();
  if (identity_.phase == Phase::copying) {
    identity_.phase = Phase::settled;
    log_.restart_at(identity_.before_copy, identity_.note());
  }
  directory_.remove_leftovers();
  writer_ = std::make_unique<TreeWriter>(directory_.files(), wiring_.sync);
  is_whole_ = identity_.is_stale == 0;
  epoch_ = published_epoch_ = identity_.history;
  mark_published(log_.tail());
  repeats_until_ = log_.head().position;
  for (Position at = published_.position; at < repeats_until_;) {
    const DurableLog::Record record = log_.record_at(at);
    epoch_ = std::max(epoch(), parse_change(record.payload).epoch());
    at = record.end.position;
  }
  if (!drain() && has_failed()) fail("{}", failure());
} catch (const CorruptLog& error) {
  fail(
      "{}. Nothing was published. Make this machine a replica with a new directory; if it was the "
      "primary, promote another first.",
      error.what());
}

Identity Store::identity() const {
  const std::scoped_lock lock(publishing_);
  return identity_;
}

void Store::amend(const std::function<void(Identity&)>& change) {
  const std::scoped_lock lock(publishing_);
  Identity amended = identity_;
  change(amended);
  if (amended.note() != identity_.note()) save(log_.tail(), amended);
}

void Store::save(Mark tail, const Identity& identity) {
  log_.save(tail, identity.note());
  identity_ = identity;
  progress.ring();
}

std::size_t Store::unsynced() const {
  const Position synced = log_.synced().position;
  return log_.head().position - synced;
}

bool Store::append(const Change& change) {
  const ChangeHead head = head_of(change);
  const Position before = log_.head().position;
  if (!log_.append({bytes_in(head), bytes_of(change.path), change.data})) return false;
  if (!change.is_of_tree()) epoch_ = change.epoch();
  note_added(log_.head().position - before);
  return true;
}

void Store::note_added(std::size_t bytes) {
  const std::size_t waiting = unsynced();
  if (waiting <= bytes || waiting >= batch_bytes()) added_.ring();
}

void Store::accept(Position end) {
  const auto inspect = [this](Bytes payload) {
    const Change change = parse_change(payload);
    if (!change.is_of_tree()) epoch_ = change.epoch();
  };
  while (log_.accept(end, inspect)) {
  }
  added_.ring();
}

bool Store::sync() {
  const std::scoped_lock lock(syncing_);
  if (has_failed() || unsynced() == 0) return false;
  try {
    log_.sync(2 * batch_bytes());
    synced_more.ring();
    log_.seal();
  } catch (const Error& error) {
    break_down(error.what());
  }
  return true;
}

bool Store::publish() {
  const std::scoped_lock lock(publishing_);
  const Nanos time = wiring_.clock();
  const bool is_quiet = time - published_at_ >= kQuiet;
  if (has_failed() || (is_full() && !is_quiet)) return false;
  if (is_quiet) room_ = directory_.room();
  try {
    const bool has_published = publish_batch();
    if (has_published) published_at_ = time;
    if (is_full_.exchange(false)) news_("the disk has room again");
    const Position unreclaimed = published_.position - log_.tail().position;
    const bool is_due = unreclaimed >= log_.capacity() / 4 || (is_quiet && !has_published);
    if (is_due && unreclaimed > 0) checkpoint(published_);
    return has_published;
  } catch (const Error& error) {
    writer_->abandon();
    published_at_ = time;
    const auto* of_disk = dynamic_cast<const DiskError*>(&error);
    if (of_disk == nullptr || !of_disk->is_full()) {
      break_down(error.what());
      if (identity_.is_primary == 0 && of_disk != nullptr && is_about_names(*of_disk)) mark_stale();
    } else if (!is_full_.exchange(true)) {
      news_(text("{}. The log keeps it until there is room.", error.what()));
    }
    repeats_until_ = log_.synced().position;
    progress.ring();
    return false;
  }
}

bool Store::publish_batch() {
  const Position end = std::min(log_.synced().position, published_.position + 2 * batch_bytes());
  if (published_.position == end) return false;
  Mark at = published_;
  while (at.position < end) {
    const DurableLog::Record record = log_.record_at(at.position);
    publish_record(std::exchange(at, record.end), record);
  }
  writer_->flush();
  mark_published(at);
  return true;
}

void Store::publish_record(Mark start, const DurableLog::Record& record) {
  const Change change = parse_change(record.payload);
  const bool is_copying = identity_.phase == Phase::copying;
  if (is_copying && change.action == Action::end_copy && change.number >= copy_start_) {
    finish_copy(record.end, change.epoch());
  } else if (!change.is_of_tree()) {
    if (!is_copying) published_epoch_ = change.epoch();
  } else if (change.action == Action::rename && !is_copying && wiring_.isolates_renames) {
    checkpoint(start);
    apply(change, record.end);
    checkpoint(record.end);
  } else if (is_copying || !change.restates) {
    apply(change, record.end);
  }
}

/// A copy lacks what has not been restated yet, and a repeated change may find a later state.
void Store::apply(const Change& change, Mark end) try {
  writer_->apply(change);
} catch (const DiskError& error) {
  const bool is_copying = identity_.phase == Phase::copying;
  if (!is_about_names(error) || (!is_copying && end.position > repeats_until_)) throw;
  if (is_copying && change.action == Action::rename) {
    tree().remove(std::string(change.path));
    tree().remove(std::string(text_of(change.data)));
  }
}

void Store::mark_published(Mark mark) noexcept {
  published_ = mark;
  room_ = directory_.room();
  published_position_ = mark.position;
  progress.ring();
}

void Store::checkpoint(Mark mark) {
  // A copy that is cut short is thrown away.
  identity_.phase == Phase::copying ? writer_->flush() : writer_->make_durable();
  mark_published(mark);
  Identity identity = identity_;
  identity.history = published_epoch_;
  if (mark != log_.tail()) save(mark, identity);
}

bool Store::step() {
  const bool has_synced = sync();
  return publish() || has_synced;
}

bool Store::publish_through(Position position) {
  while (published() < position) {
    if (log_.synced().position < position) sync();
    publish();
    if (has_failed() || is_full()) return published() >= position;
  }
  return true;
}

bool Store::drain() {
  if (!publish_through(log_.head().position) || has_failed()) return false;
  const std::scoped_lock lock(publishing_);
  try {
    checkpoint(published_);
  } catch (const Error& error) {
    break_down(error.what());
  }
  return !has_failed();
}

void Store::start_threads() {
  // A replica cannot know whether an fsync is waiting.
  const bool gathers = identity().is_primary != 0;
  threads_.emplace_back([this, gathers](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { added_.ring(); });
    while (!stop.stop_requested() && !has_failed()) {
      added_.wait(kQuiet, [&] { return unsynced() > 0 || stop.stop_requested(); });
      if (gathers) added_.wait(kGathering, [this] { return unsynced() >= batch_bytes(); });
      sync();
    }
  });
  threads_.emplace_back([this](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { synced_more.ring(); });
    while (!stop.stop_requested() && !has_failed()) {
      synced_more.wait(kQuiet, [&] {
        return (published() < log_.synced().position && !is_full()) || stop.stop_requested();
      });
      publish();
    }
  });
}

void Store::break_down(const std::string& why) noexcept {
  std::call_once(failed_once_, [&] {
    failure_ = why;
    has_failed_ = true;
  });
  progress.ring();
}

void Store::mark_stale() noexcept try {
  Identity stale = identity_;
  stale.is_stale |= static_cast<std::uint8_t>(stale.phase == Phase::settled);
  save(log_.tail(), stale);
} catch (const Error& error) {
  news_(error.what());
}

void Store::begin_copy(Mark mark) {
  abandon_copy();
  if (!drain()) fail("{}", has_failed() ? failure() : "the disk is full");
  const std::scoped_lock lock(syncing_, publishing_);
  Identity copying = identity_;
  copying.phase = Phase::copying;
  copying.before_copy = log_.head();
  copy_start_ = mark.position;
  restart_at(mark, copying, directory_.make_incoming());
}

void Store::disown_history() {
  const std::scoped_lock lock(syncing_, publishing_);
  Identity whole = identity_;
  whole.is_stale = 0;
  restart_at({log_.head().position + log_.capacity(), secret<std::uint64_t>()}, whole,
             directory_.files());
}

void Store::abandon_copy() {
  const std::scoped_lock lock(syncing_, publishing_);
  if (identity_.phase != Phase::copying || has_failed()) return;
  Identity settled = identity_;
  settled.phase = Phase::settled;
  restart_at(settled.before_copy, settled, directory_.files());
  directory_.remove_leftovers();
}

void Store::restart_at(Mark mark, const Identity& identity, const std::filesystem::path& root) try {
  log_.restart_at(mark, identity.note());
  identity_ = identity;
  is_whole_ = identity.phase == Phase::settled && identity.is_stale == 0;
  is_full_ = false;
  epoch_ = published_epoch_ = identity.history;
  repeats_until_ = 0;
  mark_published(mark);
  writer_ = std::make_unique<TreeWriter>(root, wiring_.sync);
} catch (const Error& error) {
  break_down(error.what());
  throw;
}

void Store::finish_copy(Mark end, Epoch epoch) {
  writer_->flush();
  directory_.sync();
  Identity swapping = identity_;
  swapping.phase = Phase::swapping;
  swapping.is_stale = 0;
  swapping.history = published_epoch_ = epoch;
  save(end, swapping);
  mark_published(end);
  try {
    finish_swap();
  } catch (const Error& error) {
    // Not even a full disk is waited out: opening again finishes it.
    fail("{}", error.what());
  }
  writer_ = std::make_unique<TreeWriter>(directory_.files(), wiring_.sync);
  is_whole_ = true;
  directory_.remove_leftovers();
}

void Store::finish_swap() {
  directory_.swap_in();
  Identity settled = identity_;
  settled.phase = Phase::settled;
  save(log_.tail(), settled);
}

}  // namespace offpath::replication
