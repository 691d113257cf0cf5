#include "actor/directory.h"

#include <utility>

#include "system/failure.h"

namespace offpath::actor {

std::string name_of(const Cell& cell) {
  const std::string& name = cell.options.name;
  return text("actor {}.{}{}", cell.id.group, cell.id.number,
              name.empty() ? "" : " (" + name + ')');
}

Directory::Directory(std::uint16_t group, Place place, Scheduler& scheduler)
    : group_(group),
      place_(place),
      scheduler_(scheduler),
      by_number_(kMaxNumber + 1),
      is_backed_up_(kMaxNumber + 1) {
  by_number_[0] = std::make_unique<Cell>(
      ActorId{group, 0}, ActorOptions{.quota_bytes = Arena::kLeastQuota, .blocks = true}, 0);
  by_number_[0]->residence = place == Place::host ? Residence::here : Residence::away;
}

Cell& Directory::add(std::uint16_t number, const ActorOptions& options, std::size_t state_bytes) {
  require_range("an actor's number", number, 1, kMaxNumber);
  if (by_number_[number]) fail("there is an {} already", name_of(*by_number_[number]));
  if (options.time_limit.count() < 0) fail("time_limit must not be negative");
  by_number_[number] = std::make_unique<Cell>(ActorId{group_, number}, options, state_bytes);
  return *actors_.emplace_back(by_number_[number].get());
}

bool Directory::deliver(const Frame& frame, Bytes first, Bytes second, Origin origin,
                        std::size_t core) {
  bool is_taken = false;
  if (frame.to.group != group_) {
    is_taken = send_out(frame, first, second, origin);
  } else if (Cell* cell = find(frame.to.number)) {
    const std::scoped_lock lock(cell->lock);
    // Under the lock, so that it is in the outbox before the actor can be expected back.
    if (cell->is(Residence::away)) {
      is_taken = origin != Origin::partner && send_out(frame, first, second, origin);
    } else if (!cell->is(Residence::stopped) && (cell->level < 2 || origin != Origin::here)) {
      FrameQueue& queue = cell->holds_back && origin != Origin::partner ? cell->held : cell->inbox;
      queue.push(frame, first, second);
      if (queue.size() >= kCrowdedBytes) note_level(*cell);
      if (!cell->is_scheduled) schedule(*cell, core);
      is_taken = true;
    }
  }
  if (!is_taken) count_undelivered();
  return is_taken;
}

bool Directory::send_out(const Frame& frame, Bytes first, Bytes second, Origin origin) {
  if (frame.to.group == 0 || frame.to.group > kMaxNumber) return false;
  const std::scoped_lock lock(outbox_lock_);
  if (origin == Origin::here &&
      (is_backed_up_[frame.to.group].load(std::memory_order_relaxed) ||
       is_backed_up_[0].load(std::memory_order_relaxed) || outbox_.size() >= kFullBytes)) {
    return false;
  }
  outbox_.push(frame, first, second);
  has_outgoing_.store(true, std::memory_order_relaxed);
  return true;
}

void Directory::take_outbox(FrameQueue& empty) {
  const std::scoped_lock lock(outbox_lock_);
  std::swap(empty, outbox_);
  has_outgoing_.store(false, std::memory_order_relaxed);
}

void Directory::note_level(Cell& cell) noexcept {
  const std::size_t bytes = cell.inbox.size() + cell.held.size();
  const int level = int{bytes >= kCrowdedBytes} + int{bytes >= kFullBytes};
  while (cell.level < level) ++levels_[cell.level++];
  while (cell.level > level) --levels_[--cell.level];
}

std::uint8_t Directory::level() const noexcept {
  return int{levels_[0].load(std::memory_order_relaxed) > 0} +
         int{levels_[1].load(std::memory_order_relaxed) > 0};
}

void Directory::report_crowded() {
  for (const auto& cell : by_number_) {
    if (!cell) continue;
    if (const std::scoped_lock lock(cell->lock); cell->level == 0) continue;
    report(Report::Kind::crowded, *cell, "does not keep up with its mail, and holds up its group");
  }
}

void Directory::schedule(Cell& cell, std::size_t core) noexcept {
  // `reading` is its runner's for as long as it is scheduled.
  const FrameQueue& older = cell.reading.empty() ? cell.inbox : cell.reading;
  cell.is_scheduled = cell.is(Residence::here) && !older.empty();
  if (!cell.is_scheduled) {
    cell.deficit = 0;
  } else if (cell.options.blocks) {
    cell.bell.ring();
  } else {
    scheduler_.enqueue(cell, older.front().arrived, core);
  }
}

bool Directory::claim(Cell& cell) noexcept {
  const std::scoped_lock lock(cell.lock);
  if (cell.is(Residence::here) && cell.reading.empty()) {
    std::swap(cell.reading, cell.inbox);
    if (cell.level > 0) note_level(cell);
  }
  return cell.is_scheduled = cell.is_running = cell.is(Residence::here) && !cell.reading.empty();
}

void Directory::release(Cell& cell, std::size_t core) noexcept {
  const std::scoped_lock lock(cell.lock);
  cell.is_running = false;
  schedule(cell, core);
}

void Directory::begin(Cell& cell, Nanos time) {
  cell.arena.clear();
  cell.epoch = time;
  cell.fault.clear();
  const std::scoped_lock lock(cell.lock);
  cell.reading.push({.to = cell.id, .from = cell.id, .kind = FrameKind::init, .arrived = time});
  cell.residence = Residence::here;
  if (!cell.is_scheduled) schedule(cell, 0);
}

void Directory::resume(Cell& cell) noexcept {
  const std::scoped_lock lock(cell.lock);
  if (cell.is(Residence::paused)) cell.residence = Residence::here;
  if (!cell.is_scheduled) schedule(cell, 0);
}

bool Directory::pause(Cell& cell) noexcept {
  const std::scoped_lock lock(cell.lock);
  if (cell.is(Residence::here)) cell.residence = Residence::paused;
  return !cell.is_running;
}

void Directory::evict(Cell& cell, Residence residence, FrameQueue* mail) {
  const std::scoped_lock lock(cell.lock);
  cell.residence = residence;
  cell.holds_back = false;
  cell.alarm = kNever;
  for (FrameQueue* queue : {&cell.reading, &cell.inbox, &cell.held}) {
    if (queue == &cell.reading && cell.is_running) continue;
    if (mail != nullptr) {
      mail->append(queue->bytes());
    } else {
      queue->drain([this](const Frame&, Bytes) { count_undelivered(); });
    }
    *queue = {};
  }
  note_level(cell);
}

void Directory::expect(Cell& cell) noexcept {
  const std::scoped_lock lock(cell.lock);
  cell.residence = Residence::paused;
  cell.holds_back = true;
}

void Directory::admit_held(Cell& cell) {
  const std::scoped_lock lock(cell.lock);
  cell.inbox.append(std::exchange(cell.held, {}).bytes());
  cell.holds_back = false;
  if (!cell.is_scheduled) schedule(cell, 0);
}

void Directory::stop(Cell& cell, std::string_view why) {
  if (cell.is(Residence::stopped)) return;
  evict(cell, Residence::stopped, nullptr);
  report(Report::Kind::stopped, cell, text("was stopped: {}", why));
}

void Directory::report(Report::Kind kind, const Cell& cell, std::string_view what) {
  report({kind, cell.id, text("{} {}", name_of(cell), what)});
}

void Directory::report(Report report) {
  const std::scoped_lock lock(reports_mutex_);
  reports_.push_back(std::move(report));
  has_reports_ = true;
}

std::vector<Report> Directory::take_reports() {
  if (!has_reports_.load(std::memory_order_relaxed)) return {};
  const std::scoped_lock lock(reports_mutex_);
  has_reports_ = false;
  return std::exchange(reports_, {});
}

}  // namespace offpath::actor
