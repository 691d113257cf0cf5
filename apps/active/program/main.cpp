/// offpath-active: the verifier behind `offpath compile`, and the nodes that `offpath app` starts.

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <string_view>
#include <vector>

#include "offpath/active.h"
#include "program/agent_commands.h"

int main(int count, char** arguments) try {
  using Words = std::vector<std::string_view>;
  const Words words(arguments + 1, arguments + count);
  if (words == Words{"--version"}) return std::puts("offpath-active " OFFPATH_VERSION) < 0 ? 1 : 0;
  if (words.size() == 2 && words[0] == "verify") {
    offpath::active::Function::from_file(words[1]);
    return 0;
  }
  if (words == Words{"agent", "--die-with-parent"}) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  } else if (words != Words{"agent"}) {
    throw offpath::Error("offpath-active is started by \"offpath compile\" and \"offpath app\".");
  }
  offpath::active::serve_harness();
} catch (const offpath::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
