/// Actors that move between a SmartNIC's SoC and its host. See docs/actors.md.
///
/// An actor that can move is a class like this one. `init` and `on_alarm` may be left out.
///
///     struct Name {
///       struct State { ... };  // Plain bytes, without pointers.
///       void init(Context&, State&) const;
///       void on_message(Context&, State&, const Message&) const;
///       void on_alarm(Context&, State&) const;
///     };
///
/// Each node makes its own `Name`; only the `State` and the objects move. A class without a `State`
/// stays on the host, and may keep anything in its members: its handlers lack that argument and
/// need not be const. One actor's handlers never run at the same time.
#pragma once

#include <array>
#include <chrono>
#include <cstring>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include "offpath/rendezvous.h"

namespace offpath::actor {

using Bytes = std::span<const std::byte>;

inline constexpr std::size_t kMaxMessageBytes = std::size_t{64} << 10U;
/// Of a group, and of an actor within it.
inline constexpr std::uint16_t kMaxNumber = 4095;

/// A group is a process on a host, and perhaps one on its SoC, which spawn the same actors.
struct ActorId {
  std::uint16_t group = 0;
  /// 0 is the host's program itself: see `Runtime::receive`.
  std::uint16_t number = 0;

  bool operator==(const ActorId&) const = default;
};

/// Names a memory object, on whichever node its actor is.
enum class ObjectId : std::uint64_t { none };

enum class Place : std::uint8_t { host, soc };

/// What may be copied between machines as it is.
template <class T>
concept Plain = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && alignof(T) <= 16;

template <Plain T>
Bytes as_bytes(const T& value) noexcept {
  return std::as_bytes(std::span(&value, 1));
}

struct Message {
  ActorId from{};
  /// The sender's own word for what this is.
  std::uint32_t type = 0;
  /// Valid until the handler returns.
  Bytes bytes{};

  /// Empty if it has another size.
  template <Plain T>
  [[nodiscard]] std::optional<T> as() const noexcept {
    if (bytes.size() != sizeof(T)) return std::nullopt;
    T value{};
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
};

struct Cell;
struct Worker;

/// What a handler may do, while it runs and on its thread. A call that breaks a rule throws, and
/// stops the actor even if that is caught.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] ActorId self() const noexcept;
  [[nodiscard]] Place place() const noexcept;
  /// The time since `init`. It never goes back, even across a move.
  [[nodiscard]] std::chrono::nanoseconds now() const noexcept;

  /// Copies both parts as one message, of at most `kMaxMessageBytes`. False if this node knows that
  /// there is no such actor, that it has been stopped, or that 64 MiB wait on the way or in its
  /// mailbox.
  bool send(ActorId to, std::uint32_t type, Bytes first = {}, Bytes second = {});

  /// `on_alarm` runs once, within about a millisecond of that. It replaces any that is not yet due.
  void set_alarm(std::chrono::nanoseconds delay) noexcept;

  /// A zeroed object. It takes 16 bytes more than its size, rounded up to 16, of the quota.
  ObjectId allocate(std::size_t size);
  void free(ObjectId object);
  /// Both are valid until the handler returns or the object is freed. Keep only the id.
  [[nodiscard]] std::span<std::byte> bytes(ObjectId object) { return reach(object, 0); }
  template <Plain T>
  [[nodiscard]] T& get(ObjectId object) {
    return *reinterpret_cast<T*>(reach(object, sizeof(T)).data());
  }

 private:
  friend class Node;
  Context(Cell& cell, Worker& worker) noexcept : cell_(cell), worker_(worker) {}
  std::span<std::byte> reach(ObjectId object, std::size_t least);

