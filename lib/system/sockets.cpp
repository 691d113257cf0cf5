#include "system/sockets.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "system/failure.h"

namespace offpath {
namespace {

using AddressInfo = Handle<addrinfo, freeaddrinfo>;

AddressInfo parse(const std::string& host, std::uint16_t port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    fail("\"{}\" is not a numeric IP address", host);
  }
  return AddressInfo(found);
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
  if (bind(socket.get(), where.ai_addr, where.ai_addrlen) == 0) return;
  const int error = errno;
  fail("cannot use the address {}: {}{}", host, error_text(error),
       error == EADDRNOTAVAIL ? ". It must be one of this machine's own." : "");
}

/// The port has the same place in an IPv4 address.
sockaddr_in6 name_of(const FileDescriptor& socket) noexcept {
  sockaddr_in6 name{};
  socklen_t length = sizeof name;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&name), &length);
  return name;
}

}  // namespace

FileDescriptor bind_for_datagrams(const std::string& host, std::uint16_t port) {
  const AddressInfo where = parse(host, port);
  FileDescriptor opened(socket(where->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  bind_to(opened, *where, host);
  return opened;
}

FileDescriptor listen_on(const std::string& host, std::uint16_t port) {
  const AddressInfo where = parse(host, port);
  FileDescriptor socket = open_socket(*where);
  // A restarted server gets its port back at once.
  const int reuse = port != 0 ? 1 : 0;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
  bind_to(socket, *where, port == 0 ? host : text("{} port {}", host, port));
  if (listen(socket.get(), SOMAXCONN) != 0)
    fail("cannot listen on {}: {}", host, error_text(errno));
  return socket;
}

std::uint16_t local_port(const FileDescriptor& socket) noexcept {
  return ntohs(name_of(socket).sin6_port);
}

FileDescriptor accept_from(const FileDescriptor& listener) noexcept {
  return FileDescriptor(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

FileDescriptor start_connecting(const std::string& host, std::uint16_t port,
                                const std::string& local_host) {
  const AddressInfo where = parse(host, port);
  FileDescriptor socket = open_socket(*where);
  if (!local_host.empty()) {
    const AddressInfo local = parse(local_host, 0);
    if (local->ai_family == where->ai_family) bind_to(socket, *local, local_host);
  }
  if (connect(socket.get(), where->ai_addr, where->ai_addrlen) == 0) return socket;
  const int error = errno;
  if (error != EINPROGRESS) socket = {};
  errno = error;
  return socket;
}

int connecting_error(const FileDescriptor& socket) noexcept {
  pollfd writable{socket.get(), POLLOUT, 0};
  int error = EINPROGRESS;
  socklen_t length = sizeof error;
  if (poll(&writable, 1, 0) > 0) getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  return error;
}

FileDescriptor connect_to(const std::string& host, std::uint16_t port,
                          const std::string& local_host, Nanos deadline) {
  FileDescriptor socket = start_connecting(host, port, local_host);
  if (!socket) return socket;
  pollfd writable{socket.get(), POLLOUT, 0};
  wait_for({&writable, 1}, deadline);
  const int error = connecting_error(socket);
  if (error != 0) socket = {};
  errno = error == EINPROGRESS ? ETIMEDOUT : error;
  return socket;
}

std::string source_address_for(const std::string& host) {
  const AddressInfo where = parse(host, 1);
  const FileDescriptor probe(socket(where->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (connect(probe.get(), where->ai_addr, where->ai_addrlen) != 0) return "";
  const sockaddr_in6 name = name_of(probe);
  std::array<char, NI_MAXHOST> source{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&name), sizeof name, source.data(), source.size(),
              nullptr, 0, NI_NUMERICHOST);
  return source.data();
}

void require_numeric_address(const std::string& host) { parse(host, 0); }

bool is_loopback(const std::string& address) noexcept {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, address.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return inet_pton(AF_INET6, address.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

bool wait_for(std::span<pollfd> sockets, Nanos deadline) {
  for (Nanos left = deadline - now(); left > 0; left = deadline - now()) {
    const auto milliseconds = static_cast<int>(std::min(left, kSecond) / kMillisecond) + 1;
    if (poll(sockets.data(), sockets.size(), milliseconds) > 0) return true;
  }
  return false;
}

}  // namespace offpath
