#pragma once

#include "actor/node.h"
#include "load/waiter.h"
#include "structures/packing.h"

namespace offpath::actor {

/// A node without actors or threads, which a measuring loop drives. Calls throw `Error`.
class Client {
 public:
  /// It starts the runtime, which has no threads and has been told of the groups.
  explicit Client(Runtime& runtime)
      : node_(Backstage::node_of(runtime)),
        worker_(node_, 0, true),
        waiter_(node_.options().spin, {}) {
    node_.start();
  }

  /// Waits for its links to all groups, since the others could hide that one is missing.
  void meet() {
    for (waiter_.busy(); const auto why = node_.gate().why_unlinked(); node_.tend(worker_)) {
      if (waiter_.idle() > patience()) fail("{}", *why);
    }
    waiter_.busy();
  }

  void send(ActorId to, std::uint32_t type, Bytes bytes) {
    if (!node_.send(to, type, bytes, {}, 0, 0)) fail("group {} does not keep up", to.group);
  }

  /// Takes one step, and calls `hear` for each message. It gives up after the runtime's patience.
  template <class Hear>
  void poll(Hear hear) {
    node_.tend(worker_);
    bool has_heard = false;
    while (const std::optional<Message> message = node_.take_message()) {
      hear(*message);
      has_heard = true;
    }
    if (has_heard) return waiter_.busy();
    if (waiter_.idle() > patience()) fail("the actors have stopped answering");
  }

  /// As of the last `poll`.
  [[nodiscard]] Nanos time() const noexcept { return worker_.time; }
  [[nodiscard]] Nanos patience() const noexcept { return node_.options().patience.count(); }

 private:
  Node& node_;
  Worker worker_;
  Waiter waiter_;
};

}  // namespace offpath::actor
