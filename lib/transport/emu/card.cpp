/// Keeps the model's time behind real time, and behind every thread that still has to react.

#include "transport/emu/card.h"

#include <sys/file.h>

#include <cerrno>
#include <cmath>
#include <map>
#include <thread>

#include "transport/emu/board.h"
#include "transport/emu/model.h"

namespace offpath::emu {
namespace {

constexpr Nanos kPatience = 500 * kMillisecond;
constexpr Nanos kLivenessInterval = 50 * kMillisecond;
/// Real time that the model did not use is made up for, up to this much.
constexpr Nanos kMostCredit = 2 * kMillisecond;
constexpr Nanos kNap = 50 * kMicrosecond;
constexpr Nanos kLongNap = 20 * kMillisecond;

/// The card's side of an endpoint.
struct Guest {
  struct Unseen {
    Notice notice;
    double slack;
  };
  struct Connection {
    ConnectionName near;
    ConnectionName far;
    std::shared_ptr<Flow> flow;
  };

  explicit Guest(const SharedLocation& location)
      : file(open_shared_file(location, true)), desk(*reinterpret_cast<Desk*>(file.bytes.data())) {
    if (location.offset != 0 || location.size != sizeof(Desk) || desk.place > Place::baseline ||
        desk.engine > Engine::dma) {
      fail("the endpoint's memory is damaged");
    }
    place = desk.place;
    engine = desk.engine;
    orders = shm::RingReader(&desk.orders);
    notices = shm::RingWriter(&desk.notices);
  }

  /// Must come before its orders are read: those that it made until then are in the ring.
  void read_status() {
    for (const std::uint64_t told = desk.seen.load(std::memory_order_acquire);
         seen < told && sent > 0; ++seen, --sent) {
      unseen.pop_front();
      stuck_since = 0;
    }
    const double before = std::exchange(clock, desk.clock.load(std::memory_order_acquire));
    alarm = desk.alarm.load(std::memory_order_acquire);
    polling = desk.polling.load(std::memory_order_acquire);
    if (clock != before || !polling) stuck_since = 0;
    if (stuck_since == 0) left_behind = false;
  }

  [[nodiscard]] bool has_news() const noexcept {
    return orders.has_chunk() || desk.seen.load() != seen || desk.clock.load() != clock ||
           desk.alarm.load() != alarm || desk.polling.load() != polling;
  }

  void send_notices() noexcept {
    while (sent < unseen.size() && put(notices, unseen[sent].notice)) ++sent;
  }

  [[nodiscard]] double next_event() const noexcept {
    return std::min(alarm, unseen.empty() ? kNever : unseen.front().notice.time);
  }

  /// The earliest time at which it may post, as far as that matters to the model.
  [[nodiscard]] double next_post() const noexcept {
    if (!polling || left_behind) return kNever;
    const double slack = alarm == kNever && !unseen.empty() ? unseen.front().slack : 0;
    return std::max(next_event() + slack, clock);
  }

