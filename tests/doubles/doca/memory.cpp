/// Memory maps, buffers, and the copy itself.

#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "doubles/doca/objects.h"

using namespace offpath::doubles;

namespace {

constexpr std::uint32_t kPciAccess =
    DOCA_ACCESS_FLAG_PCI_READ_ONLY | DOCA_ACCESS_FLAG_PCI_READ_WRITE;
constexpr std::uint64_t kMagic = 0x646f'6361'0000'0000;

std::set<const Export*>& own_exports() {
  static std::set<const Export*> all;
  return all;
}

bool lies_in(const void* data, std::size_t length, const std::byte* start, std::size_t room) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(start);
  return offset <= room && length <= room - offset;
}

/// Moves bytes to or from the memory of the process that made an export.
bool transfer(const Export& from, void* theirs, void* ours, std::size_t length, bool write) {
  const auto process = static_cast<pid_t>(from.process);
  if (process == getpid()) {
    std::memcpy(write ? theirs : ours, write ? ours : theirs, length);
    return true;
  }
  const iovec local{ours, length};
  const iovec remote{theirs, length};
  return (write ? process_vm_writev : process_vm_readv)(process, &local, 1, &remote, 1, 0) ==
         static_cast<ssize_t>(length);
}

bool is_alive(const Export& exported) {
  if (static_cast<pid_t>(exported.process) == getpid() &&
      !own_exports().contains(exported.original)) {
    return false;
  }
  Export now{};
  return transfer(exported, const_cast<Export*>(exported.original), &now, sizeof now, false) &&
         now.magic == exported.magic;
}

}  // namespace

