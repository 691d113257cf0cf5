/// The caller sends the secret; the server its offer; the caller its answer; the server an empty
/// frame once it is ready. In place of either of its frames the server may send a refusal.

#include "offpath/rendezvous.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <utility>

#include "channel/joining.h"
#include "system/bytes.h"
#include "system/sockets.h"
#include "transport/blob.h"

namespace offpath {
namespace {

constexpr std::size_t kMaxFrameBytes = 16U << 10U;
/// Beyond this the oldest that has not given the secret is dropped.
constexpr std::size_t kMaxStrangers = 64;
constexpr Nanos kRetryEvery = 50 * kMillisecond;

struct FrameHeader {
  static constexpr Stamp kStamp{"rdv.1"};
  static constexpr std::string_view kWhat = "a rendezvous message";
  std::uint32_t length;
  std::uint32_t refusal;
};
constexpr std::size_t kHeaderBytes = sizeof(Stamp) + sizeof(FrameHeader);

std::span<const std::byte> secret_of(const RendezvousOptions& options) {
  require_range("the secret's length", options.secret.size(), 8, 256);
  return std::as_bytes(std::span(options.secret));
}

/// Takes the same time wherever they differ.
bool matches(std::span<const std::byte> given, std::span<const std::byte> secret) {
  std::byte difference{given.size() != secret.size()};
  for (std::size_t i = 0; i < given.size(); ++i) difference |= given[i] ^ secret[i % secret.size()];
  return difference == std::byte{0};
}

class Line {
 public:
  explicit Line(FileDescriptor socket) : socket_(std::move(socket)) {}

  [[nodiscard]] pollfd readable() const noexcept { return {socket_.get(), POLLIN, 0}; }

  /// A frame is far smaller than a fresh socket's buffer, so it goes out whole or not at all.
  void say(std::span<const std::byte> bytes, bool refusal = false) const noexcept {
    const Blob frame = pack(FrameHeader{static_cast<std::uint32_t>(bytes.size()), refusal}, bytes);
    send(socket_.get(), frame.data(), frame.size(), MSG_NOSIGNAL);
  }

  /// The next frame, if all of it has come. Throws if the line is dead or brings a refusal.
  std::optional<Blob> hear() {
    if (!fill(kHeaderBytes)) return std::nullopt;
    const auto header = unpack<FrameHeader>(std::span(heard_).first(kHeaderBytes));
    if (header.length > kMaxFrameBytes) fail("the other end's message is too long");
    if (!fill(kHeaderBytes + header.length)) return std::nullopt;
    Blob frame(heard_.begin() + kHeaderBytes, heard_.end());
    heard_.clear();
    if (header.refusal == 0) return frame;
    fail("the other end refused: {}", reason_in(frame));
  }

 private:
  bool fill(std::size_t size) {
    const std::size_t have = heard_.size();
    if (have >= size) return true;
    heard_.resize(size);
    const ssize_t got = recv(socket_.get(), &heard_[have], size - have, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN)) fail("the other end hung up");
    heard_.resize(have + std::max<ssize_t>(got, 0));
    return heard_.size() == size;
  }

  FileDescriptor socket_;
  Blob heard_;
};

void refuse(const Line& line, std::string_view reason) {
  line.say(std::as_bytes(std::span(reason)), true);
}

}  // namespace

class Rendezvous::Lobby {
 public:
  Lobby(Connector& connector, const RendezvousOptions& options)
      : connector_(connector), options_(options) {
    secret_of(options);
    listener_ = listen_on(options.address, options.port);
  }
  Lobby(const Lobby&) = delete;
  Lobby& operator=(const Lobby&) = delete;
  ~Lobby() {
    while (!callers_.empty()) drop(callers_.begin(), "the server is stopping");
  }

  [[nodiscard]] std::uint16_t port() const noexcept { return local_port(listener_); }

  std::optional<PeerId> admit(Nanos deadline) {
    do {
      take_call();
      for (auto caller = callers_.begin(); caller != callers_.end();) {
        if (const std::optional<PeerId> peer = attend(caller++)) return peer;
      }
      sockets_.assign(1, {listener_.get(), POLLIN, 0});
      for (const Caller& caller : callers_) sockets_.push_back(caller.line.readable());
    } while (wait_for(sockets_, deadline));
    return std::nullopt;
  }

 private:
  struct Caller {
    Line line;
    Nanos deadline;
    /// Once it has given the secret.
    std::optional<PeerId> offered{};
  };
  using Place = std::list<Caller>::iterator;

