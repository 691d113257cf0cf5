/// The declarations of the DOCA double: the part of the SDK that `doca-dma` uses. Each header of
/// the SDK's is this one. OFFPATH_DOCA_2_5 leaves out what that release lacks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>

#ifndef DOCA_ALLOW_EXPERIMENTAL_API
#error "without DOCA_ALLOW_EXPERIMENTAL_API the SDK warns at each experimental call"
#endif

extern "C" {

struct doca_buf;
struct doca_buf_inventory;
struct doca_ctx;
struct doca_dev;
struct doca_devinfo;
struct doca_dma;
struct doca_dma_task_memcpy;
struct doca_log_backend;
struct doca_mmap;
struct doca_pe;
struct doca_task;

union doca_data {
  void* ptr;
  std::uint64_t u64;
};

enum doca_error_t {
  DOCA_SUCCESS = 0,
  DOCA_ERROR_NOT_PERMITTED = 2,
  DOCA_ERROR_IN_USE = 3,
  DOCA_ERROR_NOT_SUPPORTED = 4,
  DOCA_ERROR_INVALID_VALUE = 6,
  DOCA_ERROR_NO_MEMORY = 7,
  DOCA_ERROR_SHUTDOWN = 10,
  DOCA_ERROR_NOT_CONNECTED = 14,
  DOCA_ERROR_NOT_FOUND = 16,
  DOCA_ERROR_IO_FAILED = 17,
  DOCA_ERROR_BAD_STATE = 18,
  DOCA_ERROR_DRIVER = 21,
  DOCA_ERROR_ALREADY_EXIST = 23,
  DOCA_ERROR_IN_PROGRESS = 26,
};

enum doca_access_flag {
  DOCA_ACCESS_FLAG_LOCAL_READ_ONLY = 0,
  DOCA_ACCESS_FLAG_LOCAL_READ_WRITE = 1,
  DOCA_ACCESS_FLAG_PCI_READ_ONLY = 16,
  DOCA_ACCESS_FLAG_PCI_READ_WRITE = 32,
  DOCA_ACCESS_FLAG_PCI_RELAXED_ORDERING = 64,
};

enum doca_ctx_states {
  DOCA_CTX_STATE_IDLE,
  DOCA_CTX_STATE_STARTING,
  DOCA_CTX_STATE_RUNNING,
  DOCA_CTX_STATE_STOPPING,
};

enum { DOCA_DEVINFO_PCI_ADDR_SIZE = 13, DOCA_DEVINFO_IBDEV_NAME_SIZE = 64 };
enum { DOCA_LOG_LEVEL_WARNING = 40 };

using doca_dma_task_memcpy_completion_cb_t = void (*)(doca_dma_task_memcpy*, doca_data, doca_data);

const char* doca_version_runtime();
const char* doca_error_get_name(doca_error_t);
const char* doca_error_get_descr(doca_error_t);
doca_error_t doca_log_backend_create_with_file_sdk(FILE*, doca_log_backend**);
doca_error_t doca_log_backend_set_sdk_level(doca_log_backend*, std::uint32_t);

doca_error_t doca_devinfo_create_list(doca_devinfo***, std::uint32_t*);
doca_error_t doca_devinfo_destroy_list(doca_devinfo**);
doca_error_t doca_devinfo_is_equal_pci_addr(const doca_devinfo*, const char*, std::uint8_t*);
doca_error_t doca_devinfo_get_pci_addr_str(const doca_devinfo*, char*);
doca_error_t doca_devinfo_get_ibdev_name(const doca_devinfo*, char*, std::uint32_t);
doca_error_t doca_dev_open(doca_devinfo*, doca_dev**);
doca_error_t doca_dev_close(doca_dev*);

doca_error_t doca_mmap_cap_is_export_pci_supported(const doca_devinfo*, std::uint8_t*);
doca_error_t doca_mmap_cap_is_create_from_export_pci_supported(const doca_devinfo*, std::uint8_t*);
doca_error_t doca_mmap_create(doca_mmap**);
doca_error_t doca_mmap_destroy(doca_mmap*);
doca_error_t doca_mmap_add_dev(doca_mmap*, doca_dev*);
doca_error_t doca_mmap_set_permissions(doca_mmap*, std::uint32_t);
doca_error_t doca_mmap_set_memrange(doca_mmap*, void*, std::size_t);
doca_error_t doca_mmap_start(doca_mmap*);
doca_error_t doca_mmap_export_pci(doca_mmap*, const doca_dev*, const void**, std::size_t*);
doca_error_t doca_mmap_create_from_export(const doca_data*, const void*, std::size_t, doca_dev*,
                                          doca_mmap**);

doca_error_t doca_buf_inventory_create(std::size_t, doca_buf_inventory**);
doca_error_t doca_buf_inventory_start(doca_buf_inventory*);
doca_error_t doca_buf_inventory_destroy(doca_buf_inventory*);
doca_error_t doca_buf_inventory_buf_get_by_addr(doca_buf_inventory*, doca_mmap*, void*, std::size_t,
                                                doca_buf**);
doca_error_t doca_buf_set_data(doca_buf*, void*, std::size_t);
doca_error_t doca_buf_dec_refcount(doca_buf*, std::uint16_t*);

doca_error_t doca_pe_create(doca_pe**);
doca_error_t doca_pe_destroy(doca_pe*);
doca_error_t doca_pe_connect_ctx(doca_pe*, doca_ctx*);
std::uint8_t doca_pe_progress(doca_pe*);
doca_error_t doca_ctx_start(doca_ctx*);
doca_error_t doca_ctx_stop(doca_ctx*);
doca_error_t doca_ctx_set_user_data(doca_ctx*, doca_data);
doca_error_t doca_ctx_get_state(const doca_ctx*, doca_ctx_states*);

doca_error_t doca_dma_cap_task_memcpy_is_supported(const doca_devinfo*);
doca_error_t doca_dma_cap_task_memcpy_get_max_buf_size(const doca_devinfo*, std::uint64_t*);
doca_error_t doca_dma_cap_get_max_num_tasks(doca_dma*, std::uint32_t*);
doca_error_t doca_dma_create(doca_dev*, doca_dma**);
doca_error_t doca_dma_destroy(doca_dma*);
doca_ctx* doca_dma_as_ctx(doca_dma*);
doca_error_t doca_dma_task_memcpy_set_conf(doca_dma*, doca_dma_task_memcpy_completion_cb_t,
                                           doca_dma_task_memcpy_completion_cb_t, std::uint32_t);
doca_error_t doca_dma_task_memcpy_alloc_init(doca_dma*, const doca_buf*, doca_buf*, doca_data,
                                             doca_dma_task_memcpy**);
doca_task* doca_dma_task_memcpy_as_task(doca_dma_task_memcpy*);
void doca_dma_task_memcpy_set_src(doca_dma_task_memcpy*, const doca_buf*);
void doca_dma_task_memcpy_set_dst(doca_dma_task_memcpy*, doca_buf*);
doca_error_t doca_task_submit(doca_task*);
doca_error_t doca_task_get_status(const doca_task*);
void doca_task_free(doca_task*);

#ifndef OFFPATH_DOCA_2_5
enum { DOCA_TASK_SUBMIT_FLAG_FLUSH = 1, DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS = 2 };
doca_error_t doca_task_submit_ex(doca_task*, std::uint32_t);
void doca_ctx_flush_tasks(doca_ctx*);
#endif
}
