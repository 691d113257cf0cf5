#pragma once

#include "actor/partner.h"

namespace offpath::actor {

/// One thread's part in running a node.
struct Worker {
  static constexpr std::uint64_t kAbandoned = UINT64_MAX;

  Worker(Node& its_node, std::size_t its_core, bool serves_core) noexcept
      : node(its_node), core(its_core), is_core(serves_core) {}

  Node& node;
  std::size_t core;
  /// Else it is one actor's own thread.
  bool is_core;
  /// When it last read the clock.
  Nanos time = 0;
  Nanos next_tending = 0;
  /// Counts the starts and ends of handlers, so it is odd within one. A watchdog that changes it to
  /// `kAbandoned` has taken the core from this thread.
  std::atomic<std::uint64_t> calls{0};
  std::atomic<Cell*> running{nullptr};

  [[nodiscard]] bool is_abandoned() const noexcept {
    return calls.load(std::memory_order_relaxed) == kAbandoned;
  }
};

/// A runtime without its threads. Between handlers any worker may tend the network, and while it
/// does it is the network thread.
class Node {
 public:
  /// These four throw `Error`, and only the last may follow `start`.
  Node(const RuntimeOptions& options, const Wiring& wiring);
  Cell& add(std::uint16_t number, const ActorOptions& options, std::size_t state_bytes,
            std::function<std::unique_ptr<Behaviour>()> make);
  void connect(std::uint16_t group, const std::vector<Address>& addresses);
  void move(std::uint16_t number, Place to);

  void start();
  /// Ends the links at once. No worker may take a step any more.
  void close();

  [[nodiscard]] const RuntimeOptions& options() const noexcept { return options_; }
  [[nodiscard]] Directory& directory() noexcept { return directory_; }
  [[nodiscard]] const Scheduler& scheduler() const noexcept { return scheduler_; }
  [[nodiscard]] const Gate& gate() const noexcept { return network_->gate; }
  [[nodiscard]] const Partner& partner() const noexcept { return network_->partner; }
  [[nodiscard]] Nanos time() const noexcept { return wiring_.clock(); }

  /// Each says whether there was anything to do. The second is for an actor that blocks.
  bool step(Worker& worker);
  bool run(Cell& cell, Worker& worker);
  bool tend(Worker& worker);
  /// Whether the peers have all that was sent.
  [[nodiscard]] bool is_settled() const noexcept;

  /// For number 0.
  bool send(ActorId to, std::uint32_t type, Bytes first, Bytes second, Nanos time,
            std::size_t core);
  std::optional<Message> take_message() noexcept;

  /// The CPU time that threads have spent on finding nothing to do.
  std::atomic<Nanos> idle_cpu{0};

 private:
  struct Network {
    Network(Directory& directory, const RuntimeOptions& options, const Wiring& wiring)
        : gate(directory, options, wiring), partner(directory, gate, options, wiring) {}

    Gate gate;
    Partner partner;
  };

  void require_unstarted(std::string_view call) const;
  /// Of the first message, and of those that may be timed with it. 0 or false if the worker was
  /// abandoned meanwhile.
  static std::uint8_t call_handlers(Cell& cell, Worker& worker, Frame frame);
  static bool call_handler(Cell& cell, Worker& worker, const Frame& frame);
  /// What a stopped actor holds, by its runner.
  void free_remains(Cell& cell);
  bool review(Worker& worker);
  void tell(const std::vector<Report>& reports);

  RuntimeOptions options_;
  Wiring wiring_;
  Scheduler scheduler_;
  Directory directory_;
  bool is_started_ = false;

  /// Guards the rest.
  alignas(2 * kCacheLine) SpinLock network_lock_;
  Governor governor_;
  std::unique_ptr<Network> network_;
  std::vector<Activity> activities_;
  Nanos next_review_ = 0;
  Nanos network_work_ = 0;
  Nanos reports_crowding_at_ = kNever;

  std::mutex telling_;
};

/// The way in for tests and for the applications' program.
struct Backstage {
  static std::unique_ptr<Runtime> open(const RuntimeOptions& options, const Wiring& wiring) {
    return std::unique_ptr<Runtime>(new Runtime(std::make_shared<Node>(options, wiring)));
  }
  static Node& node_of(const Runtime& runtime) noexcept { return *runtime.node_; }
};

}  // namespace offpath::actor
