/// Contexts, their tasks, and the progress engine.

#include "doubles/doca/objects.h"

using namespace offpath::doubles;

namespace {

void ring_doorbell(doca_ctx& context) {
  ++dma_counts().doorbells;
  context.running.insert(context.running.end(), context.held.begin(), context.held.end());
  context.held.clear();
}

bool is_callers(const doca_task& task) {
  return !task.in_flight || broken("a task is touched while it belongs to DOCA", false);
}

/// It finishes, or the second half of its bytes land ahead of the first.
void advance_any_task(doca_ctx& context) {
  const auto chosen = context.running.begin() + chance().next() % context.running.size();
  doca_task& task = **chosen;
  if (task.landed == 0 && chance().fraction() < 0.5) {
    copy(task, false);
    if (task.landed > 0) return;
  }
  context.running.erase(chosen);
  if (context.state == DOCA_CTX_STATE_STOPPING && chance().fraction() < 0.5) {
    task.status = DOCA_ERROR_SHUTDOWN;
  } else if (op_fails()) {
    task.status = DOCA_ERROR_IO_FAILED;
  } else {
    task.status = copy(task, true);
  }
  if (task.status != DOCA_SUCCESS) {
    context.state = DOCA_CTX_STATE_STOPPING;
    ring_doorbell(context);
  }
  task.in_flight = false;
  --task.source->users;
  --task.destination->users;
  context.poller->in_callback = true;
  (task.status == DOCA_SUCCESS ? context.on_done : context.on_error)(
      static_cast<doca_dma_task_memcpy*>(&task), task.user_data, context.user_data);
  context.poller->in_callback = false;
}

}  // namespace

DmaCounts& offpath::doubles::dma_counts() {
  static DmaCounts counts;
  return counts;
}

doca_error_t doca_pe_create(doca_pe** poller) {
  const Call call;
  if (call_fails()) return DOCA_ERROR_NO_MEMORY;
  *poller = new doca_pe;
  return DOCA_SUCCESS;
}

doca_error_t doca_pe_destroy(doca_pe* poller) {
  const Call call;
  if (!poller->contexts.empty())
    return broken("an engine is destroyed before its context", DOCA_ERROR_IN_USE);
  delete poller;
  return DOCA_SUCCESS;
}

doca_error_t doca_pe_connect_ctx(doca_pe* poller, doca_ctx* context) {
  const Call call;
  if (context->state != DOCA_CTX_STATE_IDLE)
    return broken("a started context is connected", DOCA_ERROR_BAD_STATE);
  if (context->poller != nullptr)
    return broken("a context is connected twice", DOCA_ERROR_NOT_PERMITTED);
  (context->poller = poller)->contexts.push_back(context);
  return DOCA_SUCCESS;
}

std::uint8_t doca_pe_progress(doca_pe* poller) {
  const Call call;
  if (poller->in_callback) return broken("progress inside a callback", 0);
  for (doca_ctx* context : poller->contexts) {
    if (!context->held.empty() && context->running.empty()) {
      return broken("progress on a batch that was never flushed", 0);
    }
    if (!context->running.empty() && chance().fraction() < 0.75) {
      advance_any_task(*context);
      return 1;
    }
    if (context->state == DOCA_CTX_STATE_STOPPING && context->tasks == 0) {
      context->state = DOCA_CTX_STATE_IDLE;
      return 1;
    }
  }
  return 0;
}

doca_error_t doca_dma_create(doca_dev* device, doca_dma** dma) {
  const Call call;
  if (call_fails()) return DOCA_ERROR_NO_MEMORY;
  ++((*dma = new doca_dma)->device = device)->users;
  return DOCA_SUCCESS;
}

doca_error_t doca_dma_destroy(doca_dma* dma) {
  const Call call;
  if (dma->state != DOCA_CTX_STATE_IDLE)
    return broken("a context is destroyed before it is idle", DOCA_ERROR_IN_USE);
  if (dma->poller != nullptr) std::erase(dma->poller->contexts, dma);
  --dma->device->users;
  delete dma;
  return DOCA_SUCCESS;
}

doca_ctx* doca_dma_as_ctx(doca_dma* dma) { return dma; }

doca_error_t doca_dma_cap_get_max_num_tasks(doca_dma* dma, std::uint32_t* most) {
  *most = dma->device->info.max_tasks;
  return DOCA_SUCCESS;
}

