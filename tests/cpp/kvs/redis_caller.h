/// The client's side of the Redis protocol. It shares no code with the gateway.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <string>
#include <vector>

#include "system/sockets.h"

namespace offpath::kvs::test::redis {

using Words = std::vector<std::string>;

inline std::string bulk_of(const std::string& bytes) {
  return "$" + std::to_string(bytes.size()) + "\r\n" + bytes + "\r\n";
}

inline std::string array_of(const Words& words) {
  std::string encoded = "*" + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) encoded += bulk_of(word);
  return encoded;
}

/// The length of the reply at the front; 0 if that is incomplete or ill-formed.
inline std::size_t reply_length(std::string_view bytes) {
  std::size_t at = 0;
  for (std::int64_t wanted = 1; wanted > 0; --wanted) {
    const std::size_t end = bytes.find_first_of("\r\n", at);
    if (end == std::string_view::npos || bytes.substr(end, 2) != "\r\n") return 0;
    const char type = bytes[at];
    const std::int64_t number = std::strtoll(&bytes[at + 1], nullptr, 10);
    at = end + 2;
    if (type == '*' || type == '~' || type == '%') {
      wanted += type == '%' ? 2 * number : number;
    } else if ((type == '$' || type == '=') && number >= 0) {
      at += number + 2;
      if (at > bytes.size() || bytes.substr(at - 2, 2) != "\r\n") return 0;
    } else if (std::string_view("+-:_$").find(type) == std::string_view::npos) {
      return 0;
    }
  }
  return at;
}

/// A connection that never blocks, so one thread can drive it and the gateway.
struct RedisCaller {
  explicit RedisCaller(std::uint16_t port)
      : socket(connect_to("127.0.0.1", port, "", now() + 60 * kSecond)) {}

  void send_some(std::size_t most = SIZE_MAX) {
    if (unsent.empty()) return;
    const ssize_t count =
        ::send(socket.get(), unsent.data(), std::min(most, unsent.size()), MSG_NOSIGNAL);
    if (count >= 0 || errno != EAGAIN) unsent.erase(0, count);
  }

  void receive_some() {
    char piece[1 << 16];
    const ssize_t count = recv(socket.get(), piece, sizeof piece, 0);
    if (count > 0) received.append(piece, count);
    is_closed = count == 0 || (count < 0 && errno != EAGAIN);
  }

  /// Empty if none has arrived.
  std::string take_reply() {
    std::string reply = received.substr(0, reply_length(received));
    received.erase(0, reply.size());
    return reply;
  }

  FileDescriptor socket;
  std::string unsent;
  std::string received;
  bool is_closed = false;
};

}  // namespace offpath::kvs::test::redis
