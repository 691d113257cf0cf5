#include "gateway/gateway.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <deque>

#include "gateway/connection.h"
#include "system/failure.h"
#include "system/sockets.h"

namespace offpath::kvs {
namespace {

constexpr std::size_t kEventsPerTurn = 256;
constexpr std::size_t kAcceptsPerTurn = 64;
/// While requests are under way a turn is much shorter than a system call, so most make none.
constexpr std::uint64_t kBusyTurnsPerLook = 16;
constexpr Nanos kAcceptPause = 50 * kMillisecond;
/// Releasing a buffer whenever it empties would double the cost of large values, in page faults.
constexpr Nanos kReleaseInterval = kSecond;
/// Left for the rest of the process, which may be the store's host.
constexpr rlim_t kSpareDescriptors = 64;

/// A tag is a socket's number, then the low bits of its connection's id, then a place in the
/// pipeline. The id keeps a closed connection's results from the next one with that number.
constexpr unsigned kSocketShift = 36;

std::uint64_t first_tag_for(int socket, std::uint64_t id) noexcept {
  return (static_cast<std::uint64_t>(socket) << kSocketShift) +
         id * Pipeline::kDepth % (std::uint64_t{1} << kSocketShift);
}

std::size_t connections_possible() noexcept {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - std::min(kSpareDescriptors, files.rlim_cur / 2);
}

FileDescriptor listener_for(const GatewayOptions& options) {
  require_range("the gateway's password length", options.password.size(), 0,
                kLimitsBeforeAuth.bulk_bytes);
  // Otherwise the gateway would be a way round the store's secret.
  if (options.password.empty() && !is_loopback(options.address)) {
    fail(
        "the gateway needs a password to listen on \"{}\", which is not a numeric loopback "
        "address. Set OFFPATH_KVS_PASSWORD.",
        options.address);
  }
  return listen_on(options.address, options.port);
}

/// Accepted sockets inherit this, so that a client whose machine has gone does not stay for ever.
void probe_idle_connections(const FileDescriptor& listener) noexcept {
  const int on = 1;
  const int idle_seconds = 300;
  setsockopt(listener.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(listener.get(), IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
}

}  // namespace

class Gateway::Loop {
 public:
  Loop(Client& client, const GatewayOptions& options)
      : state_{client, options},
        listener_(listener_for(options)),
        epoll_(epoll_create1(EPOLL_CLOEXEC)) {
    if (!epoll_ || !watch(EPOLL_CTL_ADD, listener_.get(), EPOLLIN)) {
      fail("the gateway cannot watch its sockets: {}", error_text(errno));
    }
    probe_idle_connections(listener_);
    state_.options.port = local_port(listener_);
    state_.options.max_connections = std::min(options.max_connections, connections_possible());
  }

  [[nodiscard]] std::uint16_t port() const noexcept { return state_.options.port; }

  bool step(Nanos patience) {
    has_acted_ = false;
    const bool is_busy = state_.client.under_way() > 0 || !waiting_for_room_.empty();
    if (!is_busy || ++busy_turns_ % kBusyTurnsPerLook == 0) {
      look_at_sockets(is_busy || !ready_.empty() ? 0 : patience);
    }
    serve_waiting_for_room();
    serve_ready();
    deliver_results();
    serve_ready();
    return has_acted_;
  }

 private:
  /// By socket number. The two queues name seats, so a closed connection may linger in them.
  struct Seat {
    std::unique_ptr<Connection> connection{};
    std::size_t memory_bytes = 0;
    std::uint32_t events = 0;
    bool is_ready = false;
    bool is_waiting_for_room = false;
  };

  bool watch(int operation, int socket, std::uint32_t events) noexcept {
    epoll_event wanted{.events = events, .data = {.fd = socket}};
    return epoll_ctl(epoll_.get(), operation, socket, &wanted) == 0;
  }

  std::span<const epoll_event> wait_for_events(Nanos patience) noexcept {
    // epoll counts in milliseconds.
    if (patience > 0 && patience < kMillisecond) {
      pollfd any{epoll_.get(), POLLIN, 0};
      const timespec time{0, patience};
      if (ppoll(&any, 1, &time, nullptr) <= 0) return {};
    }
    const int milliseconds = std::clamp<Nanos>(patience / kMillisecond, 0, INT32_MAX);
    const int count = epoll_wait(epoll_.get(), events_.data(), events_.size(), milliseconds);
    return std::span(events_).first(std::max(count, 0));
  }

  void look_at_sockets(Nanos patience) {
    if (coarse_now() >= release_at_) release_empty_buffers();
    if (accept_again_at_ && now() >= *accept_again_at_) {
      watch(EPOLL_CTL_MOD, listener_.get(), EPOLLIN);
      accept_again_at_.reset();
    }
    if (accept_again_at_) patience = std::min(patience, kAcceptPause);
    for (const epoll_event& event : wait_for_events(patience)) {
      const int socket = event.data.fd;
      if (socket == listener_.get()) {
        accept_callers();
      } else if (seats_[socket].connection->notice(event.events)) {
        make_ready(socket);
      }
    }
  }

  void accept_callers() {
    for (std::size_t i = 0; i < kAcceptsPerTurn; ++i) {
      FileDescriptor socket = accept_from(listener_);
      if (!socket) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
          // The caller stays in the backlog, and would wake every turn.
          watch(EPOLL_CTL_MOD, listener_.get(), 0);
          accept_again_at_ = now() + kAcceptPause;
        }
        return;
      }
      has_acted_ = true;
      admit(std::move(socket));
    }
  }