doca_error_t doca_dma_task_memcpy_set_conf(doca_dma* dma,
                                           doca_dma_task_memcpy_completion_cb_t on_done,
                                           doca_dma_task_memcpy_completion_cb_t on_error,
                                           std::uint32_t tasks) {
  const Call call;
  if (dma->state != DOCA_CTX_STATE_IDLE)
    return broken("a started context is configured", DOCA_ERROR_BAD_STATE);
  if (tasks > dma->device->info.max_tasks)
    return broken("more tasks than the device has", DOCA_ERROR_INVALID_VALUE);
  dma->on_done = on_done;
  dma->on_error = on_error;
  dma->max_tasks = tasks;
  return DOCA_SUCCESS;
}

doca_error_t doca_ctx_set_user_data(doca_ctx* context, doca_data data) {
  context->user_data = data;
  return DOCA_SUCCESS;
}

doca_error_t doca_ctx_get_state(const doca_ctx* context, doca_ctx_states* state) {
  *state = context->state;
  return DOCA_SUCCESS;
}

doca_error_t doca_ctx_start(doca_ctx* context) {
  const Call call;
  if (context->poller == nullptr)
    return broken("a context is started without an engine", DOCA_ERROR_NOT_CONNECTED);
  if (call_fails()) return DOCA_ERROR_DRIVER;
  context->state = DOCA_CTX_STATE_RUNNING;
  return DOCA_SUCCESS;
}

doca_error_t doca_ctx_stop(doca_ctx* context) {
  const Call call;
  if (context->state == DOCA_CTX_STATE_IDLE)
    return broken("an idle context is stopped", DOCA_ERROR_BAD_STATE);
  ring_doorbell(*context);
  // Even with no task left, stopping may take a call of progress.
  const bool at_once = context->tasks == 0 && chance().fraction() < 0.5;
  context->state = at_once ? DOCA_CTX_STATE_IDLE : DOCA_CTX_STATE_STOPPING;
  return at_once ? DOCA_SUCCESS : DOCA_ERROR_IN_PROGRESS;
}

/// Tasks whose reports were put off stay unreported, so nothing that a caller could see changes.
void doca_ctx_flush_tasks(doca_ctx* /*context*/) {}

doca_error_t doca_dma_task_memcpy_alloc_init(doca_dma* dma, const doca_buf* source,
                                             doca_buf* destination, doca_data user_data,
                                             doca_dma_task_memcpy** task) {
  const Call call;
  if (dma->state != DOCA_CTX_STATE_RUNNING)
    return broken("a task is made on a context that is not running", DOCA_ERROR_BAD_STATE);
  if (dma->tasks == dma->max_tasks)
    return broken("more tasks than were configured", DOCA_ERROR_NO_MEMORY);
  ++dma_counts().tasks_allocated;
  ++dma->tasks;
  doca_task& made = *(*task = new doca_dma_task_memcpy);
  made.context = dma;
  made.source = source;
  made.destination = destination;
  made.user_data = user_data;
  return DOCA_SUCCESS;
}

doca_task* doca_dma_task_memcpy_as_task(doca_dma_task_memcpy* task) { return task; }

void doca_dma_task_memcpy_set_src(doca_dma_task_memcpy* task, const doca_buf* source) {
  const Call call;
  if (is_callers(*task)) task->source = source;
}

void doca_dma_task_memcpy_set_dst(doca_dma_task_memcpy* task, doca_buf* destination) {
  const Call call;
  if (is_callers(*task)) task->destination = destination;
}

doca_error_t doca_task_submit_ex(doca_task* task, std::uint32_t flags) {
  const Call call;
  doca_ctx& context = *task->context;
  if (!is_callers(*task)) return DOCA_ERROR_IN_USE;
  if (context.state != DOCA_CTX_STATE_RUNNING)
    return broken("a task is submitted to a stopped context", DOCA_ERROR_BAD_STATE);
  if (call_fails()) return DOCA_ERROR_DRIVER;
  ++dma_counts().submits;
  task->in_flight = true;
  task->landed = 0;
  ++task->source->users;
  ++task->destination->users;
  context.held.push_back(task);
  // With both flags it would reach the hardware, and still not be reported.
  if (flags == DOCA_TASK_SUBMIT_FLAG_FLUSH) ring_doorbell(context);
  return DOCA_SUCCESS;
}

doca_error_t doca_task_submit(doca_task* task) {
  return doca_task_submit_ex(task, DOCA_TASK_SUBMIT_FLAG_FLUSH);
}

doca_error_t doca_task_get_status(const doca_task* task) { return task->status; }

void doca_task_free(doca_task* task) {
  const Call call;
  if (!is_callers(*task)) return;
  --task->context->tasks;
  delete static_cast<doca_dma_task_memcpy*>(task);
}
