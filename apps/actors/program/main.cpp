/// offpath-actors: the nodes of the actor applications, as `offpath app` starts them.

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <string_view>
#include <vector>

#include "program/agent_commands.h"

int main(int count, char** arguments) {
  const std::vector<std::string_view> words(arguments + 1, arguments + count);
  if (words == std::vector<std::string_view>{"--version"}) {
    return std::puts("offpath-actors " OFFPATH_VERSION) < 0 ? 1 : 0;
  }
  if (words == std::vector<std::string_view>{"agent", "--die-with-parent"}) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  } else if (words != std::vector<std::string_view>{"agent"}) {
    std::fputs("offpath-actors " OFFPATH_VERSION
               " is started by \"offpath app\": try \"offpath app paxos-kv --help\".\n",
               stderr);
    return 2;
  }
  offpath::actor::serve_harness();
}
