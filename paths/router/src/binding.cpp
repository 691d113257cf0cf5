#include "binding.h"

#include <algorithm>
#include <limits>

namespace offpath::router {
namespace {

BoundClass bind_class(const Plan& plan, const DeclaredClass& declared) {
  static const Alternative unknown;
  const auto planned = std::find_if(plan.classes.begin(), plan.classes.end(),
                                    [&](const auto& each) { return each.name == declared.name; });
  if (planned == plan.classes.end()) {
    throw Refusal("requests: there is no class \"" + declared.name + '"' +
                  (plan.classes.empty() ? ". Make the plan with --workload." : ""));
  }
  const auto& names = declared.alternatives;
  BoundClass bound{&*planned, {names.size(), &unknown}, {}, plan.for_latency};
  for (const Alternative& each : planned->alternatives) {
    const std::size_t number = std::find(names.begin(), names.end(), each.name) - names.begin();
    if (number < names.size()) {
      bound.alternatives[number] = &each;
      if (each.share > 0 || each.standby) bound.by_latency.push_back(number);
    } else if (each.share > 0) {
      throw Refusal("requests: \"" + declared.name + "\" gives a share to \"" + each.name +
                    "\", which the application does not have");
    }
  }
  const auto latency = [&](std::uint8_t number) {
    const double known = bound.alternatives[number]->latency_ns;
    return known > 0 ? known : std::numeric_limits<double>::infinity();
  };
  std::stable_sort(bound.by_latency.begin(), bound.by_latency.end(),
                   [&](std::uint8_t a, std::uint8_t b) { return latency(a) < latency(b); });
  return bound;
}

}  // namespace

Binding::Binding(std::shared_ptr<const Plan> source, const std::vector<DeclaredClass>& declared)
    : plan(std::move(source)) {
  for (const DeclaredClass& each : declared) {
    const BoundClass& bound = classes.emplace_back(bind_class(*plan, each));
    for (const std::uint8_t number : bound.by_latency) {
      longest_latency_ns = std::max(longest_latency_ns, bound.alternatives[number]->latency_ns);
    }
  }
}

}  // namespace offpath::router
