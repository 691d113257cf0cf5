#include "transport/tcp/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <deque>

#include "system/clock.h"
#include "system/random.h"

namespace offpath::tcp {
namespace {

constexpr Nanos kConnectTimeout = 5 * kSecond;
/// Callers that have yet to send a whole secret. Beyond this the oldest is dropped.
constexpr std::size_t kMaxCallers = 64;

using AddressInfo = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

AddressInfo parse(const std::string& host, std::uint32_t port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (host.size() >= sizeof(Address::host) ||
      getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    fail("\"{}\" is not a numeric IP address", host);
  }
  return {found, freeaddrinfo};
}

FileDescriptor open_socket(const addrinfo& where) {
  FileDescriptor opened(socket(where.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  // Accepted sockets inherit this from their listener.
  if (!opened || setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0) {
    fail("cannot open a socket: {}", error_text(errno));
  }
  return opened;
}

void bind_to(const FileDescriptor& socket, const addrinfo& where, const std::string& host) {
  if (bind(socket.get(), where.ai_addr, where.ai_addrlen) != 0) {
    fail("cannot use the address {}: {}. It must be one of this machine's own.", host,
         error_text(errno));
  }
}

/// False once the deadline has passed.
bool wait_for(std::span<pollfd> sockets, Nanos deadline) {
  for (Nanos left = deadline - now(); left > 0; left = deadline - now()) {
    if (poll(sockets.data(), sockets.size(), static_cast<int>(left / kMillisecond) + 1) > 0) {
      return true;
    }
  }
  return false;
}

struct Caller {
  FileDescriptor socket;
  Secret presented{};
  std::size_t received = 0;

  /// Reads on, and says whether the caller has now proved itself. A wrong one loses its socket.
  bool knows(const Secret& secret) {
    const ssize_t got = recv(socket.get(), reinterpret_cast<char*>(presented.data()) + received,
                             sizeof presented - received, 0);
    if (got < 0 && errno == EAGAIN) return false;
    if (got > 0 && (received += got) < sizeof presented) return false;
    if (got > 0 && ((presented[0] ^ secret[0]) | (presented[1] ^ secret[1])) == 0) return true;
    socket = {};
    return false;
  }
};

}  // namespace

Listener::Listener(const std::string& host) {
  const std::string bound = host.empty() ? "127.0.0.1" : host;
  const AddressInfo where = parse(bound, 0);
  socket_ = open_socket(*where);
  bind_to(socket_, *where, bound);
  // The port has the same place in an IPv4 address.
  sockaddr_in6 name{};
  socklen_t length = sizeof name;
  if (listen(socket_.get(), SOMAXCONN) != 0 ||
      getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&name), &length) != 0) {
    fail("cannot listen on {}: {}", bound, error_text(errno));
  }
  address_.secret = secret<Secret>();
  bound.copy(address_.host.data(), bound.size());
  address_.port = ntohs(name.sin6_port);
}

FileDescriptor Listener::admit() {
  const Nanos deadline = now() + kConnectTimeout;
  std::deque<Caller> callers;
  std::vector<pollfd> sockets;
  do {
    FileDescriptor accepted(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted) callers.push_back({std::move(accepted)});
    for (Caller& caller : callers) {
      if (caller.knows(address_.secret)) return std::move(caller.socket);
    }
    std::erase_if(callers, [](const Caller& caller) { return !caller.socket; });
    if (callers.size() > kMaxCallers) callers.pop_front();
    sockets.assign(1, {socket_.get(), POLLIN, 0});
    for (const Caller& caller : callers) sockets.push_back({caller.socket.get(), POLLIN, 0});
  } while (wait_for(sockets, deadline));
  fail("the peer did not connect to {} port {} within {} s", address_.host.data(), address_.port,
       kConnectTimeout / kSecond);
}

FileDescriptor dial(const Address& address, const std::string& local_host) {
  const std::string host(address.host.data(), strnlen(address.host.data(), address.host.size()));
  const AddressInfo where = parse(host, address.port);
  FileDescriptor socket = open_socket(*where);
  if (!local_host.empty()) {
    const AddressInfo local = parse(local_host, 0);
    if (local->ai_family == where->ai_family) bind_to(socket, *local, local_host);
  }
  int error = connect(socket.get(), where->ai_addr, where->ai_addrlen) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    pollfd writable{socket.get(), POLLOUT, 0};
    socklen_t length = sizeof error;
    error = ETIMEDOUT;
    if (wait_for({&writable, 1}, now() + kConnectTimeout)) {
      getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
    }
  }
  if (error == 0 &&
      send(socket.get(), address.secret.data(), sizeof(Secret), MSG_NOSIGNAL) != sizeof(Secret)) {
    error = errno;
  }
  if (error != 0 && host == "127.0.0.1") {
    fail("cannot connect to the peer on loopback: {}. Give each end its data-path address.",
         error_text(error));
  }
  if (error != 0) {
    fail("cannot connect to {} port {}: {}. Check that address, and any firewall in between.", host,
         address.port, error_text(error));
  }
  return socket;
}

}  // namespace offpath::tcp
