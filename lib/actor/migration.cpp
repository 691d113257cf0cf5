#include "actor/migration.h"

#include <algorithm>
#include <utility>

namespace offpath::actor {

Migration::Migration(Directory& directory, FrameQueue& queue, std::function<void()> drain_outbox,
                     const Wiring& wiring)
    : directory_(directory),
      queue_(queue),
      drain_outbox_(std::move(drain_outbox)),
      wiring_(wiring) {}

void Migration::begin(Cell& cell, Nanos time) {
  if (!cell.is(Residence::away)) return offer(cell, time);
  cell_ = &cell;
  step_ = Step::pulling;
  signal(queue_, Signal::pull, cell.id);
}

void Migration::offer(Cell& cell, Nanos time) {
  cell_ = &cell;
  step_ = Step::offered;
  phase_began_ = time;
  Directory::pause(cell);
  signal(queue_, Signal::offer, cell.id);
}

void Migration::accept(Cell& cell) {
  if (!cell.is(Residence::away) || !cell.can_move()) {
    step_ = Step::idle;
    return signal(queue_, Signal::cancel, cell.id);
  }
  cell_ = &cell;
  step_ = Step::receiving;
  bytes_ = 0;
  Directory::expect(cell);
  if (!wiring_.holds_back_on_arrival) directory_.admit_held(cell);
  drain_outbox_();
  signal(queue_, Signal::accept, cell.id);
}

void Migration::end_phase(std::size_t phase, Nanos time) noexcept {
  phases_[phase] = std::chrono::nanoseconds(time - std::exchange(phase_began_, time));
}

bool Migration::advance(Stream& stream, Nanos time) {
  if (step_ == Step::quiescing) {
    const bool is_quiet = Directory::pause(*cell_);
    if (cell_->is(Residence::stopped)) {
      signal(queue_, Signal::cancel, cell_->id);
      give_up("it was stopped");
    } else if (is_quiet) {
      end_phase(1, time);
      unsent_ = cell_->arena.image();
      bytes_ = unsent_.size();
      step_ = Step::copying;
    }
  }
  if (step_ != Step::copying) return false;
  const bool has_sent = stream.send_bulk(unsent_);
  if (unsent_.empty()) {
    const Nanos alarm = cell_->alarm;
    const Parcel parcel{bytes_, time - cell_->epoch, alarm == kNever ? -1 : alarm - cell_->epoch};
    signal(queue_, Signal::parcel, cell_->id, bytes_in(parcel));
    step_ = Step::copied;
  }
  return has_sent;
}

void Migration::on_bulk(Bytes bytes) {
  if (step_ != Step::receiving || bytes.size() > cell_->arena.room().size() - bytes_) {
    fail("it sent memory that was not expected");
  }
  copy_to(bytes, cell_->arena.room().data() + bytes_);
  bytes_ += bytes.size();
}

void Migration::on_signal(Signal what, Cell& cell, Bytes body, Nanos time) {
  const bool is_host = directory_.place() == Place::host;
  const auto is_due = [&](Signal wanted, Step step) {
    return what == wanted && step_ == step && (step == Step::idle ? is_host : &cell == cell_);
  };
  if (is_due(Signal::pull, Step::idle)) {
    if (cell.is(Residence::here) && cell.can_move()) return offer(cell, time);
    signal(queue_, Signal::cancel, cell.id);
  } else if (is_due(Signal::offer, Step::idle) || is_due(Signal::offer, Step::pulling)) {
    accept(cell);
  } else if (is_due(Signal::accept, Step::offered)) {
    end_phase(0, time);
    step_ = Step::quiescing;
  } else if (is_due(Signal::parcel, Step::receiving)) {
    install(take_from<Parcel>(body), time);
  } else if (is_due(Signal::installed, Step::copied)) {
    commit(time);
  } else if (is_due(Signal::commit, Step::received)) {
    directory_.resume(cell);
    step_ = Step::receiving_mail;
  } else if (is_due(Signal::forwarded, Step::receiving_mail)) {
    directory_.admit_held(cell);
    signal(queue_, Signal::clean, cell.id);
    step_ = Step::idle;
  } else if (is_due(Signal::clean, Step::forwarding)) {
    finish(time);
  } else if (is_due(Signal::cancel, Step::offered)) {
    give_up("the other node cannot take it");
  } else if (is_due(Signal::cancel, Step::pulling) || is_due(Signal::cancel, Step::receiving)) {
    abandon();
  } else {
    fail("it broke the protocol of a move");
  }
}

void Migration::install(Parcel parcel, Nanos time) {
  constexpr Nanos kLatest = kNever / 4;
  if (parcel.image_bytes != bytes_ || bytes_ != cell_->arena.image().size() || parcel.time < 0 ||
      parcel.time > kLatest || parcel.alarm > 2 * kLatest) {
    fail("it sent an actor that is not whole");
  }
  cell_->epoch = time - parcel.time;
  cell_->alarm = parcel.alarm < 0 ? kNever : cell_->epoch + parcel.alarm;
  signal(queue_, Signal::installed, cell_->id);
  step_ = Step::received;
}

void Migration::commit(Nanos time) {
  end_phase(2, time);
  // What the actor sent here goes before anything that it will send there.
  drain_outbox_();
  signal(queue_, Signal::commit, cell_->id);
  directory_.evict(*cell_, Residence::away, &queue_);
  signal(queue_, Signal::forwarded, cell_->id);
  step_ = Step::forwarding;
}

void Migration::finish(Nanos time) {
  end_phase(3, time);
  step_ = Step::idle;
  const char* side = directory_.place() == Place::soc ? "host" : "SoC";
  directory_.report({Report::Kind::moved, cell_->id,
                     text("{} moved to the {}", name_of(*cell_), side), bytes_, phases_});
}

void Migration::give_up(std::string_view why) {
  step_ = Step::idle;
  directory_.resume(*cell_);
  directory_.report(Report::Kind::not_moved, *cell_, text("stays where it is: {}", why));
}

void Migration::abandon() {
  const Step step = std::exchange(step_, Step::idle);
  if (step >= Step::offered && step <= Step::copied) {
    give_up("the other node was lost");
  } else if (step == Step::receiving_mail) {
    directory_.admit_held(*cell_);
  } else if ((step == Step::receiving || step == Step::received) && cell_->is(Residence::paused)) {
    directory_.evict(*cell_, Residence::away, nullptr);
  }
}

}  // namespace offpath::actor
