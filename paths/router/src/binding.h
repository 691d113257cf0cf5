/// A plan, laid out by the application's numbers for classes and alternatives.
#pragma once

#include "plan.h"

namespace offpath::router {

struct DeclaredClass {
  std::string name;
  std::vector<std::string> alternatives;
};

struct BoundClass {
  const RequestClass* planned;
  /// One that the plan does not know has no share, no steps and is no standby.
  std::vector<const Alternative*> alternatives;
  /// Those that may take traffic, the lowest latency first.
  std::vector<std::uint8_t> by_latency;
  bool for_latency;
};

struct Binding {
  /// Throws `Refusal`.
  Binding(std::shared_ptr<const Plan> source, const std::vector<DeclaredClass>& declared);

  std::shared_ptr<const Plan> plan;
  std::vector<BoundClass> classes;
  double longest_latency_ns = 0;
  /// The next that waits to be freed.
  Binding* next_retired = nullptr;
};

}  // namespace offpath::router
