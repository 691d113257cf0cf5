#pragma once

#include <algorithm>

#include "offpath/transport.h"
#include "system/fifo.h"

namespace offpath {

/// The completion queue and shared receive queue of a transport that has no device to keep them.
/// Room for a completion is set aside when its op or receive is taken, so it never overruns.
class SoftwareQueues {
 public:
  explicit SoftwareQueues(const EndpointOptions& options)
      : op_room_(options.max_peers * options.queue_depth),
        receive_room_(options.receive_depth),
        receives_(options.receive_depth),
        completions_(op_room_ + receive_room_ + options.max_peers) {}

  [[nodiscard]] bool has_op_room() const noexcept { return op_room_ > 0; }
  void begin_op() noexcept { --op_room_; }
  void finish_op(PeerId peer, std::uint64_t tag, Status status) noexcept {
    completions_.push({tag, 0, 0, peer, Event::op, status});
  }

  /// For ops that finish as they are posted: fill in some completions, then say how many.
  std::span<Completion> room_for_finished_ops() noexcept {
    const std::span<Completion> room = completions_.free_run();
    return room.first(std::min(room.size(), op_room_));
  }
  void add_finished_ops(std::size_t count) noexcept {
    op_room_ -= count;
    completions_.mark_pushed(count);
  }

  std::size_t add_receives(std::span<const Receive> receives) noexcept {
    const std::size_t count = std::min(receives.size(), receive_room_);
    for (std::size_t added = 0; added < count;) {
      const std::span<Receive> room = receives_.free_run();
      const std::size_t run = std::min(room.size(), count - added);
      std::copy_n(receives.data() + added, run, room.data());
      receives_.mark_pushed(run);
      added += run;
    }
    receive_room_ -= count;
    return count;
  }
  [[nodiscard]] bool has_receive() const noexcept { return !receives_.empty(); }
  Receive take_receive() noexcept { return receives_.pop(); }
  void finish_receive(PeerId peer, std::uint64_t tag, Status status, std::uint32_t length = 0,
                      std::uint32_t immediate = 0) noexcept {
    completions_.push({tag, length, immediate, peer, Event::receive, status});
  }

  /// For receives whose completions go straight to the poller: fill some, then say how many.
  std::span<const Receive> next_receives() noexcept { return receives_.front_run(); }
  void hand_over_receives(std::size_t count) noexcept {
    receives_.mark_popped(count);
    receive_room_ += count;
  }

  /// Undoes the handing over of one, whose completion must wait its turn after all.
  void queue_handed_over(const Completion& received) noexcept {
    --receive_room_;
    completions_.push(received);
  }

  void finish_connection(PeerId peer, Status cause) noexcept {
    completions_.push({0, 0, 0, peer, Event::disconnect, cause});
  }

  [[nodiscard]] bool has_completions() const noexcept { return !completions_.empty(); }

  /// Hands out completions, and frees the ids of the connections that they end.
  template <class Peers>
  std::size_t drain(std::span<Completion> out, Peers& peers) noexcept {
    if (completions_.empty()) return 0;
    const std::span<const Completion> ready = completions_.front_run();
    const std::size_t count = std::min(out.size(), ready.size());
    std::size_t ops = 0;
    std::size_t receives = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Event event = ready[i].event;
      if (event == Event::op) [[likely]] {
        ++ops;
      } else if (event == Event::receive) {
        ++receives;
      } else {
        peers.mark_free(ready[i].peer);
      }
      out[i] = ready[i];
    }
    completions_.mark_popped(count);
    op_room_ += ops;
    receive_room_ += receives;
    return count;
  }

 private:
  std::size_t op_room_;
  std::size_t receive_room_;
  Fifo<Receive> receives_;
  Fifo<Completion> completions_;
};

}  // namespace offpath
