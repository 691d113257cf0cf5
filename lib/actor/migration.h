#pragma once

#include "actor/directory.h"
#include "actor/signals.h"
#include "actor/stream.h"
#include "actor/wiring.h"

namespace offpath::actor {

/// One node's part in moving an actor, for the network thread. The SoC begins every move, and only
/// one at a time.
///
/// 1. Prepare: the source pauses the actor. The target holds back its own side's mail for it, and
///    accepts: from then on nothing for the actor is on its way to the source.
/// 2. Ready: the handler that was running has returned.
/// 3. Copy: the source sends the arena, and commits when the target has all of it. Until then the
///    actor is whole at the source, and resumes there if the link ends.
/// 4. Forward: the source sends the mailbox. The target adds what it held back.
class Migration {
 public:
  /// `queue` goes to the partner. `drain_outbox` sends on what this node's actors have sent so far.
  Migration(Directory& directory, FrameQueue& queue, std::function<void()> drain_outbox,
            const Wiring& wiring);

  [[nodiscard]] bool is_idle() const noexcept { return step_ == Step::idle; }
  /// Whether the link's end would lose mail of an actor that is here.
  [[nodiscard]] bool awaits_mailbox() const noexcept { return step_ == Step::receiving_mail; }

  /// On the SoC, while it is idle: the actor goes to the other side.
  void begin(Cell& cell, Nanos time);
  bool advance(Stream& stream, Nanos time);

  /// These throw `Error` if the partner breaks the protocol.
  void on_signal(Signal what, Cell& cell, Bytes body, Nanos time);
  void on_bulk(Bytes bytes);

  /// The link has ended.
  void abandon();

 private:
  enum class Step : std::uint8_t {
    idle,
    // The source's.
    offered,
    quiescing,
    copying,
    copied,
    forwarding,
    // The target's.
    pulling,
    receiving,
    received,
    receiving_mail,
  };

  void offer(Cell& cell, Nanos time);
  void accept(Cell& cell);
  void install(Parcel parcel, Nanos time);
  void commit(Nanos time);
  void finish(Nanos time);
  void give_up(std::string_view why);
  void end_phase(std::size_t phase, Nanos time) noexcept;

  Directory& directory_;
  FrameQueue& queue_;
  std::function<void()> drain_outbox_;
  const Wiring& wiring_;
  Step step_ = Step::idle;
  Cell* cell_ = nullptr;
  /// Of the image: what is left to send, and how much has been sent or received.
  std::span<std::byte> unsent_;
  std::size_t bytes_ = 0;
  Nanos phase_began_ = 0;
  std::array<std::chrono::nanoseconds, 4> phases_{};
};

}  // namespace offpath::actor
