/// The router's C interface, and the handing over of plans between threads.

#include "offpath/router.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "boundary.h"
#include "steering.h"

using namespace offpath::router;

namespace {

constexpr std::size_t kMaxClasses = 4096;
constexpr double kShortestInterval = 250'000;
constexpr double kLatenciesPerInterval = 8;
constexpr double kIntervalsPerProbe = 16;
constexpr double kLongestInterval = 3600e9;

std::vector<DeclaredClass> copied(const offpath_class* classes, std::size_t count) {
  if (classes == nullptr || count == 0 || count > kMaxClasses) {
    throw Refusal("a router takes 1 to 4,096 classes");
  }
  std::vector<DeclaredClass> declared;
  for (const offpath_class* each = classes; each != classes + count; ++each) {
    const char* const* names = each->alternatives;
    const std::size_t size = each->alternative_count;
    if (each->name == nullptr || names == nullptr || size == 0 || size > OFFPATH_MAX_ALTERNATIVES ||
        std::count(names, names + size, nullptr) > 0 ||
        std::set<std::string>(names, names + size).size() < size) {
      throw Refusal("a class needs a name, and 1 to 64 alternatives of different names");
    }
    declared.push_back({each->name, {names, names + size}});
  }
  return declared;
}

}  // namespace

struct offpath_router {
  offpath_router(const offpath_plan& plan, std::vector<DeclaredClass> named,
                 const offpath_router_options& given)
      : declared(std::move(named)), options(given) {
    if (!(options.traffic_share >= 0 && options.traffic_share <= 1) ||
        std::min(options.interval_ns, options.probe_interval_ns) < 0) {
      throw Refusal("traffic_share must be 0 to 1, and an interval not below 0");
    }
    for (std::size_t i = 0; i < class_count; ++i)
      classes[i].declare(declared[i].alternatives.size());
    adopt(std::make_unique<Binding>(plan.content, declared));
  }
  offpath_router(const offpath_router&) = delete;
  offpath_router& operator=(const offpath_router&) = delete;
  ~offpath_router() { offer(nullptr); }

  /// Any thread. It also frees the plans that the routing thread has finished with.
  void offer(std::unique_ptr<Binding> next) noexcept {
    delete pending.exchange(next.release(), std::memory_order_acq_rel);
    for (Binding* old = retired.exchange(nullptr, std::memory_order_acquire); old != nullptr;) {
      delete std::exchange(old, old->next_retired);
    }
  }

  void adopt(std::unique_ptr<Binding> next) noexcept {
    const auto chosen = [](std::int64_t given, double usual) {
      return given > 0 ? given : std::llround(std::min(usual, kLongestInterval));
    };
    Timing timing{options.traffic_share > 0 ? options.traffic_share : 1, 0, 0};
    timing.interval_ns =
        chosen(options.interval_ns,
               std::max(kShortestInterval, kLatenciesPerInterval * next->longest_latency_ns));
    timing.probe_interval_ns =
        chosen(options.probe_interval_ns, kIntervalsPerProbe * timing.interval_ns);
    for (std::size_t i = 0; i < classes.size(); ++i) classes[i].follow(next->classes[i], timing);
    Binding* const old = std::exchange(binding, std::move(next)).release();
    while (old != nullptr &&
           !retired.compare_exchange_weak(old->next_retired, old, std::memory_order_release,
                                          std::memory_order_relaxed)) {
    }
  }

  /// Apart, so that the usual case needs no stack frame.
  [[gnu::noinline, gnu::cold]] offpath_choice route_slowly(std::uint32_t request_class,
                                                           std::uint64_t open,
                                                           std::int64_t now_ns) noexcept {
    if (request_class >= class_count) return {OFFPATH_NONE, request_class, now_ns};
    if (pending.load(std::memory_order_relaxed) != nullptr) {
      adopt(std::unique_ptr<Binding>(pending.exchange(nullptr, std::memory_order_acq_rel)));
    }
    return {classes[request_class].choose(open, now_ns, classes), request_class, now_ns};
  }

  [[nodiscard]] bool has(std::uint32_t request_class, std::int64_t alternative) const noexcept {
    return request_class < class_count &&
           static_cast<std::size_t>(alternative) < classes[request_class].size();
  }

  const std::vector<DeclaredClass> declared;
  const offpath_router_options options;
  const std::size_t class_count = declared.size();
  std::vector<Steering> classes{class_count};
  std::unique_ptr<Binding> binding;
  std::atomic<Binding*> pending{nullptr};
  std::atomic<Binding*> retired{nullptr};
};

offpath_router* offpath_router_new(const offpath_plan* plan, const offpath_class* classes,
                                   size_t class_count, const offpath_router_options* options,
                                   offpath_error* error) {
  return guarded(error, [&] {
    return new offpath_router(required(plan), copied(classes, class_count),
                              options != nullptr ? *options : offpath_router_options{});
  });
}

void offpath_router_free(offpath_router* router) { delete router; }

bool offpath_router_swap(offpath_router* router, const offpath_plan* plan, offpath_error* error) {
  return guarded(error, [&] {
    router->offer(std::make_unique<Binding>(required(plan).content, router->declared));
    return true;
  });
}

[[gnu::aligned(64)]] offpath_choice offpath_route(offpath_router* router, uint32_t request_class,
                                                  uint64_t open, int64_t now_ns) {
  std::uint32_t chosen = 0;
  if (request_class < router->class_count &&
      router->classes[request_class].choose_quickly(open, now_ns, chosen)) {
    return {static_cast<std::int32_t>(chosen), request_class, now_ns};
  }
  return router->route_slowly(request_class, open, now_ns);
}

const offpath_step* offpath_steps(const offpath_router* router, offpath_choice choice,
                                  size_t* count) {
  *count = 0;
  if (!router->has(choice.request_class, choice.alternative)) return nullptr;
  const auto& steps = router->classes[choice.request_class].planned(choice.alternative).steps;
  *count = steps.size();
  return steps.data();
}

void offpath_report(offpath_router* router, offpath_choice choice, bool served, int64_t now_ns) {
  if (!router->has(choice.request_class, choice.alternative)) return;
  router->classes[choice.request_class].report(choice.alternative, served, choice.started_ns,
                                               std::max(now_ns, choice.started_ns));
}

offpath_counters offpath_router_counters(const offpath_router* router, uint32_t request_class,
                                         uint32_t alternative) {
  if (!router->has(request_class, alternative)) return {};
  return router->classes[request_class].counters(alternative);
}
