#include <benchmark/benchmark.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "micro/workload.h"
#include "system/clock.h"
#include "system/failure.h"

namespace offpath::micro {
namespace {

constexpr const char* kUsage =
    "usage: offpath-micro BENCHMARK [SETTING=VALUE]... [--benchmark_FLAG]...\n"
    "       offpath-micro --version\n"
    "Settings: size_bytes, working_set_bytes, batch, prefer (cpu, hardware or dpdk), deadline_s,\n"
    "and any number of card (a PCI address) and cpu (each adds a thread).\n"
    "\"offpath run\" starts it; --version lists the benchmarks.\n";

using Workloads = std::vector<std::unique_ptr<Workload>>;

std::vector<Benchmark> benchmarks() {
  std::vector<Benchmark> all;
  for (const auto& family : {memory_benchmarks(), kernel_benchmarks(), accelerator_benchmarks()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

void print_version() {
  std::string names;
  for (const Benchmark& each : benchmarks()) names += text(" {}", each.name);
#ifdef OFFPATH_HAS_DPDK
  const char* dpdk = "yes";
#else
  const char* dpdk = "no";
#endif
  std::printf("version: %s\ndpdk: %s\nbenchmarks:%s\n", OFFPATH_VERSION, dpdk, names.c_str());
}

bool pin(const Settings& settings, std::size_t thread) noexcept {
  if (settings.cpus.empty()) return true;
  cpu_set_t set{};
  CPU_SET(settings.cpus[thread], &set);
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

Workloads prepare(const Settings& settings) {
  const std::vector<Benchmark> all = benchmarks();
  const auto found = std::ranges::find(all, settings.benchmark, &Benchmark::name);
  if (found == all.end()) fail("there is no benchmark \"{}\" in this build", settings.benchmark);
  Workloads workloads;
  for (std::size_t thread = 0; thread < settings.threads(); ++thread) {
    if (!pin(settings, thread)) {
      fail("cannot run on CPU {}: {}", settings.cpus[thread], error_text(errno));
    }
    workloads.push_back(found->make(settings));
  }
  return workloads;
}

/// Its own counters are what offpath reads: what Google Benchmark's times mean with several threads
/// depends on its release.
void measure(benchmark::State& state, Workload& workload) {
  Workload::Step step;
  Nanos began = 0;
  Nanos cpu_began = 0;
  benchmark::IterationCount left = state.max_iterations;
  for ([[maybe_unused]] auto iteration : state) {
    // The clocks are read within the loop, which starts and ends by waiting for the other threads.
    if (began == 0) {
      cpu_began = thread_cpu_time();
      began = now();
    }
    step = workload.step();
    if (--left == 0) {
      state.counters["busy_ns"] = static_cast<double>(now() - began);
      state.counters["cpu_ns"] = static_cast<double>(thread_cpu_time() - cpu_began);
    }
  }
  const double ops = static_cast<double>(step.ops) * static_cast<double>(state.iterations());
  state.counters["ops"] = ops;
  state.counters["bytes"] = ops * static_cast<double>(step.bytes);
}

void run(const Settings& settings) {
  alarm(settings.deadline_s);
  const Workloads workloads = prepare(settings);
  const auto facts = workloads.front()->facts();
  const auto engine_of = [](const auto& workload) { return workload->facts()["engine"]; };
  for (const auto& workload : workloads) {
    if (engine_of(workload) != engine_of(workloads.front())) {
      fail("{} has too few queues for so many threads", engine_of(workloads.front()));
    }
  }
  benchmark::AddCustomContext("offpath_micro", OFFPATH_VERSION);
  for (const auto& [name, fact] : facts) benchmark::AddCustomContext(name, fact);

  const auto body = [&](benchmark::State& state) {
    pin(settings, state.thread_index());
    measure(state, *workloads[state.thread_index()]);
  };
  benchmark::RegisterBenchmark(settings.benchmark.c_str(), body)
      ->Threads(static_cast<int>(settings.threads()))
      ->UseRealTime();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  if (!std::ranges::all_of(workloads, &Workload::is_right)) {
    fail("{} gave wrong results, so its figures are void", settings.benchmark);
  }
}

}  // namespace
}  // namespace offpath::micro

int main(int count, char** words) {
  using namespace offpath::micro;
  const std::string_view first = count > 1 ? words[1] : "";
  if (first == "--version") {
    print_version();
    return 0;
  }
  if (first == "--help") {
    std::fputs(kUsage, stdout);
    return 0;
  }
  benchmark::Initialize(&count, words);
  int status = 2;
  try {
    const Settings settings = parse_settings({words + 1, words + count});
    status = 1;
    run(settings);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "offpath-micro: %s\n%s", error.what(), status == 2 ? kUsage : "");
    return status;
  }
}
