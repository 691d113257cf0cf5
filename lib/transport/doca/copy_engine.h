#pragma once

#include <doca_buf.h>
#include <doca_buf_inventory.h>
#include <doca_dma.h>

#include "transport/doca/device.h"

namespace offpath::doca {

/// How the copies of one op are getting on.
struct Progress {
  std::uint32_t copies_in_flight = 0;
  Status status = Status::ok;
};

struct Copy {
  const Area* local = nullptr;
  std::uint64_t local_address = 0;
  const Area* remote = nullptr;
  std::uint64_t remote_address = 0;
  std::uint64_t length = 0;
  bool to_remote = false;
  Progress* progress = nullptr;
};

/// A DMA context with its tasks and buffers, which are reused. One failed task stops a whole
/// context, so each connection has its own. Copies finish in any order, inside `doca_pe_progress`.
class CopyEngine {
 public:
  CopyEngine(const Device& device, doca_pe* poller, std::size_t depth);
  CopyEngine(const CopyEngine&) = delete;
  CopyEngine& operator=(const CopyEngine&) = delete;
  /// Waits for what is in flight.
  ~CopyEngine();

  [[nodiscard]] bool has_room() const noexcept { return !idle_.empty(); }
  [[nodiscard]] bool is_idle() const noexcept { return idle_.size() == tasks_.size(); }
  /// What stopped it, or `ok`.
  [[nodiscard]] Status failure() const noexcept { return failure_; }

  /// Needs room. Its areas must hold it. It may not begin before `ring_doorbell`.
  void add(const Copy& copy) noexcept;
  void ring_doorbell() noexcept { submit_staged(false); }

  /// Lets go of an area that is about to be destroyed, after waiting for any copy that uses it.
  void forget(const Area& area) noexcept;

 private:
  /// It spans a whole area, so that it can be pointed anywhere inside.
  struct Buffer {
    doca_buf* handle = nullptr;
    const Area* area = nullptr;

    void release() noexcept;
  };

  struct Task {
    doca_dma_task_memcpy* handle = nullptr;
    Buffer local;
    Buffer remote;
    /// Null while it is idle.
    Progress* progress = nullptr;
  };

  static void on_done(doca_dma_task_memcpy* handle, doca_data task, doca_data engine) noexcept;
  static void on_error(doca_dma_task_memcpy* handle, doca_data task, doca_data engine) noexcept;

  bool point(Buffer& buffer, const Area& area, std::uint64_t address, std::size_t length) noexcept;
  bool prepare(Task& task, const Copy& copy) noexcept;
  void submit_staged(bool more) noexcept;
  void finish(Task& task, Status status) noexcept;
  template <class Done>
  bool wait_until(Done done) noexcept;

  doca_pe* poller_;
  Owned<doca_buf_inventory, doca_buf_inventory_destroy> inventory_;
  Owned<doca_dma, doca_dma_destroy> dma_;
  doca_ctx* context_ = nullptr;
  std::vector<Task> tasks_;
  std::vector<Task*> idle_;
  /// Kept back until it is known whether it ends its batch.
  Task* staged_ = nullptr;
  Status failure_ = Status::ok;
};

}  // namespace offpath::doca
