#include "primary/routing.h"

#include "system/failure.h"

namespace offpath::replication {

Routing::Routing(const VolumeOptions& options, const std::optional<Plan>& plan) try
    : fixed_(options.alternative), chunk_bytes_(options.chunk_bytes) {
  if (plan || !options.plan_file.empty()) {
    const std::vector<const char*> names(kAlternativeNames.begin(), kAlternativeNames.end());
    router_.emplace(plan ? *plan : Plan::load(options.plan_file),
                    std::vector<Router::Class>{{"chunk", names}});
    for (std::int32_t number = 0; number < std::ssize(budgets_); ++number) {
      const Router::Steps steps = router_->steps({number, 0, 0});
      if (steps.count == 0) continue;
      chunk_bytes_ = steps.first->size_bytes;
      if (Alternative(number) != Alternative::host_direct) {
        budgets_[number] = steps.first->budget_bytes_per_s;
      }
    }
  }
  if (chunk_bytes_ < kLeastChunkBytes || chunk_bytes_ > kMostChunkBytes) {
    fail("a chunk has {}, and must have 4 KiB to 512 KiB", size_text(chunk_bytes_));
  }
  require_range("the alternative's number",
                static_cast<std::size_t>(fixed_.value_or(Alternative{})), 0,
                kAlternativeNames.size() - 1);
} catch (const PlanError& error) {
  fail("a volume needs a plan from \"offpath plan --workload replication\": {}", error.what());
}

Alternative Routing::choose(unsigned open, std::int64_t time) noexcept {
  if (router_) {
    const std::int32_t chosen = router_->route(0, time, open).alternative;
    return chosen == OFFPATH_NONE ? Alternative::host_direct : Alternative(chosen);
  }
  const bool has_dma = (open & bit_of(Alternative::soc_dma)) != 0;
  const Alternative wanted =
      fixed_.value_or(has_dma ? Alternative::soc_dma : Alternative::soc_rdma);
  return (open & bit_of(wanted)) != 0 ? wanted : Alternative::host_direct;
}

}  // namespace offpath::replication
