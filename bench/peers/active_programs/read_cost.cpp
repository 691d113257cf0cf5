/// read_cost jit|native|plain OBJECT prints the nanoseconds of one local read by walk.c: as DPDK
/// compiles it; built natively, under the same runtime; or as a plain loop that checks its bounds.

#include <cstdio>
#include <fstream>

#include "active/object_file.h"
#include "active/stepping.h"
#include "system/clock.h"

extern "C" std::uint64_t offpath_step(void* frame);

namespace {

using namespace offpath;
using namespace offpath::active;

constexpr std::uint32_t kReads = 60'000;
constexpr int kCalls = 300;

struct Walk {
  offpath_frame frame{{kNothingPending, 0, 0, 0, 0}, 0, 0, 0};
  std::uint64_t left = kReads;
  std::uint64_t next = 0;
  /// The compiler cannot know that no order reaches it.
  std::array<std::byte, kShortCopyBytes> slack{};
};

[[gnu::noinline]] void walk_by_steps(Walk& walk, const Rights& rights, const RegionViews& regions,
                                     Program::Step step) {
  std::uint32_t steps = rights.steps;
  run_steps(walk.frame, sizeof walk.left + sizeof walk.next, rights, regions, steps, step);
}

[[gnu::noinline]] void walk_plainly(Walk& walk, const RegionView& region) {
  for (; walk.left > 0 && walk.next <= region.size - 8; --walk.left) {
    std::memcpy(&walk.next, region.local + walk.next, 8);
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const std::string way = arguments[1];
  std::ifstream file(arguments[2]);
  const Program program(
      ObjectFile(bytes_of(std::string(std::istreambuf_iterator<char>(file), {}))).code);
  std::array<std::uint64_t, 512> chain{};
  for (std::size_t i = 0; i < chain.size(); ++i) chain[i] = (5 * i + 3) % chain.size() * 8;
  const RegionViews regions{{{sizeof chain, reinterpret_cast<std::byte*>(chain.data())}}};
  const Nanos start = thread_cpu_time();
  for (int call = 0; call < kCalls; ++call) {
    Walk walk;
    if (way == "plain") {
      walk_plainly(walk, regions[0]);
    } else {
      walk_by_steps(walk, {.reads = 1, .steps = kMostSteps}, regions,
                    way == "jit" ? program.compiled() : Program::Step{offpath_step});
    }
    if (walk.left != 0) return 1;
  }
  std::printf("%.3f\n", static_cast<double>(thread_cpu_time() - start) / kCalls / kReads);
}
