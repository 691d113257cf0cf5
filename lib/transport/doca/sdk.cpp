#include "transport/doca/sdk.h"

#include "system/failure.h"

namespace offpath::doca {

std::unique_lock<std::recursive_mutex> lock_set_up() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

void check(doca_error_t result, std::string_view action) {
  if (result != DOCA_SUCCESS) {
    fail("cannot {}: {} ({})", action, doca_error_get_descr(result), doca_error_get_name(result));
  }
}

// The build defines this if the SDK has doca_task_submit_ex, which 2.5 lacks.
#ifdef OFFPATH_DOCA_BATCHES

doca_error_t submit(doca_task* task, bool more) noexcept {
  return doca_task_submit_ex(
      task, more ? DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS : DOCA_TASK_SUBMIT_FLAG_FLUSH);
}

void flush(doca_ctx* context) noexcept { doca_ctx_flush_tasks(context); }

#else

doca_error_t submit(doca_task* task, bool /*more*/) noexcept { return doca_task_submit(task); }

void flush(doca_ctx* /*context*/) noexcept {}

#endif

}  // namespace offpath::doca
