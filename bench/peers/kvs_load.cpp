/// Loads a Redis or memcached server, or prints how many Gets a second it serves.
/// The keys are those of offpath-kvs. It never sleeps and always has requests queued, so the server
/// neither waits nor pays for waking it.

#include <sys/socket.h>
#include <sys/un.h>

#include <iostream>

#include "gateway/byte_queue.h"
#include "load/keys.h"
#include "system/sockets.h"

namespace offpath::kvs {
namespace {

constexpr std::size_t kKeyBytes = 16;
constexpr std::size_t kValueBytes = 64;
constexpr double kSkew = 0.99;
constexpr std::size_t kKeysPerBatch = 256;
constexpr std::size_t kBytesAwaited = 64 << 10;
constexpr Nanos kPatience = 60 * kSecond;

/// `where` is the path of a Unix socket, or a loopback port.
FileDescriptor call(const std::string& where) {
  if (!where.starts_with('/'))
    return connect_to("127.0.0.1", std::stoi(where), "", now() + kPatience);
  FileDescriptor opened(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  where.copy(address.sun_path, sizeof address.sun_path - 1);
  const int status = connect(opened.get(), reinterpret_cast<sockaddr*>(&address), sizeof address);
  return status == 0 ? std::move(opened) : FileDescriptor();
}

/// Requests, and the exact replies that they must get.
class Conversation {
 public:
  explicit Conversation(const std::string& where) : socket_(call(where)) {
    if (!socket_) fail("cannot connect to {}: {}", where, error_text(errno));
  }

  void say(std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) unsent_.push(piece);
  }
  void expect(std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) expected_.push(piece);
  }

  /// Sends and receives until at most `bytes` of replies are awaited.
  void settle(std::size_t bytes) {
    const Nanos deadline = now() + kPatience;
    do {
      if (!unsent_.empty()) {
        unsent_.pop(moved(send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT)));
      }
      const std::size_t count = moved(recv(socket_.get(), piece_, sizeof piece_, MSG_DONTWAIT));
      if (!expected_.view().starts_with({piece_, count})) fail("the server gave a wrong reply");
      expected_.pop(count);
      if (now() > deadline) fail("the server does not answer");
    } while (expected_.size() > bytes);
  }

 private:
  static std::size_t moved(ssize_t count) {
    if (count == 0 || (count < 0 && errno != EAGAIN)) fail("the server has gone");
    return std::max<ssize_t>(count, 0);
  }

  FileDescriptor socket_;
  ByteQueue unsent_;
  ByteQueue expected_;
  char piece_[kBytesAwaited]{};
};

/// Both protocols, for keys and values of one size.
class Commands {
 public:
  Commands(Conversation& server, bool is_redis) : server_(server), is_redis_(is_redis) {}

  void set(std::string_view key) {
    if (is_redis_) {
      server_.say({"*3\r\n$3\r\nSET\r\n", key_header_, key, "\r\n$", value_});
    } else {
      server_.say({"set ", key, " 0 0 ", value_});
    }
    server_.expect({is_redis_ ? "+OK\r\n" : "STORED\r\n"});
  }

  /// One command for all `count` keys.
  template <class Draw>
  void get(std::size_t count, Draw draw) {
    if (!is_redis_) {
      server_.say({"get"});
    } else if (count == 1) {
      server_.say({"*2\r\n$3\r\nGET\r\n"});
    } else {
      server_.say({text("*{}\r\n$4\r\nMGET\r\n", count + 1)});
      server_.expect({text("*{}\r\n", count)});
    }
    for (std::size_t i = 0; i < count; ++i) add_key(draw());
    if (is_redis_) return;
    server_.say({"\r\n"});
    server_.expect({"END\r\n"});
  }

 private:
  void add_key(std::string_view key) {
    if (is_redis_) {
      server_.say({key_header_, key, "\r\n"});
      server_.expect({"$", value_});
    } else {
      server_.say({" ", key});
      server_.expect({"VALUE ", key, " 0 ", value_});
    }
  }

  Conversation& server_;
  bool is_redis_;
  std::string key_header_ = text("${}\r\n", kKeyBytes);
  std::string value_ = text("{}\r\n{}\r\n", kValueBytes, std::string(kValueBytes, 'v'));
};

void load(Conversation& server, Commands& commands, std::size_t records) {
  KeyNames names(kKeyBytes);
  for (std::size_t record = 0; record < records; ++record) {
    commands.set(names.of(record));
    if (record % kKeysPerBatch == 0) server.settle(kKeysPerBatch * 16);
  }
  server.settle(0);
}

double gets_per_s(Conversation& server, Commands& commands, std::size_t records,
                  std::size_t keys_per_command, Nanos duration) {
  KeyNames names(kKeyBytes);
  const Zipf zipf(records, kSkew);
  SeededRandom random(secret<std::uint64_t>());
  const Nanos start = now();
  std::size_t gets = 0;
  while (now() - start < duration) {
    for (const std::size_t end = gets + kKeysPerBatch; gets < end; gets += keys_per_command) {
      commands.get(keys_per_command, [&] { return names.of(zipf.draw(random)); });
    }
    server.settle(kBytesAwaited);
  }
  server.settle(0);
  return static_cast<double>(gets) * kSecond / static_cast<double>(now() - start);
}

void run(const std::vector<std::string>& words) {
  if (words.size() != 3 && words.size() != 5) {
    fail("usage: kvs_load redis|memcached SOCKET|PORT RECORDS [KEYS_PER_COMMAND NANOSECONDS]");
  }
  Conversation server(words[1]);
  Commands commands(server, words[0] == "redis");
  const std::size_t records = std::stoull(words[2]);
  if (words.size() == 3) return load(server, commands, records);
  std::cout << gets_per_s(server, commands, records, std::stoull(words[3]), std::stoll(words[4]));
}

}  // namespace
}  // namespace offpath::kvs

int main(int count, char** arguments) {
  try {
    offpath::kvs::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
