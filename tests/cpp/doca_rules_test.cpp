/// Each rule of the DOCA double, broken on purpose.

#include <algorithm>
#include <numeric>

#include "doubles/doca/declarations.h"
#include "doubles/doca/functions.h"
#include "on_doubles.h"
#include "system/handles.h"

namespace offpath::test {
namespace {

using Map = Handle<doca_mmap, doca_mmap_destroy>;

/// A correct program that is ready to copy from the host to the SoC.
class DocaRules : public OnDoubles {
 protected:
  static constexpr std::uint32_t kTasks = 8;
  static constexpr std::uint32_t kShared = DOCA_ACCESS_FLAG_PCI_READ_ONLY;

  DocaRules() {
    doubles::set_dma_functions({{"0000:3b:00.0", "host", true, false},
                                {"0000:03:00.0", "soc", false, true, true, 64, kTasks}});
    doca_devinfo** list = nullptr;
    std::uint32_t count = 0;
    doca_devinfo_create_list(&list, &count);
    doca_dev_open(list[0], &host);
    doca_dev_open(list[1], &soc);
    doca_devinfo_destroy_list(list);
    std::iota(theirs.begin(), theirs.end(), 1);
    exported = map(host, theirs, kShared);
    doca_mmap_export_pci(exported.get(), host, &descriptor, &descriptor_length);
    doca_mmap* made = nullptr;
    doca_mmap_create_from_export(nullptr, descriptor, descriptor_length, soc, &made);
    imported.reset(made);
    local = map(soc, ours, DOCA_ACCESS_FLAG_LOCAL_READ_WRITE);
    doca_buf_inventory_create(2 * kTasks + 2, &inventory);
    doca_buf_inventory_start(inventory);
    doca_pe_create(&poller);
    doca_dma_create(soc, &dma);
    doca_dma_task_memcpy_set_conf(dma, note, note, kTasks);
    doca_ctx_set_user_data(context(), {.ptr = this});
    doca_pe_connect_ctx(poller, context());
    doca_ctx_start(context());
  }

  ~DocaRules() override {
    settle();
    for (doca_task* task : tasks) doca_task_free(task);
    if (state() == DOCA_CTX_STATE_RUNNING) doca_ctx_stop(context());
    settle();
    for (doca_buf* buffer : buffers) doca_buf_dec_refcount(buffer, nullptr);
    doca_dma_destroy(dma);
    doca_pe_destroy(poller);
    doca_buf_inventory_destroy(inventory);
    for (Map* each : {&exported, &imported, &local}) each->reset();
    doca_dev_close(host);
    doca_dev_close(soc);
  }

  static Map map(doca_dev* device, std::span<std::uint8_t> memory, std::uint32_t permissions,
                 bool start = true) {
    doca_mmap* made = nullptr;
    doca_mmap_create(&made);
    doca_mmap_add_dev(made, device);
    doca_mmap_set_permissions(made, permissions);
    doca_mmap_set_memrange(made, memory.data(), memory.size());
    if (start) doca_mmap_start(made);
    return Map(made);
  }

  doca_buf* buffer(const Map& in, void* start, std::size_t room, std::size_t data_length) {
    doca_buf* made = nullptr;
    if (doca_buf_inventory_buf_get_by_addr(inventory, in.get(), start, room, &made) ==
        DOCA_SUCCESS) {
      doca_buf_set_data(buffers.emplace_back(made), start, data_length);
    }
    return made;
  }

  doca_task* task(doca_buf* source, doca_buf* destination) {
    doca_dma_task_memcpy* made = nullptr;
    doca_dma_task_memcpy_alloc_init(dma, source, destination, {.u64 = tasks.size()}, &made);
    return made == nullptr ? nullptr : tasks.emplace_back(doca_dma_task_memcpy_as_task(made));
  }

  doca_task* read(std::size_t length, std::size_t room = 100) {
    return task(buffer(imported, theirs.data(), 100, length), buffer(local, ours.data(), room, 0));
  }

  doca_error_t run(doca_task* one) {
    doca_task_submit(one);
    settle();
    return doca_task_get_status(one);
  }

  void settle() const {
    for (int i = 0; i < 100; ++i) doca_pe_progress(poller);
  }

  [[nodiscard]] doca_ctx* context() const { return doca_dma_as_ctx(dma); }

  [[nodiscard]] doca_ctx_states state() const {
    doca_ctx_states now{};
    doca_ctx_get_state(context(), &now);
    return now;
  }

