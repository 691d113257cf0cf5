#include "transport/emu/seat.h"

#include <sys/file.h>

#include <cerrno>
#include <sstream>
#include <thread>

namespace offpath::emu {
namespace {

constexpr Nanos kLongestPause = 5 * kMillisecond;
constexpr Nanos kAdmissionTimeout = 30 * kSecond;

SharedLocation board_location(const std::string& device) {
  SharedLocation location{0, 0, 0, 0, sizeof(Board)};
  std::istringstream fields(device.substr(device.find('@') + 1));
  char slash = 0;
  if (!(fields >> location.process >> slash >> location.file >> slash >> location.inode)) {
    fail("\"{}\" is no place on an emulated card. Use a testbed that has a card_model.", device);
  }
  return location;
}

SharedFile create_desk() {
  SharedFile made = create_shared_file(sizeof(Desk));
  if (!made.mapping || flock(made.file.get(), LOCK_EX) != 0) {
    fail("cannot create a ring in shared memory: {}", error_text(errno));
  }
  return made;
}

}  // namespace

Seat::Seat(const std::string& device, Engine engine)
    : board_file_(open_shared_file(board_location(device), true)),
      board_(*reinterpret_cast<Board*>(board_file_.bytes.data())),
      file_(create_desk()),
      desk_(*reinterpret_cast<Desk*>(file_.bytes.data())),
      card_(board_location(device).inode),
      orders_(&desk_.orders),
      notices_(&desk_.notices) {
  if (board_.stamp != Board::kStamp) fail("the emulated card is of another release");
  life_ = open_shared_file(board_.life, false);
  desk_.place = place_named(std::string_view(device).substr(0, device.find('@')));
  desk_.engine = engine;
  cpu_ = board_.cpus[static_cast<std::size_t>(desk_.place)];
  if (engine == Engine::dma) cpu_.per_doorbell = board_.dma_doorbell;
  apply();
}

void Seat::apply() {
  const Nanos deadline = deadline_after(kAdmissionTimeout);
  const auto await = [&](auto done) {
    while (!done()) {
      if (card_is_gone() || offpath::now() > deadline) fail("the emulated card does not answer");
      board_.bell.ring();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  };
  const auto answered = [this] {
    return board_.answered.load(std::memory_order_acquire) == board_.asked.load();
  };
  await([this] { return flock(board_file_.file.get(), LOCK_EX | LOCK_NB) == 0; });
  // The last applicant may have died while it waited.
  await(answered);
  board_.applicant = locate(file_, file_.bytes);
  board_.asked.fetch_add(1, std::memory_order_release);
  await(answered);
  flock(board_file_.file.get(), LOCK_UN);
  if (desk_.number == 0) fail("the emulated card cannot map this process's memory");
}

bool Seat::card_is_gone() const noexcept { return flock(life_.file.get(), LOCK_SH | LOCK_NB) == 0; }

double Seat::now() noexcept {
  if (!polling_) [[unlikely]] {
    polling_ = true;
    clock_ = std::max(clock_, board_.time.load(std::memory_order_acquire));
    // The card waits from here until the first poll.
    desk_.clock.store(clock_, std::memory_order_release);
    desk_.alarm.store(clock_, std::memory_order_release);
    desk_.polling.store(true, std::memory_order_release);
  }
  return clock_;
}

void Seat::charge(double work) noexcept {
  const auto pollers = board_.pollers[static_cast<std::size_t>(desk_.place)].load();
  clock_ = now() + work * std::max(pollers / cpu_.cores, 1.0);
}

void Seat::rest() noexcept {
  polling_ = false;
  alarm_ = kNever;
  desk_.polling.store(false, std::memory_order_release);
  board_.bell.ring();
}

void Seat::report() noexcept {
  if (alarm_ <= now()) alarm_ = kNever;
  desk_.clock.store(clock_, std::memory_order_release);
  desk_.alarm.store(alarm_, std::memory_order_release);
  desk_.seen.store(taken_, std::memory_order_release);
}

const Notice* Seat::notice_by(double time) noexcept {
  if (!next_) next_ = get<Notice>(notices_);
  return next_ && next_->time <= time ? &*next_ : nullptr;
}

const Notice* Seat::await_notice() noexcept {
  if (clock_ > board_.time.load(std::memory_order_acquire) + kRunAhead) return nullptr;
  const Notice* notice = notice_by(alarm_);
  if (notice != nullptr) clock_ = std::max(clock_, notice->time);
  return notice;
}

void Seat::take() noexcept {
  next_.reset();
  ++taken_;
}

void Seat::idle() noexcept {
  const double time = std::min(board_.time.load(std::memory_order_acquire), alarm_);
  if (notice_by(time) == nullptr) clock_ = std::max(clock_, time);
  board_.bell.ring();
}

void Seat::pause() noexcept {
  if (desk_.seen.load(std::memory_order_relaxed) != taken_) return;
  desk_.bell.wait(kLongestPause, [this] {
    const double time = board_.time.load(std::memory_order_acquire);
    return alarm_ <= time || (clock_ <= time + kRunAhead && notice_by(alarm_) != nullptr);
  });
}

}  // namespace offpath::emu
