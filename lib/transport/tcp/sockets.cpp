#include "transport/tcp/sockets.h"

#include <sys/socket.h>

#include <cerrno>
#include <deque>

#include "system/random.h"
#include "system/sockets.h"

namespace offpath::tcp {
namespace {

constexpr Nanos kConnectTimeout = 5 * kSecond;
/// Callers that have yet to send a whole secret. Beyond this the oldest is dropped.
constexpr std::size_t kMaxCallers = 64;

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
  if (bound.size() >= sizeof(Address::host)) fail("\"{}\" is not a numeric IP address", bound);
  socket_ = listen_on(bound, 0);
  address_.secret = secret<Secret>();
  bound.copy(address_.host.data(), bound.size());
  address_.port = local_port(socket_);
}

FileDescriptor Listener::admit() {
  const Nanos deadline = now() + kConnectTimeout;
  std::deque<Caller> callers;
  std::vector<pollfd> sockets;
  do {
    FileDescriptor accepted = accept_from(socket_);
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
  FileDescriptor socket = connect_to(host, static_cast<std::uint16_t>(address.port), local_host,
                                     now() + kConnectTimeout);
  int error = socket ? 0 : errno;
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
