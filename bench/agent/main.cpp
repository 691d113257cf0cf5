/// offpath-agent: answers JSON lines on stdin with JSON lines on stdout, until stdin closes.

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "agent/commands.h"
#include "agent/machine.h"

namespace offpath::agent {
namespace {

using nlohmann::json;

constexpr std::chrono::milliseconds kHeartbeat{250};
constexpr std::string_view kUsage =
    "usage: offpath-agent [--version | --die-with-parent]\n"
    "The offpath command starts this program on each node and talks to it over stdin and stdout.\n";

std::atomic<bool> working{false};

void say(const json& message) {
  static std::mutex mutex;
  const std::string line = message.dump(-1, ' ', false, json::error_handler_t::replace);
  const std::scoped_lock lock(mutex);
  std::cout << line << std::endl;
}

/// Tells the harness that a long request is not a frozen one, and ends the process if the harness
/// goes away in the middle of it.
[[noreturn]] void watch() {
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

void raise_soft_limit(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(resource, &limit);
}

[[noreturn]] void serve() {
  raise_soft_limit(RLIMIT_MEMLOCK);
  raise_soft_limit(RLIMIT_NOFILE);
  std::thread(watch).detach();
  std::error_code unknown;
  // A launcher may have left half a line.
  std::cout << '\n';
  say({{"offpath_agent", OFFPATH_VERSION},
       {"protocol", kProtocol},
       {"program", std::filesystem::read_symlink("/proc/self/exe", unknown).string()},
       {"transports", transports()},
       {"machine", describe_machine()}});
  Commands commands;
  for (std::string line; std::getline(std::cin, line);) {
    working = true;
    try {
      say({{"result", commands.run(json::parse(line))}});
    } catch (const std::exception& error) {
      say({{"error", error.what()}});
    }
    working = commands.has_work();
  }
  // Threads may be in the middle of a point. The kernel frees all that the agent holds.
  _exit(0);
}

int run(std::span<char*> arguments) {
  const std::string_view flag = arguments.size() == 2 ? arguments[1] : "";
  if (flag == "--version") {
    std::cout << "offpath-agent " OFFPATH_VERSION "\ntransports: " << joined(transports(), " ")
              << '\n';
    return 0;
  }
  // A stopped agent cannot see its stdin close.
  if (flag == "--die-with-parent") {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  } else if (arguments.size() > 1) {
    std::cerr << kUsage;
    return 2;
  }
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  serve();
}

}  // namespace
}  // namespace offpath::agent

int main(int count, char** arguments) try {
  return offpath::agent::run({arguments, static_cast<std::size_t>(count)});
} catch (const std::exception& error) {
  std::cerr << "offpath-agent: " << error.what() << '\n';
  return 1;
}
