#include "transport/doca/copy_engine.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "system/clock.h"

namespace offpath::doca {
namespace {

constexpr Nanos kDrainTimeout = 5 * kSecond;
/// However shallow the queue, the pieces of a large copy should overlap.
constexpr std::size_t kMinTasks = 32;

void* as_pointer(std::uint64_t address) noexcept { return std::bit_cast<void*>(address); }

}  // namespace

CopyEngine::CopyEngine(const Device& device, doca_pe* poller, std::size_t depth) : poller_(poller) {
  const auto lock = lock_set_up();
  doca_dma* dma = nullptr;
  check(doca_dma_create(device.get(), &dma), "create a DMA context");
  dma_.reset(dma);
  context_ = doca_dma_as_ctx(dma);
  std::uint32_t most = 0;
  check(doca_dma_cap_get_max_num_tasks(dma, &most), "ask how many DMA tasks there can be");
  tasks_.resize(std::min<std::size_t>(std::max(depth, kMinTasks), most));
  for (Task& task : tasks_) idle_.push_back(&task);

  doca_buf_inventory* inventory = nullptr;
  check(doca_buf_inventory_create(2 * tasks_.size(), &inventory), "create a buffer inventory");
  inventory_.reset(inventory);
  check(doca_buf_inventory_start(inventory), "start a buffer inventory");
  check(doca_dma_task_memcpy_set_conf(dma, on_done, on_error,
                                      static_cast<std::uint32_t>(tasks_.size())),
        "configure DMA tasks");
  check(doca_ctx_set_user_data(context_, {.ptr = this}), "configure a DMA context");
  check(doca_pe_connect_ctx(poller, context_), "connect a DMA context");
  check(doca_ctx_start(context_), "start a DMA context");
}

CopyEngine::~CopyEngine() {
  const auto lock = lock_set_up();
  // Progress that others make on this poller must not call back into freed memory.
  if (!wait_until([&] { return is_idle(); })) doca_ctx_set_user_data(context_, {.ptr = nullptr});
  for (Task* task : idle_) {
    if (task->handle != nullptr) doca_task_free(doca_dma_task_memcpy_as_task(task->handle));
  }
  const auto has_stopped = [&] {
    doca_ctx_states state = DOCA_CTX_STATE_IDLE;
    doca_ctx_get_state(context_, &state);
    return state == DOCA_CTX_STATE_IDLE;
  };
  // After a failed task it is stopping, or has stopped, by itself.
  if (!has_stopped()) doca_ctx_stop(context_);
  if (is_idle()) wait_until(has_stopped);
  for (Task* task : idle_) {
    task->local.release();
    task->remote.release();
  }
}

void CopyEngine::add(const Copy& copy) noexcept {
  Task& task = *idle_.back();
  idle_.pop_back();
  task.progress = copy.progress;
  ++task.progress->copies_in_flight;
  if (prepare(task, copy)) {
    submit_staged(true);
    staged_ = &task;
  } else {
    submit_staged(false);
    finish(task, Status::local_error);
  }
}

void CopyEngine::forget(const Area& area) noexcept {
  wait_until([&] {
    return std::none_of(tasks_.begin(), tasks_.end(), [&](const Task& task) {
      return task.progress != nullptr && (task.local.area == &area || task.remote.area == &area);
    });
  });
  for (Task* task : idle_) {
    if (task->local.area == &area) task->local.release();
    if (task->remote.area == &area) task->remote.release();
  }
}

void CopyEngine::Buffer::release() noexcept {
  if (handle != nullptr) doca_buf_dec_refcount(handle, nullptr);
  *this = {};
}

bool CopyEngine::point(Buffer& buffer, const Area& area, std::uint64_t address,
                       std::size_t length) noexcept {
  if (buffer.area != &area) {
    buffer.release();
    doca_buf* fresh = nullptr;
    if (doca_buf_inventory_buf_get_by_addr(inventory_.get(), area.map.get(),
                                           as_pointer(area.address), area.size,
                                           &fresh) != DOCA_SUCCESS) {
      return false;
    }
    buffer = {fresh, &area};
  }
  return doca_buf_set_data(buffer.handle, as_pointer(address), length) == DOCA_SUCCESS;
}

bool CopyEngine::prepare(Task& task, const Copy& copy) noexcept {
  // A copy is as long as its source's data, and lands after its destination's, which is emptied.
  if (!point(task.local, *copy.local, copy.local_address, copy.to_remote ? copy.length : 0) ||
      !point(task.remote, *copy.remote, copy.remote_address, copy.to_remote ? 0 : copy.length)) {
    return false;
  }
  const doca_buf* source = copy.to_remote ? task.local.handle : task.remote.handle;
  doca_buf* destination = copy.to_remote ? task.remote.handle : task.local.handle;
  if (task.handle == nullptr) {
    return doca_dma_task_memcpy_alloc_init(dma_.get(), source, destination, {.ptr = &task},
                                           &task.handle) == DOCA_SUCCESS;
  }
  doca_dma_task_memcpy_set_src(task.handle, source);
  doca_dma_task_memcpy_set_dst(task.handle, destination);
  return true;
}

void CopyEngine::submit_staged(bool more) noexcept {
  Task* task = std::exchange(staged_, nullptr);
  if (task == nullptr) return;
  if (failure_ != Status::ok ||
      submit(doca_dma_task_memcpy_as_task(task->handle), more) != DOCA_SUCCESS) {
    // Earlier tasks of its batch would wait for a report that no later one now asks for.
    if (failure_ == Status::ok) {
      flush(context_);
      doca_ctx_stop(context_);
    }
    finish(*task, Status::local_error);
  }
}

void CopyEngine::on_done(doca_dma_task_memcpy* /*handle*/, doca_data task,
                         doca_data engine) noexcept {
  if (engine.ptr == nullptr) return;
  static_cast<CopyEngine*>(engine.ptr)->finish(*static_cast<Task*>(task.ptr), Status::ok);
}

void CopyEngine::on_error(doca_dma_task_memcpy* handle, doca_data task, doca_data engine) noexcept {
  if (engine.ptr == nullptr) return;
  // Ranges and rights were checked beforehand, so the hardware fails only if the export is gone.
  const bool gone =
      doca_task_get_status(doca_dma_task_memcpy_as_task(handle)) == DOCA_ERROR_IO_FAILED;
  static_cast<CopyEngine*>(engine.ptr)
      ->finish(*static_cast<Task*>(task.ptr), gone ? Status::peer_lost : Status::local_error);
}

void CopyEngine::finish(Task& task, Status status) noexcept {
  Progress& progress = *std::exchange(task.progress, nullptr);
  --progress.copies_in_flight;
  idle_.push_back(&task);
  if (status == Status::ok) [[likely]]
    return;
  const bool first = failure_ == Status::ok;
  if (first) failure_ = status;
  if (progress.status == Status::ok) progress.status = first ? status : Status::flushed;
}

template <class Done>
bool CopyEngine::wait_until(Done done) noexcept {
  for (const Nanos deadline = now() + kDrainTimeout; !done(); doca_pe_progress(poller_)) {
    if (now() > deadline) return false;
  }
  return true;
}

}  // namespace offpath::doca