  void take_call() {
    FileDescriptor socket = accept_from(listener_);
    if (!socket) return;
    callers_.push_back({Line(std::move(socket)), deadline_after(options_.timeout.count())});
    const auto is_stranger = [](const Caller& caller) { return !caller.offered; };
    if (std::cmp_greater(std::ranges::count_if(callers_, is_stranger), kMaxStrangers)) {
      drop(std::ranges::find_if(callers_, is_stranger), "there are too many callers");
    }
  }

  std::optional<PeerId> attend(Place caller) try {
    const std::optional<Blob> frame = caller->line.hear();
    if (!frame && now() > caller->deadline) fail("connecting took too long");
    if (!frame) return std::nullopt;
    if (const std::optional<PeerId> peer = caller->offered) {
      connector_.complete(*peer, *frame);
      caller->line.say({});
      callers_.erase(caller);
      return peer;
    }
    if (!matches(*frame, secret_of(options_))) fail("the secret is wrong");
    const Handshake offer = connector_.offer();
    caller->offered = offer.peer;
    caller->line.say(offer.blob);
    return std::nullopt;
  } catch (const Error& error) {
    drop(caller, error.what());
    return std::nullopt;
  }

  void drop(Place caller, std::string_view reason) {
    refuse(caller->line, reason);
    if (caller->offered) connector_.disconnect(*caller->offered);
    callers_.erase(caller);
  }

  Connector& connector_;
  RendezvousOptions options_;
  FileDescriptor listener_;
  std::list<Caller> callers_;
  std::vector<pollfd> sockets_;
};

Rendezvous::Rendezvous(Connector& connector, const RendezvousOptions& options)
    : lobby_(std::make_unique<Lobby>(connector, options)) {}

Rendezvous::~Rendezvous() = default;

std::uint16_t Rendezvous::port() const noexcept { return lobby_->port(); }

std::optional<PeerId> Rendezvous::admit(std::chrono::nanoseconds patience) {
  return lobby_->admit(deadline_after(patience.count()));
}

class Joining::Call {
 public:
  Call(Connector& connector, const RendezvousOptions& options, Absence absence)
      : connector_(connector),
        options_(options),
        absence_(absence),
        deadline_(deadline_after(options.timeout.count())) {
    secret_of(options);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (peer_) connector_.disconnect(*peer_);
  }

  std::optional<PeerId> advance() try {
    if (!line_ && !dial()) return std::nullopt;
    while (const std::optional<Blob> frame = line_->hear()) {
      if (peer_) return std::exchange(peer_, std::nullopt);
      const Handshake answer = connector_.accept(*frame);
      peer_ = answer.peer;
      line_->say(answer.blob);
    }
    if (now() > deadline_) fail("the server does not answer");
    return std::nullopt;
  } catch (const Error& error) {
    fail("cannot join {} port {}: {}", options_.address, options_.port, error.what());
  }

  void wait() const {
    // With no socket, which `poll` skips, it sleeps until the next try.
    pollfd awaited = line_ ? line_->readable() : pollfd{socket_.get(), POLLOUT, 0};
    wait_for({&awaited, 1}, line_ || socket_ ? deadline_ : next_try_);
  }

 private:
  bool dial() {
    if (!socket_ && now() < next_try_) return false;
    if (!socket_) socket_ = start_connecting(options_.address, options_.port, "");
    const int error = socket_ ? connecting_error(socket_) : errno;
    if (error == 0) {
      line_.emplace(std::move(socket_)).say(secret_of(options_));
    } else if (error == ECONNREFUSED) {
      socket_ = {};
      next_try_ = now() + kRetryEvery;
      if (absence_ == Absence::fails || next_try_ + kRetryEvery > deadline_) {
        fail("nothing listens there");
      }
    } else if (error != EINPROGRESS || now() > deadline_) {
      fail("{}", error_text(error == EINPROGRESS ? ETIMEDOUT : error));
    }
    return error == 0;
  }

  Connector& connector_;
  RendezvousOptions options_;
  Absence absence_;
  Nanos deadline_;
  Nanos next_try_ = 0;
  /// Until it is connected.
  FileDescriptor socket_;
  std::optional<Line> line_;
  /// From the server's offer until it is ready.
  std::optional<PeerId> peer_;
};

Joining::Joining(Connector& connector, const RendezvousOptions& options, Absence absence)
    : call_(std::make_unique<Call>(connector, options, absence)) {}

Joining::~Joining() = default;

std::optional<PeerId> Joining::advance() { return call_->advance(); }

void Joining::wait() const { call_->wait(); }

PeerId join(Connector& connector, const RendezvousOptions& options) {
  for (Joining joining(connector, options);; joining.wait()) {
    if (const std::optional<PeerId> peer = joining.advance()) return *peer;
  }
}

}  // namespace offpath