  SharedFile file;
  Desk& desk;
  Place place{};
  Engine engine{};
  shm::RingReader orders;
  shm::RingWriter notices;
  std::map<PeerId, Connection> connections;
  std::deque<Unseen> unseen;
  /// Of `unseen`.
  std::size_t sent = 0;
  std::uint64_t seen = 0;
  double clock = 0;
  double alarm = kNever;
  bool polling = false;
  bool left_behind = false;
  Nanos stuck_since = 0;
};

SharedFile create_file(std::size_t size) {
  SharedFile made = create_shared_file(size);
  if (!made.mapping) fail("cannot create the card's shared memory: {}", error_text(errno));
  return made;
}

}  // namespace

class Card::Keeper {
 public:
  explicit Keeper(const CardSpec& spec) : spec_(spec), model_(spec) {
    flock(life_.file.get(), LOCK_EX);
    board_.stamp = Board::kStamp;
    board_.life = locate(life_, life_.bytes);
    for (std::size_t i = 0; i < board_.cpus.size(); ++i) board_.cpus[i] = spec.cpu(Place(i));
    board_.dma_doorbell = spec.dma.per_doorbell;
    // A stamp of 0 means that an op is not timed.
    model_.advance(kMicrosecond);
    board_.time.store(model_.now());
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) take_turn();
    });
  }

  [[nodiscard]] SharedLocation location() const { return locate(file_, file_.bytes); }

  std::atomic<std::uint64_t> left_behind{0};

 private:
  void take_turn() {
    const Nanos real_time = now();
    if (board_.asked.load(std::memory_order_acquire) != board_.answered.load()) admit();
    if (real_time > next_liveness_check_) {
      next_liveness_check_ = real_time + kLivenessInterval;
      std::erase_if(guests_, [](const auto& each) {
        return flock(each.second.file.file.get(), LOCK_SH | LOCK_NB) == 0;
      });
    }
    const double credit = static_cast<double>(real_time - last_turn_) / spec_.slowdown;
    paced_ = std::min(paced_ + credit, model_.now() + kMostCredit / spec_.slowdown);
    last_turn_ = real_time;

    double horizon = std::min(paced_, listen());
    while (const std::optional<Outcome> outcome = model_.advance(horizon)) {
      horizon = std::min(horizon, announce(*outcome) + model_.lookahead());
    }
    board_.time.store(model_.now(), std::memory_order_release);
    wake_guests(real_time);
    const bool held = horizon < paced_;
    const bool idle = model_.is_idle() && !anyone_polls_;
    if (!held && !idle) return std::this_thread::sleep_for(std::chrono::nanoseconds(kNap));
    board_.bell.wait(kLongNap, [this] {
      return board_.asked.load() != board_.answered.load() ||
             std::ranges::any_of(guests_, [](const auto& each) { return each.second.has_news(); });
    });
  }

  void admit() {
    try {
      const std::uint32_t number = ++guests_admitted_;
      guests_.try_emplace(number, board_.applicant).first->second.desk.number = number;
    } catch (const Error&) {
      // The applicant is gone, or finds that it has no number.
    }
    board_.answered.store(board_.asked.load(), std::memory_order_release);
  }

  /// Takes every order, and returns how far the model may go before it must listen again.
  double listen() {
    double earliest = kNever;
    std::array<std::uint32_t, kPlaceNames.size()> pollers{};
    for (auto& [number, guest] : guests_) {
      guest.read_status();
      guest.send_notices();
      while (const std::optional<Order> order = get<Order>(guest.orders)) {
        if (order->near.desk == number) submit(guest, *order);
      }
      earliest = std::min(earliest, guest.next_post());
      if (guest.polling && !guest.left_behind && !guest.desk.shares_core.load()) {
        ++pollers[static_cast<std::size_t>(guest.place)];
      }
    }
    anyone_polls_ = pollers != decltype(pollers){};
    for (std::size_t i = 0; i < pollers.size(); ++i) {
      board_.pollers[i].store(pollers[i], std::memory_order_relaxed);
    }
    return earliest + model_.lookahead();
  }

  void submit(Guest& guest, const Order& order) {
    if (order.op > OpCode::faa || !std::isfinite(order.time)) return;
    Guest::Connection& connection = guest.connections[order.near.peer];
    if (!connection.flow || connection.near != order.near) {
      const auto far = guests_.find(order.far.desk);
      if (far == guests_.end()) return;
      connection = {order.near, order.far,
                    std::make_shared<Flow>(spec_, guest.place, far->second.place, guest.engine,
                                           std::bit_cast<std::uint64_t>(order.near))};
    }
    model_.submit(connection.flow, {order.time, order.op, order.bytes, order.address, order.batch,
                                    order.queue_pairs});
  }

  /// Returns the earliest time at which whoever is told may post.
  double announce(const Outcome& outcome) {
    auto name = std::bit_cast<ConnectionName>(outcome.flow);
    auto guest = guests_.find(name.desk);
    if (outcome.arrival && guest != guests_.end()) {
      const Guest::Connection& connection = guest->second.connections[name.peer];
      if (connection.near != name) return kNever;
      name = connection.far;
      guest = guests_.find(name.desk);
    }
    if (guest == guests_.end()) return kNever;
    const Notice notice{outcome.time, name, static_cast<std::uint8_t>(outcome.arrival)};
    guest->second.unseen.push_back({notice, outcome.slack});
    guest->second.send_notices();
    return guest->second.next_post();
  }

  void wake_guests(Nanos real_time) {
    const double time = model_.now();
    for (auto& [number, guest] : guests_) {
      if (guest.next_event() <= time && guest.clock <= time + kRunAhead) guest.desk.bell.ring();
      if (guest.next_post() + model_.lookahead() > time) continue;
      if (guest.stuck_since == 0) guest.stuck_since = real_time;
      if (real_time - guest.stuck_since > kPatience) {
        guest.left_behind = true;
        ++left_behind;
      }
    }
  }

  const CardSpec spec_;
  Model model_;
  SharedFile life_ = create_file(1);
  SharedFile file_ = create_file(sizeof(Board));
  Board& board_ = *reinterpret_cast<Board*>(file_.bytes.data());
  std::map<std::uint32_t, Guest> guests_;
  std::uint32_t guests_admitted_ = 0;
  bool anyone_polls_ = false;
  /// As far as real time lets the model go.
  double paced_ = 0;
  Nanos last_turn_ = now();
  Nanos next_liveness_check_ = 0;
  std::jthread thread_;
};

Card::Card(const CardSpec& spec) : keeper_(std::make_unique<Keeper>(spec)) {}
Card::~Card() = default;

std::string Card::locator() const {
  const SharedLocation where = keeper_->location();
  return text("{}/{}/{}", where.process, where.file, where.inode);
}

std::uint64_t Card::threads_left_behind() const noexcept { return keeper_->left_behind.load(); }

}  // namespace offpath::emu
