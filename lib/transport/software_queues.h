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

  std::size_t add_receives(std::span<const Receive> receives) noexcept {
    const std::size_t count = std::min(receives.size(), receive_room_);
    for (const Receive& receive : receives.first(count)) receives_.push(receive);
    receive_room_ -= count;
    return count;
  }
  [[nodiscard]] bool has_receive() const noexcept { return !receives_.empty(); }
  Receive take_receive() noexcept { return receives_.pop(); }
  void finish_receive(PeerId peer, std::uint64_t tag, Status status, std::uint32_t length = 0,
                      std::uint32_t immediate = 0) noexcept {
    completions_.push({tag, length, immediate, peer, Event::receive, status});
  }

  void finish_connection(PeerId peer, Status cause) noexcept {
    completions_.push({0, 0, 0, peer, Event::disconnect, cause});
  }

  /// Hands out completions, and frees the ids of the connections that they end.
  template <class Peers>
  std::size_t drain(std::span<Completion> out, Peers& peers) noexcept {
    const std::size_t count = std::min(out.size(), completions_.size());
    std::size_t ops = 0;
    std::size_t receives = 0;
    for (Completion& completion : out.first(count)) {
      completion = completions_.pop();
      if (completion.event == Event::op) {
        ++ops;
      } else if (completion.event == Event::receive) {
        ++receives;
      } else {
        peers.mark_free(completion.peer);
      }
    }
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
