#pragma once

#include "doubles/doca/declarations.h"
#include "doubles/doca/functions.h"

struct doca_devinfo : offpath::doubles::DmaFunction {};

struct doca_dev : offpath::doubles::Counted {
  doca_devinfo info;
  int users = 0;
};

namespace offpath::doubles {

/// What `doca_mmap_export_pci` hands out. The export is alive while its owner's copy is unchanged.
struct Export {
  std::uint64_t magic;
  std::uint64_t process;
  const Export* original;
  std::byte* start;
  std::uint64_t length;
  std::uint64_t permissions;
};

}  // namespace offpath::doubles

struct doca_mmap : offpath::doubles::Counted {
  doca_dev* device = nullptr;
  std::byte* start = nullptr;
  std::size_t length = 0;
  std::uint32_t permissions = DOCA_ACCESS_FLAG_LOCAL_READ_ONLY;
  bool started = false;
  bool imported = false;
  offpath::doubles::Export exported{};
  int buffers = 0;
};

struct doca_buf_inventory : offpath::doubles::Counted {
  std::size_t capacity = 0;
  std::size_t taken = 0;
  bool started = false;
};

struct doca_buf : offpath::doubles::Counted {
  doca_buf_inventory* inventory = nullptr;
  doca_mmap* map = nullptr;
  std::byte* head = nullptr;
  std::size_t length = 0;
  std::byte* data = nullptr;
  std::size_t data_length = 0;
  /// Tasks in flight that use it.
  mutable int users = 0;
};

struct doca_task : offpath::doubles::Counted {
  doca_ctx* context = nullptr;
  const doca_buf* source = nullptr;
  doca_buf* destination = nullptr;
  doca_data user_data{};
  doca_error_t status = DOCA_SUCCESS;
  bool in_flight = false;
  /// Bytes at its end that have been copied.
  std::size_t landed = 0;
};

struct doca_dma_task_memcpy : doca_task {};

struct doca_ctx : offpath::doubles::Counted {
  doca_dev* device = nullptr;
  doca_pe* poller = nullptr;
  doca_ctx_states state = DOCA_CTX_STATE_IDLE;
  doca_data user_data{};
  doca_dma_task_memcpy_completion_cb_t on_done = nullptr;
  doca_dma_task_memcpy_completion_cb_t on_error = nullptr;
  std::uint32_t max_tasks = 0;
  std::uint32_t tasks = 0;
  /// Submitted without a doorbell since, and in the hardware.
  std::vector<doca_task*> held, running;
};

struct doca_dma : doca_ctx {};

struct doca_pe : offpath::doubles::Counted {
  std::vector<doca_ctx*> contexts;
  bool in_callback = false;
};

namespace offpath::doubles {

/// What the hardware does with a task: all that is left of it, or only its second half.
doca_error_t copy(doca_task& task, bool all);

}  // namespace offpath::doubles