doca_error_t offpath::doubles::copy(doca_task& task, bool all) {
  const doca_buf& source = *task.source;
  doca_buf& destination = *task.destination;
  const std::uint64_t max_bytes = task.context->device->info.max_copy_bytes;
  const std::size_t length = source.data_length;
  if (length == 0) return broken("a source without data", DOCA_ERROR_IO_FAILED);
  if (length > max_bytes) return broken("a copy above the device's limit", DOCA_ERROR_IO_FAILED);
  std::byte* to = destination.data + destination.data_length;
  if (!lies_in(to, length, destination.head, destination.length)) {
    return broken("a copy, which is appended, overfills its destination", DOCA_ERROR_IO_FAILED);
  }
  const bool write = destination.map->imported;
  const std::uint32_t right =
      write ? DOCA_ACCESS_FLAG_PCI_READ_WRITE : DOCA_ACCESS_FLAG_LOCAL_READ_WRITE;
  if ((destination.map->permissions & right) == 0) {
    return broken("a copy into read-only memory", DOCA_ERROR_IO_FAILED);
  }
  const std::size_t start = all ? 0 : length / 2;
  const std::size_t piece = length - task.landed - start;
  std::byte* from = source.data + start;
  to += start;
  if (write || source.map->imported) {
    const Export& host = (write ? destination : source).map->exported;
    if (!is_alive(host) || !transfer(host, write ? to : from, write ? from : to, piece, write)) {
      return DOCA_ERROR_IO_FAILED;
    }
  } else {
    std::memmove(to, from, piece);
  }
  task.landed += piece;
  if (all) destination.data_length += length;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_create(doca_mmap** map) {
  const Call call;
  if (call_fails()) return DOCA_ERROR_NO_MEMORY;
  *map = new doca_mmap;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_destroy(doca_mmap* map) {
  const Call call;
  if (map->buffers > 0)
    return broken("a map is destroyed with buffers out", DOCA_ERROR_NOT_PERMITTED);
  if (map->device != nullptr) --map->device->users;
  own_exports().erase(&map->exported);
  explicit_bzero(&map->exported, sizeof map->exported);
  delete map;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_add_dev(doca_mmap* map, doca_dev* device) {
  const Call call;
  if (map->started) return broken("a device is added to a started map", DOCA_ERROR_NOT_PERMITTED);
  if (map->device != nullptr) return broken("a device is added twice", DOCA_ERROR_ALREADY_EXIST);
  ++(map->device = device)->users;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_set_permissions(doca_mmap* map, std::uint32_t mask) {
  const Call call;
  if (map->started) return broken("permissions are set after the start", DOCA_ERROR_BAD_STATE);
  if ((mask & kPciAccess) == kPciAccess ||
      ((mask & kPciAccess) != 0 && (mask & DOCA_ACCESS_FLAG_PCI_RELAXED_ORDERING) != 0)) {
    return broken("permissions that do not go together", DOCA_ERROR_INVALID_VALUE);
  }
  map->permissions = mask;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_set_memrange(doca_mmap* map, void* start, std::size_t length) {
  const Call call;
  if (map->started) return broken("a range is set after the start", DOCA_ERROR_BAD_STATE);
  if (map->start != nullptr) return broken("a range is set twice", DOCA_ERROR_NOT_PERMITTED);
  if (start == nullptr || length == 0) return DOCA_ERROR_INVALID_VALUE;
  map->start = static_cast<std::byte*>(start);
  map->length = length;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_start(doca_mmap* map) {
  const Call call;
  if (map->imported) return broken("an imported map is started", DOCA_ERROR_NOT_PERMITTED);
  if (map->start == nullptr || map->device == nullptr) {
    return broken("a map is started without a range or device", DOCA_ERROR_INVALID_VALUE);
  }
  if (call_fails()) return DOCA_ERROR_NO_MEMORY;
  map->started = true;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_export_pci(doca_mmap* map, const doca_dev* device, const void** descriptor,
                                  std::size_t* length) {
  const Call call;
  if (!map->started || map->imported || (map->permissions & kPciAccess) == 0) {
    return broken("an export of a map that is not started for PCI", DOCA_ERROR_NOT_PERMITTED);
  }
  if (device != map->device) return broken("an export by another device", DOCA_ERROR_NOT_FOUND);
  if (!device->info.exports)
    return broken("an export by a device that cannot", DOCA_ERROR_NOT_SUPPORTED);
  if (call_fails()) return DOCA_ERROR_DRIVER;
  // Lets the process that plays the SoC reach this one's memory.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  static std::uint32_t serial = 0;
  map->exported = {kMagic | ++serial, static_cast<std::uint64_t>(getpid()),
                   &map->exported,    map->start,
                   map->length,       map->permissions};
  own_exports().insert(&map->exported);
  *descriptor = &map->exported;
  *length = sizeof map->exported;
  return DOCA_SUCCESS;
}

doca_error_t doca_mmap_create_from_export(const doca_data* /*user_data*/, const void* descriptor,
                                          std::size_t length, doca_dev* device, doca_mmap** map) {
  const Call call;
  if (!device->info.copies)
    return broken("an import by a device that cannot", DOCA_ERROR_NOT_SUPPORTED);
  Export exported{};
  if (length != sizeof exported) return DOCA_ERROR_INVALID_VALUE;
  std::memcpy(&exported, descriptor, length);
  if (call_fails()) return DOCA_ERROR_DRIVER;
  doca_mmap& made = *(*map = new doca_mmap);
  ++(made.device = device)->users;
  made.start = exported.start;
  made.length = exported.length;
  made.permissions = exported.permissions;
  made.started = made.imported = true;
  made.exported = exported;
  return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_create(std::size_t capacity, doca_buf_inventory** inventory) {
  const Call call;
  if (call_fails()) return DOCA_ERROR_NO_MEMORY;
  (*inventory = new doca_buf_inventory)->capacity = capacity;
  return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_start(doca_buf_inventory* inventory) {
  inventory->started = true;
  return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_destroy(doca_buf_inventory* inventory) {
  const Call call;
  if (inventory->taken > 0)
    return broken("an inventory is destroyed with buffers out", DOCA_ERROR_IN_USE);
  delete inventory;
  return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_buf_get_by_addr(doca_buf_inventory* inventory, doca_mmap* map,
                                                void* start, std::size_t length,
                                                doca_buf** buffer) {
  const Call call;
  if (!inventory->started || !map->started)
    return broken("a buffer is taken before the start", DOCA_ERROR_BAD_STATE);
  if (!lies_in(start, length, map->start, map->length)) {
    return broken("a buffer outside its map", DOCA_ERROR_INVALID_VALUE);
  }
  if (inventory->taken == inventory->capacity)
    return broken("the inventory is empty", DOCA_ERROR_NO_MEMORY);
  ++dma_counts().buffers_taken;
  doca_buf& made = *(*buffer = new doca_buf);
  ++(made.inventory = inventory)->taken;
  ++(made.map = map)->buffers;
  made.head = made.data = static_cast<std::byte*>(start);
  made.length = length;
  return DOCA_SUCCESS;
}

doca_error_t doca_buf_set_data(doca_buf* buffer, void* data, std::size_t length) {
  const Call call;
  // The SDK reports neither of these.
  if (buffer->users > 0) return broken("a buffer is changed in flight", DOCA_SUCCESS);
  if (!lies_in(data, length, buffer->head, buffer->length)) {
    return broken("data outside its buffer", DOCA_SUCCESS);
  }
  buffer->data = static_cast<std::byte*>(data);
  buffer->data_length = length;
  return DOCA_SUCCESS;
}

doca_error_t doca_buf_dec_refcount(doca_buf* buffer, std::uint16_t* /*count*/) {
  const Call call;
  if (buffer->users > 0) return broken("a buffer is released in flight", DOCA_SUCCESS);
  --buffer->inventory->taken;
  --buffer->map->buffers;
  delete buffer;
  return DOCA_SUCCESS;
}
