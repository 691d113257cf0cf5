#pragma once

#include <string>

#include "transport/emu/board.h"

namespace offpath::emu {

/// An endpoint's line to the card, and its thread's clock. That clock moves by the work charged to
/// it, and jumps to the next notice or alarm when there is none.
class Seat {
 public:
  /// `device` is as `Card::locator` describes. Throws `Error` if no card answers there.
  Seat(const std::string& device, Engine engine);

  [[nodiscard]] std::uint32_t number() const noexcept { return desk_.number; }
  [[nodiscard]] Place place() const noexcept { return desk_.place; }
  /// The same for all seats of one card.
  [[nodiscard]] std::uint64_t card() const noexcept { return card_; }
  [[nodiscard]] const Cpu& cpu() const noexcept { return cpu_; }
  [[nodiscard]] bool card_is_gone() const noexcept;

  double now() noexcept;
  void charge(double work) noexcept;
  void set_alarm(double time) noexcept { alarm_ = time; }
  void rest() noexcept;
  void share_core() noexcept { desk_.shares_core.store(true, std::memory_order_relaxed); }
  void catch_up(double time) noexcept { clock_ = std::max(now(), time); }

  [[nodiscard]] bool has_room() noexcept { return orders_.claim(sizeof(Order)) != nullptr; }
  void order(const Order& order) noexcept { put(orders_, order); }

  /// Tells the card that the thread has reacted to all that it has taken.
  void report() noexcept;

  /// The next notice, if the thread's clock can be at its time. It then is, until `take`.
  const Notice* await_notice() noexcept;
  /// The next notice, if it is no later than `time`.
  const Notice* notice_by(double time) noexcept;
  void take() noexcept;

  /// A poll has found nothing.
  void idle() noexcept;
  void pause() noexcept;

 private:
  void apply();

  SharedFile board_file_;
  Board& board_;
  SharedFile life_;
  SharedFile file_;
  Desk& desk_;
  std::uint64_t card_ = 0;
  Cpu cpu_{};
  shm::RingWriter orders_;
  shm::RingReader notices_;
  std::optional<Notice> next_;
  std::uint64_t taken_ = 0;
  double clock_ = 0;
  double alarm_ = kNever;
  bool polling_ = false;
};

}  // namespace offpath::emu
