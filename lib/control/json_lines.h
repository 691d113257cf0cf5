/// A program's end of the harness's protocol: JSON lines on stdin and stdout, until stdin closes.
#pragma once

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <iostream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "offpath/transport.h"
#include "system/threads.h"

namespace offpath::control {

/// Raised whenever a message changes; the harness refuses any other value.
inline constexpr int kProtocol = 3;
inline constexpr std::chrono::milliseconds kHeartbeat{250};

inline void say(const nlohmann::json& message) {
  static std::mutex mutex;
  const std::string line = message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::scoped_lock lock(mutex);
  std::cout << line << std::endl;
}

/// Tells the harness that a long request is not a frozen one, and ends the process if the harness
/// goes away in the middle of it.
[[noreturn]] inline void watch(const std::atomic<bool>& working) {
  for (;;) {
    pollfd input{STDIN_FILENO, POLLRDHUP, 0};
    if (poll(&input, 1, kHeartbeat.count()) > 0) {
      // Time for the requests that were sent just before.
      std::this_thread::sleep_for(kHeartbeat);
      _exit(0);
    }
    if (working) say({{"heartbeat", true}});
  }
}

/// Greets, with what `introduce()` adds, and answers each request with `commands.run`. Heartbeats
/// go on between requests while `commands.has_work()`.
template <class Commands, class Introduce>
[[noreturn]] void serve(Commands& commands, const char* release, Introduce introduce) {
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  raise_soft_limits();
  std::atomic<bool> working{false};
  std::thread(watch, std::cref(working)).detach();
  std::error_code unknown;
  nlohmann::json greeting{
      {"offpath_agent", release},
      {"protocol", kProtocol},
      {"program", std::filesystem::read_symlink("/proc/self/exe", unknown).string()},
      {"transports", transports()}};
  introduce(greeting);
  // A launcher may have left half a line.
  std::cout << '\n';
  say(greeting);
  for (std::string line; std::getline(std::cin, line);) {
    working = true;
    try {
      say({{"result", commands.run(nlohmann::json::parse(line))}});
    } catch (const std::exception& error) {
      say({{"error", error.what()}});
    }
    working = commands.has_work();
  }
  // Threads may be in the middle of a point. The kernel frees all that the process holds.
  _exit(0);
}

}  // namespace offpath::control
