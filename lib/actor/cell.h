#pragma once

#include "actor/arena.h"
#include "actor/frames.h"
#include "actor/scheduler.h"
#include "system/bell.h"

namespace offpath::actor {

enum class Residence : std::uint8_t {
  /// The two nodes have not yet agreed where it starts. Its mail waits.
  unborn,
  here,
  /// It is leaving, arriving or restarting. Its mail waits.
  paused,
  away,
  stopped,
};

/// All that a node has of one actor of its group, wherever that is.
struct alignas(2 * kCacheLine) Cell : Task {
  Cell(ActorId its_id, ActorOptions its_options, std::size_t its_state_bytes)
      : id(its_id),
        options(std::move(its_options)),
        state_bytes(its_state_bytes),
        arena(id, options.quota_bytes, state_bytes) {}

  [[nodiscard]] bool can_move() const noexcept { return state_bytes > 0 && !options.blocks; }
  [[nodiscard]] bool is(Residence wanted) const noexcept {
    return residence.load(std::memory_order_relaxed) == wanted;
  }

  const ActorId id;
  const ActorOptions options;
  const std::size_t state_bytes;
  std::function<std::unique_ptr<Behaviour>()> make;

  /// These are its runner's; while it has none, they are the network thread's.
  std::unique_ptr<Behaviour> behaviour;
  Arena arena;
  /// The older part of the mailbox.
  FrameQueue reading;
  /// When, by this node's clock, its own clock was 0.
  Nanos epoch = 0;
  /// How many of its handlers may run between two readings of the clock.
  std::uint8_t stride = 1;
  /// Why it must be stopped when its handler returns.
  std::string fault;
  std::atomic<Nanos> alarm{kNever};
  /// In place of `service`, if it blocks.
  Meter own_thread;

  /// Guards the rest. `residence` may be read without it.
  alignas(kCacheLine) SpinLock lock;
  std::atomic<Residence> residence{Residence::unborn};
  /// In a queue of the scheduler, or running.
  bool is_scheduled = false;
  bool is_running = false;
  /// While it arrives, mail from this side waits in `held` until its old mailbox has come.
  bool holds_back = false;
  /// 1 if its mailbox is crowded, 2 if it is full.
  std::uint8_t level = 0;
  FrameQueue inbox;
  FrameQueue held;
  /// Wakes a thread of its own.
  Bell bell{};
};

}  // namespace offpath::actor