  void admit(FileDescriptor socket) {
    const int number = socket.get();
    if (state_.connections >= state_.options.max_connections ||
        !watch(EPOLL_CTL_ADD, number, EPOLLIN)) {
      constexpr std::string_view kRefusal = "-ERR max number of clients reached\r\n";
      send(number, kRefusal.data(), kRefusal.size(), MSG_NOSIGNAL);
      return;
    }
    seats_.resize(std::max<std::size_t>(seats_.size(), number + 1));
    const std::uint64_t id = ++last_id_;
    seats_[number].connection =
        std::make_unique<Connection>(std::move(socket), id, first_tag_for(number, id), state_);
    seats_[number].events = EPOLLIN;
    ++state_.connections;
  }

  void drop(int socket) noexcept {
    Seat& seat = seats_[socket];
    // Closing is not enough while a forked child has the socket too.
    watch(EPOLL_CTL_DEL, socket, 0);
    seat.connection.reset();
    memory_bytes_ -= std::exchange(seat.memory_bytes, 0);
    --state_.connections;
  }

  void make_ready(int socket) {
    if (!std::exchange(seats_[socket].is_ready, true)) ready_.push_back(socket);
  }

  void deliver_results() {
    for (const Result& result : state_.client.poll()) {
      has_acted_ = true;
      const auto socket = static_cast<int>(result.tag >> kSocketShift);
      Connection* connection = seats_[socket].connection.get();
      if (connection == nullptr || !connection->owns(result.tag)) continue;
      connection->finish(result);
      make_ready(socket);
    }
  }

  /// Nobody overtakes the first in line, or small requests could keep a large one out for ever.
  void serve_waiting_for_room() {
    for (std::size_t left = waiting_for_room_.size(); left > 0; --left) {
      const int socket = waiting_for_room_.front();
      Connection* connection = seats_[socket].connection.get();
      std::optional<Connection::Need> need;
      if (connection != nullptr) {
        const std::uint64_t started = connection->requests_started();
        need = connection->serve(true);
        if (need == Connection::Need::room && connection->requests_started() == started) {
          return attend_to(socket, *need);
        }
      }
      has_acted_ = true;
      waiting_for_room_.pop_front();
      seats_[socket].is_waiting_for_room = false;
      if (need) attend_to(socket, *need);
    }
  }

  void serve_ready() {
    serving_.swap(ready_);
    for (const int socket : serving_) {
      has_acted_ = true;
      Seat& seat = seats_[socket];
      seat.is_ready = false;
      if (seat.connection) attend_to(socket, seat.connection->serve(waiting_for_room_.empty()));
    }
    serving_.clear();
  }

  void attend_to(int socket, Connection::Need need) {
    Seat& seat = seats_[socket];
    if (need == Connection::Need::closing) return drop(socket);
    if (need == Connection::Need::turn) make_ready(socket);
    if (need == Connection::Need::room && !std::exchange(seat.is_waiting_for_room, true)) {
      waiting_for_room_.push_back(socket);
    }
    const std::uint32_t events = seat.connection->wanted_events();
    if (std::exchange(seat.events, events) != events && !watch(EPOLL_CTL_MOD, socket, events)) {
      return drop(socket);
    }
    count_memory(seat);
    if (memory_bytes_ > state_.options.max_buffer_bytes) release_empty_buffers();
    while (memory_bytes_ > state_.options.max_buffer_bytes) {
      const auto largest = std::ranges::max_element(seats_, {}, &Seat::memory_bytes);
      drop(static_cast<int>(largest - seats_.begin()));
    }
  }

  void count_memory(Seat& seat) noexcept {
    const std::size_t bytes = seat.connection->memory_bytes();
    memory_bytes_ += bytes - std::exchange(seat.memory_bytes, bytes);
  }

  void release_empty_buffers() noexcept {
    release_at_ = coarse_now() + kReleaseInterval;
    for (Seat& seat : seats_) {
      if (!seat.connection) continue;
      seat.connection->release_empty_buffers();
      count_memory(seat);
    }
  }

  GatewayState state_;
  FileDescriptor listener_;
  FileDescriptor epoll_;
  std::array<epoll_event, kEventsPerTurn> events_{};
  std::vector<Seat> seats_;
  std::vector<int> ready_;
  std::vector<int> serving_;
  std::deque<int> waiting_for_room_;
  std::optional<Nanos> accept_again_at_;
  Nanos release_at_ = 0;
  std::size_t memory_bytes_ = 0;
  std::uint64_t last_id_ = 0;
  std::uint64_t busy_turns_ = 0;
  bool has_acted_ = false;
};

Gateway::Gateway(Client& client, const GatewayOptions& options)
    : loop_(std::make_unique<Loop>(client, options)) {}

Gateway::~Gateway() = default;

std::uint16_t Gateway::port() const noexcept { return loop_->port(); }

bool Gateway::step(Nanos patience) { return loop_->step(patience); }

}  // namespace offpath::kvs
