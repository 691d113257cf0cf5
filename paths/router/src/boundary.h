/// What the files of the C interface share. No exception may cross it.
#pragma once

#include <cstdio>

#include "plan.h"

struct offpath_plan {
  std::shared_ptr<const offpath::router::Plan> content;
};

namespace offpath::router {

template <class Call>
auto guarded(offpath_error* error, Call call) noexcept -> decltype(call()) try {
  return call();
} catch (const std::exception& problem) {
  if (error != nullptr) std::snprintf(error->message, sizeof error->message, "%s", problem.what());
  return {};
}

inline const offpath_plan& required(const offpath_plan* plan) {
  if (plan == nullptr) throw Refusal("no plan was given");
  return *plan;
}

}  // namespace offpath::router
