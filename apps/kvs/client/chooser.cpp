#include "client/chooser.h"

#include "system/failure.h"

namespace offpath::kvs {

Chooser::Chooser(const ClientOptions& options, const std::optional<Plan>& plan) try
    : fixed_(options.alternative) {
  require_range("the alternative's number", static_cast<std::size_t>(fixed_), 0,
                kAlternativeNames.size() - 1);
  if (!plan && options.plan_file.empty()) return;
  const std::vector<const char*> names(kAlternativeNames.begin(), kAlternativeNames.end());
  router_.emplace(plan ? *plan : Plan::load(options.plan_file),
                  std::vector<Router::Class>{{"hot-get", names}, {"cold-get", names}},
                  offpath_router_options{options.traffic_share, 0, 0});
} catch (const PlanError& error) {
  fail("the store needs a plan from \"offpath plan --workload kvs\": {}", error.what());
}

}  // namespace offpath::kvs
