/// Ownership and errors for DOCA's objects.
#pragma once

#include <doca_ctx.h>
#include <doca_error.h>
#include <doca_pe.h>

#include <memory>
#include <mutex>
#include <string_view>

namespace offpath::doca {

/// DOCA does not promise that objects can be made or destroyed on two threads at once.
std::unique_lock<std::recursive_mutex> lock_set_up();

template <auto Destroy>
struct LockedDestroyer {
  template <class T>
  void operator()(T* handle) const noexcept {
    const auto lock = lock_set_up();
    Destroy(handle);
  }
};

template <class T, auto Destroy>
using Owned = std::unique_ptr<T, LockedDestroyer<Destroy>>;

/// Throws "cannot `action`" unless `result` is a success.
void check(doca_error_t result, std::string_view action);

/// With `more`, an SDK that can batch holds the task back until one comes without it.
doca_error_t submit(doca_task* task, bool more) noexcept;

/// Releases tasks that were held back.
void flush(doca_ctx* context) noexcept;

}  // namespace offpath::doca