  Cell& cell_;
  Worker& worker_;
  std::uint64_t sends_ = 0;
  std::uint64_t next_reading_ = 0;
  std::int64_t sent_at_ = 0;
};

struct ActorOptions {
  /// For reports and plans.
  std::string name{};
  /// For its state and its objects; 4 KiB to 4 GiB. Only what has been used is resident.
  std::size_t quota_bytes = std::size_t{16} << 20U;
  /// The CPU time of one handler; 0 means any. Unless it `blocks`, it may last 20 times as long,
  /// and on a node that others call at most half the `patience`.
  std::chrono::nanoseconds time_limit = std::chrono::milliseconds(250);
  /// Where it starts, if it has a `State` and the group has a SoC.
  Place first = Place::soc;
  /// Whether the runtime may move it unasked.
  bool moves = true;
  /// It waits for a disk or the like, so it has a thread of its own, on the host.
  bool blocks = false;
  /// If actors are lost with the SoC, all that have this start anew, from `init`, on the host.
  bool restarts = false;
};

enum class Discipline : std::uint8_t { hybrid, fcfs, drr };

struct SchedulerOptions {
  Discipline discipline = Discipline::hybrid;
  /// Above this tail of the time from arrival to answer, dispersed actors go from FCFS to DRR. It
  /// is also DRR's quantum.
  std::chrono::nanoseconds tail_threshold = std::chrono::microseconds(50);
  /// While a busy SoC keeps messages waiting for longer than this on average, actors leave it.
  std::chrono::nanoseconds mean_threshold = std::chrono::microseconds(20);
};

struct Report {
  enum class Kind : std::uint8_t {
    /// For good. Both nodes of the group report it.
    stopped,
    /// These two come from the node that the actor was on.
    moved,
    not_moved,
    restarted,
    /// To `actor.group`, which is this node's own if it led to its partner. Messages may be lost.
    link_lost,
    /// A link could not be made, and is tried again; or mail was dropped for a group that is
    /// unknown.
    unreachable,
    /// Its mailbox has kept its group from taking in messages for the whole `patience`.
    crowded,
  };

  Kind kind = Kind::stopped;
  ActorId actor{};
  /// A sentence.
  std::string text{};
  /// Of a move: what was copied, and the phases prepare, ready, copy and forward.
  std::size_t bytes = 0;
  std::array<std::chrono::nanoseconds, 4> phases{};
};

using offpath::Address;

struct RuntimeOptions {
  /// 1 to `kMaxNumber`.
  std::uint16_t group = 1;
  Place place = Place::host;
  /// Up to 256. With 0, `Runtime::receive` does their work, and no time limit holds.
  std::size_t threads = 1;
  /// The threads are pinned to these in turn.
  std::vector<int> cpus{};
  /// Idle threads poll without sleeping.
  bool spin = false;
  SchedulerOptions scheduler{};

  /// Of all nodes that meet; 8 to 256 bytes.
  std::string secret{};
  /// A node that is silent for this long is lost. A host also waits so long for its SoC at first.
  std::chrono::nanoseconds patience = std::chrono::seconds(10);

  /// Where the host listens for its SoC. Without it the host is alone.
  std::optional<Address> partner{};
  std::string partner_transport = "tcp";
  EndpointOptions partner_endpoint{};

  /// Where this node listens for other groups. `endpoint.max_peers` bounds the links to them.
  std::optional<Address> listen{};
  std::string transport = "tcp";
  EndpointOptions endpoint{};

  /// Called on any of the runtime's threads, one call at a time. It must be brief, and not throw.
  /// Without it, all but `moved` go to stderr.
  std::function<void(const Report&)> on_report{};
};

struct ActorStatus {
  ActorId id{};
  std::string name{};
  /// Empty if it has not started, or has been stopped.
  std::optional<Place> place{};
  /// The rest is of this node.
  bool uses_drr = false;
  std::uint64_t messages = 0;
  std::chrono::nanoseconds busy{};
};

/// An actor's class with its type erased. Programs have no use for it.
struct Behaviour {
  virtual ~Behaviour() = default;
  virtual void init(Context& context, void* state) = 0;
  virtual void on_message(Context& context, void* state, const Message& message) = 0;
  virtual void on_alarm(Context& context, void* state) = 0;
};

class Crew;
class Node;

/// One node of a group. `spawn` and `connect` come before `start`, and these throw `Error`, as does
/// the constructor. Any thread may make the other calls; one at a time may `receive`.
class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Ends the actors that are here, and takes up to 100 ms to hand over what has been sent.
  ~Runtime();

