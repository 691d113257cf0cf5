#include <thread>

#include "offpath/memory.h"
#include "side.h"
#include "system/fifo.h"
#include "system/shared_file.h"

namespace offpath::test {
namespace {

TEST(Fifo, ActsAsADequeUnderRandomUse) {
  for (const std::size_t capacity : {1, 2, 5, 8, 100}) {
    SeededRandom random(capacity);
    Fifo<std::uint64_t> fifo(capacity);
    std::deque<std::uint64_t> model;
    for (int step = 0; step < 3000; ++step) {
      const std::uint64_t choice = random.next() % 4;
      if (choice == 0 && !fifo.full()) {
        fifo.push(model.emplace_back(random.next()));
      } else if (choice == 1 && !fifo.empty()) {
        ASSERT_EQ(fifo.pop(), model.front());
        model.pop_front();
      } else if (choice == 2) {
        const auto room = fifo.free_run();
        ASSERT_EQ(room.empty(), fifo.full());
        const auto used = room.first(random.next() % (room.size() + 1));
        for (std::uint64_t& item : used) item = model.emplace_back(random.next());
        fifo.mark_pushed(used.size());
      } else if (choice == 3) {
        const auto run = fifo.front_run();
        ASSERT_EQ(run.empty(), fifo.empty());
        ASSERT_TRUE(std::equal(run.begin(), run.end(), model.begin()));
        fifo.mark_popped(run.size() / 2);
        model.erase(model.begin(), model.begin() + static_cast<int>(run.size() / 2));
      }
      ASSERT_EQ(fifo.size(), model.size());
      ASSERT_EQ(fifo.room(), capacity - model.size());
    }
  }
}

TEST(Memory, IsZeroedAlignedAndExactlyAsLongAsAsked) {
  for (const auto sharing : {Memory::Sharing::none, Memory::Sharing::between_processes}) {
    for (const std::size_t size : {1, 4097, 3'000'001}) {
      const Memory memory(size, sharing);
      EXPECT_EQ(memory.bytes().size(), size);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.bytes().data()) % 4096, 0);
      EXPECT_TRUE(all_zero(memory.bytes()));
    }
  }
}

/// Asking for huge pages fails where there are none, and must not disturb other mappings.
TEST(Memory, ThatIsLargeAndSharedLeavesOtherThreadsMappingsAlone) {
  constexpr std::size_t kBytes = std::size_t{16} << 20U;  // QEMU keeps a note of each page.
  const std::jthread refused([](const std::stop_token& stop) {
    while (!stop.stop_requested()) create_shared_file(kBytes, MFD_HUGETLB);
  });
  for (int round = 0; round < 20'000; ++round) {
    const Mapping own(kBytes / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    ASSERT_EQ(msync(own.bytes().data(), own.bytes().size(), MS_ASYNC), 0);
  }
}

TEST(Memory, RefusesWhatTheMachineCannotHave) {
  EXPECT_THAT([] { return Memory(std::size_t{1} << 50U); }, fails_with("cannot allocate"));
  EXPECT_THROW(Memory(0), Error);
}

TEST(Memory, MustBeSharedForShmPeersToReachIt) {
  const Memory memory(64);
  EXPECT_THAT([&] { open_endpoint("shm")->register_region(memory.bytes(), kAllAccess); },
              fails_with("between_processes"));
}

}  // namespace
}  // namespace offpath::test
