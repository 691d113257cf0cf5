#include <arpa/inet.h>
#include <sys/epoll.h>

#include <deque>

#include "packet/flow.h"
#include "pool/traffic/traffic.h"
#include "pool/traffic/verdict.h"
#include "system/lease.h"
#include "system/sockets.h"

namespace offpath::pool {
namespace {

constexpr std::size_t kMostConnections = 4096;
constexpr std::size_t kRelayBytes = std::size_t{32} << 10U;
/// For a verdict or the end of an answer, and for a forwarded connection's next byte.
constexpr Nanos kUndecidedFor = 10 * kSecond;
constexpr Nanos kSilentFor = 500 * kSecond;

/// One direction of a connection.
struct Stream {
  std::string waiting;
  bool has_ended = false;
  bool is_shut = false;
  bool is_broken = false;

  /// Each returns whether it has got anywhere.
  bool read(const FileDescriptor& from, std::size_t most) {
    std::array<char, kRelayBytes> bytes;
    if (has_ended || waiting.size() >= most) return false;
    const ssize_t count = recv(from.get(), bytes.data(), most - waiting.size(), 0);
    if (count < 0) return note_error();
    waiting.append(bytes.data(), count);
    has_ended = count == 0;
    return true;
  }

  bool write(const FileDescriptor& to) {
    if (!to) waiting.clear();
    if (waiting.empty()) {
      if (has_ended && !std::exchange(is_shut, true) && to) shutdown(to.get(), SHUT_WR);
      return false;
    }
    const ssize_t count = ::send(to.get(), waiting.data(), waiting.size(), MSG_NOSIGNAL);
    if (count < 0) return note_error();
    waiting.erase(0, count);
    return true;
  }

  bool note_error() noexcept {
    is_broken = is_broken || errno != EAGAIN;
    return false;
  }
};

struct Relay {
  FileDescriptor client;
  Flow flow;
  Nanos ends_at;
  FileDescriptor server{};
  Stream up{};
  Stream down{};
  /// So much the stage has been shown.
  std::size_t shown = 0;
  bool is_away = false;
  bool is_decided = false;
  bool is_queued = false;
  bool has_answered = false;
};

class Proxy final : public Source {
 public:
  explicit Proxy(const Address& address)
      : listener_(listen_on(address.address, address.port)), events_(epoll_create1(EPOLL_CLOEXEC)) {
    if (!events_ || !watch(listener_, 0, 0)) fail("cannot watch sockets: {}", error_text(errno));
  }

  bool receive(Burst& burst, std::size_t most) override {
    time_ = coarse_now();
    std::array<epoll_event, Burst::kPackets> events;
    const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) events[i].data.u64 == 0 ? accept() : queue(events[i].data.u64);
    has_worked_ = !due_.empty();
    for (std::size_t left = due_.size(); left > 0 && burst.packets().size() < most; --left) {
      const auto found = relays_.find(due_.front());
      due_.pop_front();
      if (found == relays_.end()) continue;
      auto& [number, its] = *found;
      its.is_queued = false;
      if (!(its.is_decided ? relay(number, its) : show(number, its, burst))) relays_.erase(found);
    }
    if (sweeps_.beats(time_))
      std::erase_if(relays_, [&](const auto& each) { return each.second.ends_at < time_; });
    return true;
  }

  void release(Burst& burst) override {
    for (std::size_t i = 0; i < burst.packets().size(); ++i) {
      const auto found = relays_.find(burst.origins[i].number);
      if (found == relays_.end()) continue;
      if (follow(burst.packets()[i], found->first, found->second)) {
        queue(found->first);
      } else {
        relays_.erase(found);
      }
    }
  }

  [[nodiscard]] bool has_worked() const noexcept override { return has_worked_; }
  [[nodiscard]] std::uint64_t missed() const noexcept override { return missed_; }
  [[nodiscard]] std::uint16_t port() const noexcept override { return local_port(listener_); }

 private:
  bool watch(const FileDescriptor& socket, std::uint64_t number, std::uint32_t more) noexcept {
    epoll_event wanted{EPOLLIN | more, {.u64 = number}};
    return epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket.get(), &wanted) == 0;
  }