  static void note(doca_dma_task_memcpy* /*task*/, doca_data number, doca_data self) {
    auto& test = *static_cast<DocaRules*>(self.ptr);
    test.finished.push_back(number.u64);
    if (test.progress_in_callback) doca_pe_progress(test.poller);
  }

  std::array<std::uint8_t, 100> theirs{}, ours{};
  doca_dev *host = nullptr, *soc = nullptr;
  Map exported, imported, local;
  const void* descriptor = nullptr;
  std::size_t descriptor_length = 0;
  doca_buf_inventory* inventory = nullptr;
  doca_pe* poller = nullptr;
  doca_dma* dma = nullptr;
  std::vector<doca_buf*> buffers;
  std::vector<doca_task*> tasks;
  std::vector<std::uint64_t> finished;
  bool progress_in_callback = false;
};

TEST_F(DocaRules, ACopyIsAppendedUntilItsDestinationIsFull) {
  doca_task* reused = read(4, 8);
  EXPECT_EQ(run(reused), DOCA_SUCCESS);
  EXPECT_EQ(run(reused), DOCA_SUCCESS);
  EXPECT_THAT(std::vector(&ours[3], &ours[6]), testing::ElementsAre(4, 1, 2));
  EXPECT_EQ(run(reused), DOCA_ERROR_IO_FAILED);
  expect_broken("overfills");
}

TEST_F(DocaRules, ASourceWithoutDataIsAcceptedAndThenFails) {
  EXPECT_EQ(doca_task_submit(read(0)), DOCA_SUCCESS);
  settle();
  expect_broken("without data");
}

TEST_F(DocaRules, ACopyHasALargestSize) {
  EXPECT_EQ(run(read(64)), DOCA_SUCCESS);
  run(read(65));
  expect_broken("above the device's limit");
}

TEST_F(DocaRules, AReadOnlyExportCannotBeWritten) {
  run(task(buffer(local, ours.data(), 8, 8), buffer(imported, theirs.data(), 8, 0)));
  expect_broken("read-only");
}

TEST_F(DocaRules, OneFailedTaskStopsTheContextUntilAllTasksAreFreed) {
  exported.reset();
  for (int i = 0; i < 3; ++i) doca_task_submit(read(8));
  settle();
  EXPECT_EQ(finished.size(), 3);
  EXPECT_EQ(state(), DOCA_CTX_STATE_STOPPING);
  doca_task_submit(tasks[0]);
  expect_broken("stopped context");
  read(8);
  expect_broken("not running");
  doca_dma_destroy(dma);
  expect_broken("before it is idle");
  for (doca_task* each : std::exchange(tasks, {})) doca_task_free(each);
  settle();
  EXPECT_EQ(state(), DOCA_CTX_STATE_IDLE);
  doca_ctx_stop(context());
  expect_broken("idle context is stopped");
}

TEST_F(DocaRules, TasksFinishInAnyOrderAndAreLimited) {
  for (std::uint32_t i = 0; i < kTasks; ++i) doca_task_submit(read(8));
  settle();
  EXPECT_EQ(finished.size(), kTasks);
  EXPECT_FALSE(std::is_sorted(finished.begin(), finished.end()));
  read(8);
  expect_broken("than were configured");
  buffer(local, ours.data(), 8, 0);
  expect_broken("inventory is empty");
}

TEST_F(DocaRules, TheEndOfACopyMayLandBeforeItsStart) {
  bool torn = false;
  for (std::uint32_t i = 0; i < kTasks; ++i) {
    ours = {};
    doca_task_submit(read(8));
    while (finished.size() == i) {
      doca_pe_progress(poller);
      torn = torn || (ours[7] != 0 && ours[0] == 0);
    }
  }
  EXPECT_TRUE(torn);
}

TEST_F(DocaRules, ABatchWaitsForItsFlush) {
  doca_task_submit_ex(read(8), DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS);
  settle();
  expect_broken("never flushed");
  EXPECT_EQ(run(read(8)), DOCA_SUCCESS);
  EXPECT_EQ(finished.size(), 2);
}

TEST_F(DocaRules, WhatIsInFlightBelongsToDoca) {
  doca_task_submit(read(8));
  doca_task_submit(tasks[0]);
  doca_task_free(tasks[0]);
  expect_broken("belongs to DOCA");
  doca_buf_set_data(buffers[0], nullptr, 0);
  expect_broken("changed in flight");
  doca_buf_dec_refcount(buffers[0], nullptr);
  expect_broken("released in flight");
  progress_in_callback = true;
  settle();
  expect_broken("inside a callback");
}

TEST_F(DocaRules, BuffersStayInsideTheirMapsAndGoFirst) {
  buffer(local, &ours[1], 100, 0);
  expect_broken("outside its map");
  buffer(local, ours.data(), 8, 9);
  expect_broken("outside its buffer");
  buffer(map(soc, ours, 0, false), ours.data(), 8, 0);
  expect_broken("before the start");
  EXPECT_EQ(doca_mmap_destroy(local.get()), DOCA_ERROR_NOT_PERMITTED);
  EXPECT_EQ(doca_buf_inventory_destroy(inventory), DOCA_ERROR_IN_USE);
  expect_broken("with buffers out");
  doca_dev_close(soc);
  expect_broken("while in use");
}

TEST_F(DocaRules, AMapIsConfiguredOnceAndBeforeItsStart) {
  EXPECT_EQ(doca_mmap_set_memrange(local.get(), ours.data(), 8), DOCA_ERROR_BAD_STATE);
  EXPECT_EQ(doca_mmap_set_permissions(imported.get(), 0), DOCA_ERROR_BAD_STATE);
  expect_broken("after the start");
  EXPECT_EQ(doca_mmap_add_dev(imported.get(), soc), DOCA_ERROR_NOT_PERMITTED);
  expect_broken("to a started map");
  EXPECT_EQ(doca_mmap_start(imported.get()), DOCA_ERROR_NOT_PERMITTED);
  expect_broken("imported map is started");
  const Map fresh = map(host, theirs, 0, false);
  EXPECT_EQ(doca_mmap_set_memrange(fresh.get(), ours.data(), 8), DOCA_ERROR_NOT_PERMITTED);
  EXPECT_EQ(doca_mmap_add_dev(fresh.get(), host), DOCA_ERROR_ALREADY_EXIST);
  expect_broken("twice");
  for (const int flag : {DOCA_ACCESS_FLAG_PCI_READ_WRITE, DOCA_ACCESS_FLAG_PCI_RELAXED_ORDERING}) {
    doca_mmap_set_permissions(fresh.get(), kShared | flag);
    expect_broken("do not go together");
  }
  map(host, {}, 0);
  expect_broken("without a range");
}

TEST_F(DocaRules, OnlyTheHostExportsAndOnlyTheSocImports) {
  const auto export_by = [&](const Map& from, doca_dev* device) {
    return doca_mmap_export_pci(from.get(), device, &descriptor, &descriptor_length);
  };
  EXPECT_EQ(export_by(map(host, theirs, 0), host), DOCA_ERROR_NOT_PERMITTED);
  EXPECT_EQ(export_by(map(host, theirs, kShared, false), host), DOCA_ERROR_NOT_PERMITTED);
  expect_broken("not started for PCI");
  EXPECT_EQ(export_by(exported, soc), DOCA_ERROR_NOT_FOUND);
  expect_broken("another device");
  EXPECT_EQ(export_by(map(soc, ours, kShared), soc), DOCA_ERROR_NOT_SUPPORTED);
  doca_mmap* made = nullptr;
  doca_mmap_create_from_export(nullptr, descriptor, descriptor_length, host, &made);
  expect_broken("a device that cannot");
}

TEST_F(DocaRules, AContextIsSetUpWhileIdleAndGoesBeforeItsEngine) {
  EXPECT_EQ(doca_pe_connect_ctx(poller, context()), DOCA_ERROR_BAD_STATE);
  doca_dma_task_memcpy_set_conf(dma, note, note, 1);
  expect_broken("a started context");
  EXPECT_EQ(doca_pe_destroy(poller), DOCA_ERROR_IN_USE);
  expect_broken("before its context");
  doca_dma* second = nullptr;
  doca_dma_create(soc, &second);
  doca_dma_task_memcpy_set_conf(second, note, note, kTasks + 1);
  expect_broken("than the device has");
  EXPECT_EQ(doca_ctx_start(doca_dma_as_ctx(second)), DOCA_ERROR_NOT_CONNECTED);
  expect_broken("without an engine");
  doca_pe_connect_ctx(poller, doca_dma_as_ctx(second));
  EXPECT_EQ(doca_pe_connect_ctx(poller, doca_dma_as_ctx(second)), DOCA_ERROR_NOT_PERMITTED);
  expect_broken("connected twice");
  doca_dma_destroy(second);
}

}  // namespace
}  // namespace offpath::test
