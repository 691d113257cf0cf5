#pragma once

#include <list>
#include <thread>

#include "actor/idler.h"

namespace offpath::actor {

/// A node's threads: one for each core, one for each actor that blocks, and a watchdog.
///
/// A thread cannot be ended safely in the middle of a handler. So one that overruns its time is
/// abandoned: its actor is stopped, it gets only CPU time that nothing else wants, and a new thread
/// takes its core. It ends when the handler returns or calls its `Context`.
class Crew {
 public:
  /// Throws `Error`.
  explicit Crew(std::shared_ptr<Node> node);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// For a node without threads for its cores: one step on the caller's, and the wait after it.
  bool step() { return node_->step(caller_); }
  void rest(bool was_busy);

 private:
  /// What a thread shares with the crew, and keeps if it is abandoned.
  struct Hand {
    Hand(std::shared_ptr<Node> its_node, std::size_t core, Cell* its_own)
        : node(std::move(its_node)), worker(*node, core, its_own == nullptr), own(its_own) {}

    std::shared_ptr<Node> node;
    Worker worker;
    Cell* own;
    std::atomic<bool> must_end{false};
    std::atomic<bool> has_ended{false};
  };
  struct Member {
    std::shared_ptr<Hand> hand;
    std::thread thread{};
    /// The handler that the watchdog last saw, the thread's CPU time then, and its looks since.
    std::uint64_t call = 0;
    Nanos cpu_before = 0;
    Nanos looks = 0;
  };

  void enlist(std::size_t core, Cell* own);
  static void work(Hand& hand);
  void watch();
  /// Why its handler must be abandoned, if it must.
  [[nodiscard]] std::string overrun_of(Member& member) const;

  std::shared_ptr<Node> node_;
  Worker caller_;
  std::optional<Idler> idler_;
  Nanos look_every_;
  /// The watchdog's, once that runs.
  std::list<Member> members_;
  std::atomic<bool> is_ending_{false};
  Bell ending_{};
  std::thread watchdog_;
};

}  // namespace offpath::actor