  void queue(std::uint64_t number) {
    const auto found = relays_.find(number);
    if (found != relays_.end() && !std::exchange(found->second.is_queued, true))
      due_.push_back(number);
  }

  static Flow flow_of(const FileDescriptor& socket) noexcept {
    std::array<sockaddr_in, 2> ends{};
    std::array<socklen_t, 2> sizes{sizeof ends[0], sizeof ends[1]};
    getpeername(socket.get(), reinterpret_cast<sockaddr*>(ends.data()), sizes.data());
    getsockname(socket.get(), reinterpret_cast<sockaddr*>(&ends[1]), &sizes[1]);
    return {ntohl(ends[0].sin_addr.s_addr), ntohl(ends[1].sin_addr.s_addr), ntohs(ends[0].sin_port),
            ntohs(ends[1].sin_port), packet::kTcp};
  }

  void accept() {
    for (std::size_t i = 0; i < Burst::kPackets; ++i) {
      FileDescriptor client = accept_from(listener_);
      if (!client) return;
      if (relays_.size() == kMostConnections || !watch(client, ++last_, EPOLLOUT | EPOLLET)) {
        ++missed_;
        continue;
      }
      const Flow flow = flow_of(client);
      relays_.emplace(last_, Relay{std::move(client), flow, time_ + kUndecidedFor});
      queue(last_);
    }
  }

  /// These three return whether the connection goes on.
  static bool show(std::uint64_t number, Relay& its, Burst& burst) {
    if (its.is_away) return true;
    while (its.up.read(its.client, kMaxFrameBytes)) {
    }
    if (its.up.waiting.size() == its.shown)
      return !its.up.has_ended && !its.up.is_broken && its.shown < kMaxFrameBytes;
    its.shown = its.up.waiting.size();
    its.is_away = true;
    burst.origins[burst.packets().size()].number = number;
    Packet& packet = burst.add(bytes_of(its.up.waiting));
    Backstage::shape_of(packet).flaw = Flaw::not_ipv4;
    packet.time_ns = read_clock(CLOCK_REALTIME_COARSE);
    packet.flow = its.flow;
    return true;
  }

  bool follow(const Packet& packet, std::uint64_t number, Relay& its) {
    const auto verdict = std::bit_cast<Verdict>(packet.note);
    its.is_away = false;
    its.is_decided = verdict.action != Verdict::wait;
    if (is_dropped(packet)) return false;
    if (verdict.action == Verdict::answer) its.down = {std::string(text_of(packet.frame())), true};
    if (verdict.action != Verdict::forward) return true;
    std::array<char, INET_ADDRSTRLEN> address{};
    inet_ntop(AF_INET, &verdict.address, address.data(), address.size());
    its.server = start_connecting(address.data(), verdict.port, "");
    const bool is_started = its.server && watch(its.server, number, EPOLLOUT | EPOLLET);
    missed_ += is_started ? 0 : 1;
    return is_started;
  }

  bool relay(std::uint64_t number, Relay& its) {
    const std::array has_moved{its.up.read(its.client, kRelayBytes), its.up.write(its.server),
                               its.down.read(its.server, kRelayBytes), its.down.write(its.client)};
    its.has_answered = its.has_answered || has_moved[3];
    if (its.up.is_broken || its.down.is_broken) {
      missed_ += its.has_answered ? 0 : 1;
      return false;
    }
    if (std::ranges::count(has_moved, true) > 0) {
      if (its.server) its.ends_at = time_ + kSilentFor;
      queue(number);
    }
    return !its.up.is_shut || !its.down.is_shut;
  }

  FileDescriptor listener_;
  FileDescriptor events_;
  std::map<std::uint64_t, Relay> relays_;
  std::deque<std::uint64_t> due_;
  std::uint64_t last_ = 0;
  std::uint64_t missed_ = 0;
  Nanos time_ = 0;
  Heartbeat sweeps_{kSecond};
  bool has_worked_ = false;
};

}  // namespace

std::unique_ptr<Source> accept_connections(const Address& address) {
  return std::make_unique<Proxy>(address);
}

}  // namespace offpath::pool