  /// The ports of `listen` and `partner`, where this node listens; else 0.
  [[nodiscard]] std::uint16_t port() const noexcept;
  [[nodiscard]] std::uint16_t partner_port() const noexcept;

  /// The `Actor` is made from copies of the arguments. `number` is 1 to `kMaxNumber`.
  template <class Actor, class... Arguments>
  ActorId spawn(std::uint16_t number, const ActorOptions& options = {}, Arguments... arguments) {
    return add(number, options, Adapter<Actor>::state_bytes(),
               [arguments...] { return std::make_unique<Adapter<Actor>>(arguments...); });
  }

  /// Says where another group listens: its SoC, then its host. A group that calls needs no address.
  void connect(std::uint16_t group, const std::vector<Address>& addresses);

  void start();

  /// As `Context::send`, from number 0. It throws `Error` if the message is too long.
  bool send(ActorId to, std::uint32_t type, Bytes first = {}, Bytes second = {});
  /// On a host, the next message for number 0, which is valid until the next call.
  std::optional<Message> receive(std::chrono::nanoseconds patience);

  /// Asks for a move, on either node. Throws `Error` if that actor can never move.
  void move(std::uint16_t number, Place to);

  [[nodiscard]] std::vector<ActorStatus> status() const;
  /// The messages that this node has refused or had to drop. Those on a lost link are not known.
  [[nodiscard]] std::uint64_t undelivered() const noexcept;

 private:
  friend struct Backstage;

  template <class Actor>
  class Adapter;

  explicit Runtime(std::shared_ptr<Node> node);
  ActorId add(std::uint16_t number, const ActorOptions& options, std::size_t state_bytes,
              std::function<std::unique_ptr<Behaviour>()> make);

  std::shared_ptr<Node> node_;
  std::unique_ptr<Crew> crew_;
};

template <class Actor>
class Runtime::Adapter final : public Behaviour {
  static constexpr bool kHasState = requires { typename Actor::State; };

 public:
  template <class... Arguments>
  explicit Adapter(const Arguments&... arguments) : actor_{arguments...} {}

  static constexpr std::size_t state_bytes() noexcept {
    if constexpr (kHasState) {
      static_assert(Plain<typename Actor::State>,
                    "a State moves as bytes: keep the rest in objects");
      return sizeof(typename Actor::State);
    } else {
      return 0;
    }
  }

  void init(Context& context, void* state) override {
    if constexpr (kHasState) new (state) typename Actor::State{};
    if constexpr (requires { &Actor::init; }) call(&Actor::init, context, state);
  }
  void on_message(Context& context, void* state, const Message& message) override {
    call(&Actor::on_message, context, state, message);
  }
  void on_alarm(Context& context, void* state) override {
    if constexpr (requires { &Actor::on_alarm; }) call(&Actor::on_alarm, context, state);
  }

 private:
  template <class Handler, class... Rest>
  void call(Handler handler, Context& context, void* state, const Rest&... rest) {
    if constexpr (kHasState) {
      auto& own = *static_cast<typename Actor::State*>(state);
      if constexpr (std::is_member_pointer_v<Handler>) {
        (std::as_const(actor_).*handler)(context, own, rest...);
      } else {
        handler(context, own, rest...);
      }
    } else if constexpr (std::is_member_pointer_v<Handler>) {
      (actor_.*handler)(context, rest...);
    } else {
      handler(context, rest...);
    }
  }

  Actor actor_;
};

}  // namespace offpath::actor
