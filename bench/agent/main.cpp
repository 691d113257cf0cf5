/// offpath-agent: answers JSON lines on stdin with JSON lines on stdout, until stdin closes.

#include <sys/prctl.h>

#include <csignal>

#include "agent/commands.h"
#include "agent/machine.h"
#include "control/json_lines.h"

namespace offpath::agent {
namespace {

constexpr std::string_view kUsage =
    "usage: offpath-agent [--version | --die-with-parent]\n"
    "The offpath command starts this program on each node and talks to it over stdin and stdout.\n";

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
  Commands commands;
  control::serve(commands, OFFPATH_VERSION,
                 [](nlohmann::json& greeting) { greeting["machine"] = describe_machine(); });
}

}  // namespace
}  // namespace offpath::agent

int main(int count, char** arguments) try {
  return offpath::agent::run({arguments, static_cast<std::size_t>(count)});
} catch (const std::exception& error) {
  std::cerr << "offpath-agent: " << error.what() << '\n';
  return 1;
}
