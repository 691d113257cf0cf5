#include "actor/node.h"

#include <sched.h>

#include <cstdio>
#include <utility>

namespace offpath::actor {
namespace {

/// While there are handlers to run, answers wait for others to share their batch: so many times
/// as long as the network last took, within these bounds.
constexpr Nanos kWorkPerTending = 32;
constexpr Nanos kLeastBetweenTendings = 10 * kMicrosecond;
constexpr Nanos kMostBetweenTendings = 50 * kMicrosecond;
/// Reading the clock is dear beside a light handler. So several are timed as one, within these.
constexpr Nanos kTimedTogether = 9 * kMicrosecond;
constexpr Nanos kLongestStride = 16;
constexpr std::size_t kMostThreads = 256;

const RuntimeOptions& checked_options(const RuntimeOptions& options) {
  using std::chrono::hours;
  require_range("group", options.group, 1, kMaxNumber);
  require_range("threads", options.threads, 0, kMostThreads);
  if (options.patience < std::chrono::milliseconds(10) || options.patience > hours(24)) {
    fail("patience must be 10 ms to a day");
  }
  for (const auto threshold :
       {options.scheduler.tail_threshold, options.scheduler.mean_threshold}) {
    if (threshold.count() <= 0 || threshold > hours(1)) {
      fail("tail_threshold and mean_threshold must be above 0, and at most an hour");
    }
  }
  return options;
}

}  // namespace

Node::Node(const RuntimeOptions& options, const Wiring& wiring)
    : options_(checked_options(options)),
      wiring_(wiring),
      scheduler_(std::max<std::size_t>(options.threads, 1), options.scheduler),
      directory_(options.group, options.place, scheduler_),
      governor_(scheduler_, options.scheduler),
      network_(std::make_unique<Network>(directory_, options_, wiring_)) {}

void Node::require_unstarted(std::string_view call) const {
  if (is_started_) fail("{} must come before start", call);
}

Cell& Node::add(std::uint16_t number, const ActorOptions& options, std::size_t state_bytes,
                std::function<std::unique_ptr<Behaviour>()> make) {
  require_unstarted("spawn");
  const bool may_be_here = options_.place == Place::host || (state_bytes > 0 && !options.blocks);
  std::unique_ptr<Behaviour> behaviour = may_be_here ? make() : nullptr;
  Cell& cell = directory_.add(number, options, state_bytes);
  cell.behaviour = std::move(behaviour);
  cell.make = std::move(make);
  governor_.add(cell);
  activities_.emplace_back();
  return cell;
}

void Node::connect(std::uint16_t group, const std::vector<Address>& addresses) {
  require_unstarted("connect");
  network_->gate.connect(group, addresses);
}

void Node::move(std::uint16_t number, Place to) {
  Cell* cell = directory_.find(number);
  if (cell == nullptr || number == 0) fail("there is no actor {} to move", number);
  if (!cell->can_move()) fail("{} cannot move: it blocks, or has no State", name_of(*cell));
  if (!options_.partner) fail("{} cannot move: its group has no SoC", name_of(*cell));
  const std::scoped_lock lock(network_lock_);
  network_->partner.wish(*cell, to);
}

void Node::start() {
  if (std::exchange(is_started_, true)) fail("it has been started before");
  network_->partner.start(time());
}

void Node::close() {
  network_.reset();
  for (Cell* cell : directory_.cells()) {
    if (Directory::pause(*cell)) cell->behaviour.reset();
  }
}

bool Node::is_settled() const noexcept {
  return !directory_.has_outgoing() && gate().is_settled() && partner().is_settled();
}

bool Node::step(Worker& worker) {
  const bool is_due = worker.time >= worker.next_tending;
  const bool has_tended = is_due && tend(worker);
  if (Task* task = scheduler_.next(worker.core, worker.time)) {
    run(static_cast<Cell&>(*task), worker);
    return true;
  }
  worker.next_tending = 0;
  return has_tended || !is_due;
}

bool Node::run(Cell& cell, Worker& worker) {
  if (!directory_.claim(cell)) return false;
  if (!worker.is_core) worker.time = time();
  worker.running.store(&cell, std::memory_order_relaxed);
  for (Frame frame = cell.reading.front();;) {
    // Another core may have read the clock later, to stamp it.
    const Nanos start = worker.time = std::max(worker.time, frame.arrived);
    const std::uint8_t count = call_handlers(cell, worker, frame);
    if (count == 0) {
      // The watchdog is about to stop it.
      while (!cell.is(Residence::stopped)) sched_yield();
      free_remains(cell);
      return true;
    }
    worker.time = time();
    const Nanos took = worker.time - start;
    cell.stride = std::clamp<Nanos>(count * kTimedTogether / (took + 1), 1, kLongestStride);
    if (worker.is_core) {
      scheduler_.account(worker.core, cell, took, worker.time - frame.arrived, count);
    } else {
      cell.own_thread.add(static_cast<double>(took) / count, count);
    }
    if (!cell.fault.empty()) [[unlikely]] {
      directory_.stop(cell, cell.fault);
      free_remains(cell);
    }
    if (!worker.is_core || cell.reading.empty() || !cell.is(Residence::here)) break;
    frame = cell.reading.front();
    if (worker.time >= worker.next_tending ||
        !scheduler_.may_go_on(worker.core, cell, frame.arrived, worker.time)) {
      break;
    }
  }
  directory_.release(cell, worker.core);
  return true;
}

void Node::free_remains(Cell& cell) {
  // `Directory::evict` may still be at work.
  { const std::scoped_lock lock(cell.lock); }
  cell.reading.drain([this](const Frame&, Bytes) { directory_.count_undelivered(); });
  cell.arena.give_back();
  if (cell.state_bytes == 0) cell.behaviour.reset();
}

std::uint8_t Node::call_handlers(Cell& cell, Worker& worker, Frame frame) {
  for (std::uint8_t count = 1;; ++count) {
    if (!call_handler(cell, worker, frame)) return 0;
    cell.reading.consume(frame.extent());
    if (count >= cell.stride || cell.reading.empty() || !cell.fault.empty() ||
        !cell.is(Residence::here)) {
      return count;
    }
    // Nothing in any queue lies between two that came together.
    const Nanos arrived = frame.arrived;
    frame = cell.reading.front();
    if (frame.arrived != arrived) return count;
  }
}

bool Node::call_handler(Cell& cell, Worker& worker, const Frame& frame) {
  std::uint64_t call = worker.calls.load(std::memory_order_relaxed) + 1;
  worker.calls.store(call, std::memory_order_release);
  Context context(cell, worker);
  try {
    if (frame.kind == FrameKind::message) [[likely]] {
      cell.behaviour->on_message(context, cell.arena.state(),
                                 {frame.from, frame.type, cell.reading.body_of(frame)});
    } else if (frame.kind == FrameKind::alarm) {
      cell.behaviour->on_alarm(context, cell.arena.state());
    } else {
      if (!cell.behaviour) cell.behaviour = cell.make();
      cell.behaviour->init(context, cell.arena.state());
    }
  } catch (const std::exception& error) {
    if (cell.fault.empty()) cell.fault = text("it threw: {}", error.what());
  } catch (...) {
    if (cell.fault.empty()) cell.fault = "it threw";
  }
  return worker.calls.compare_exchange_strong(call, call + 1, std::memory_order_relaxed);
}

bool Node::tend(Worker& worker) {
  std::unique_lock lock(network_lock_, std::try_to_lock);
  const Nanos start = worker.time = time();
  worker.next_tending = start + kLeastBetweenTendings;
  if (!lock) return false;
  auto& [gate, partner] = *network_;
  if (directory_.has_outgoing()) partner.drain_outbox();
  bool was_busy = partner.flush(start);
  was_busy |= gate.flush();
  was_busy |= partner.poll(start, worker.core);
  was_busy |= gate.poll();
  was_busy |= gate.take(partner.may_take_in(), start, worker.core);
  if (was_busy) {
    const Nanos took = (worker.time = time()) - start;
    network_work_ += took;
    worker.next_tending = worker.time + std::clamp(kWorkPerTending * took, kLeastBetweenTendings,
                                                   kMostBetweenTendings);
  }
  if (start >= next_review_) was_busy |= review(worker);
  const std::vector<Report> reports = directory_.take_reports();
  for (const Report& report : reports) {
    if (report.kind == Report::Kind::stopped) partner.tell_stopped(report);
  }
  lock.unlock();
  if (!reports.empty()) {
    tell(reports);
    worker.time = time();
  }
  return was_busy;
}

bool Node::review(Worker& worker) {
  const Nanos start = worker.time;
  next_review_ = start + Governor::kPeriod;
  governor_.review(start, network_work_);
  bool has_rung = false;
  for (std::size_t i = 0; i < activities_.size(); ++i) {
    activities_[i] = governor_.activity(i);
    Cell& cell = *directory_.cells()[i];
    Nanos due = cell.alarm.load(std::memory_order_relaxed);
    if (due > start || !cell.is(Residence::here) ||
        !cell.alarm.compare_exchange_strong(due, kNever)) {
      continue;
    }
    const Frame alarm{.to = cell.id, .from = cell.id, .kind = FrameKind::alarm, .arrived = start};
    has_rung |= directory_.deliver(alarm, {}, {}, Directory::Origin::outside, worker.core);
  }
  if (directory_.level() == 0) {
    reports_crowding_at_ = start + options_.patience.count();
  } else if (start >= reports_crowding_at_) {
    reports_crowding_at_ = kNever;
    directory_.report_crowded();
  }
  Partner& partner = network_->partner;
  partner.tend(start, governor_.utilization(), activities_);
  network_->gate.tend_links(start, [&partner](std::uint16_t group, bool is_backed_up) {
    partner.note_backed_up(group, is_backed_up);
  });
  worker.time = time();
  return has_rung;
}

void Node::tell(const std::vector<Report>& reports) {
  const std::scoped_lock lock(telling_);
  for (const Report& report : reports) {
    if (options_.on_report) {
      options_.on_report(report);
    } else if (report.kind != Report::Kind::moved) {
      std::fputs(text("offpath: {}\n", report.text).c_str(), stderr);
    }
  }
}

bool Node::send(ActorId to, std::uint32_t type, Bytes first, Bytes second, Nanos time,
                std::size_t core) {
  const std::size_t length = first.size() + second.size();
  require_range("a message's length", length, 0, kMaxMessageBytes);
  const Frame frame{
      to, {options_.group, 0}, type, static_cast<std::uint32_t>(length), FrameKind::message, time};
  return directory_.deliver(frame, first, second, Directory::Origin::here, core);
}

std::optional<Message> Node::take_message() noexcept {
  Cell& own = *directory_.find(0);
  // It stays claimed for as long as it has mail, and so is not rung for each message.
  if (own.reading.empty() && !directory_.claim(own)) return std::nullopt;
  const Frame frame = own.reading.front();
  const Message message{frame.from, frame.type, own.reading.body_of(frame)};
  own.reading.consume(frame.extent());
  return message;
}

}  // namespace offpath::actor
