#include <gmock/gmock.h>

#include <set>

#include "pool/tallying.h"
#include "scratch_directory.h"
#include "system/random.h"

namespace offpath::pool {
namespace {

void fill(Burst& burst, const Frames& frames, SeededRandom& random) {
  burst.clear();
  for (std::size_t left = 1 + random.next() % Burst::kPackets; left > 0; --left) {
    const std::string& frame = frames[random.next() % frames.size()];
    burst.add(bytes_of(frame).first(frame.size() - random.next() % 2 * (random.next() % 60)))
        .parse();
  }
}

TEST(Wire, PacketsComeBackAsTheStageLeftThem) {
  SeededRandom random(1);
  Burst here;
  Burst there;
  Draft draft;
  for (const std::size_t size : {60U, 1500U, 9216U}) {
    fill(here, generate({.frame_bytes = size}, false), random);
    for (Mask left = here.onward(); left != 0;) {
      const Mask taken = draft.start({}).add_packets(here, left);
      ASSERT_TRUE(taken != 0 && read_packets(draft.bytes().subspan(sizeof(Header)), there));
      for (Packet& packet : there.packets()) {
        ASSERT_TRUE(packet.resize(packet.frame().size() + kMaxGrowthBytes));
        ASSERT_FALSE(packet.resize(packet.frame().size() + 1));
        packet.edit().back() = static_cast<std::byte>(packet.note = random.next());
      }
      ASSERT_LE(draft.start({}).add_results(there).bytes().size(), kMessageBytes);
      ASSERT_TRUE(read_results(draft.bytes().subspan(sizeof(Header)), here, taken));
      const Packet* sent = there.packets().data();
      for_each_in(std::exchange(left, left & ~taken) & taken, [&](std::size_t i) {
        EXPECT_EQ(text_of(here.packets()[i].frame()), text_of(sent->frame()));
        EXPECT_EQ(here.packets()[i].note, sent++->note);
      });
    }
  }
}

TEST(Wire, DamagedMessagesLeaveEveryPacketWithinItsRoom) {
  SeededRandom random(2);
  const Frames frames = generate({.frame_bytes = 70}, false);
  Burst here;
  Burst there;
  Draft draft;
  std::array<int, 2> verdicts{};
  for (int round = 0; round < 3000; ++round) {
    fill(here, frames, random);
    const Mask taken = draft.start({}).add_packets(here, here.onward() & 7U);
    std::string bytes(text_of(draft.bytes().subspan(sizeof(Header))));
    for (int i = 0; i < 3; ++i)
      bytes[random.next() % bytes.size()] = static_cast<char>(random.next());
    bytes.resize(bytes.size() - (round % 7 == 0 ? random.next() % bytes.size() : 0));
    ++verdicts[read_packets(bytes_of(bytes), there) ? 1 : 0];
    (void)read_results(bytes_of(bytes), here, taken);
    EXPECT_ANY_THROW((void)Assignment::read(bytes_of(bytes)));
    for (Burst* burst : {&here, &there}) {
      for (const Packet& each : burst->packets()) {
        ASSERT_LE(each.frame().size(), Backstage::shape_of(each).room);
        ASSERT_LE(Backstage::shape_of(each).room, Burst::kMostRoom);
        ASSERT_LE(std::to_address(each.payload().end()), std::to_address(each.frame().end()));
      }
    }
  }
  EXPECT_THAT(verdicts, testing::Each(testing::Gt(100)));
}

TEST(Store, ItsChangesMakeACopyThatEqualsAMap) {
  SeededRandom random(3);
  std::array<Store, 2> stores{Store(1), Store(0)};
  std::vector<Table<std::uint64_t, std::uint64_t>> tables;
  for (Store& each : stores) {
    tables.emplace_back(AnyTable(each, each.add_table(Access::own_writes)));
    each.limit(100, kSecond);
    each.open();
  }
  using Map = std::map<std::uint64_t, std::uint64_t>;
  Map expected;
  for (std::uint64_t step = 0; step < 20'000; ++step) {
    const std::uint64_t key = random.next() % 100;
    if (random.next() % 3 == 0) {
      tables[0].remove(key);
      expected.erase(key);
    } else {
      *tables[0].add(key) += step;
      expected[key] += step;
    }
    std::vector<Change> changes;
    const bool has_more = stores[0].take_changes(changes, step % 50 == 0 ? random.next() % 80 : 0);
    stores[1].apply(changes);
    for (std::size_t i = 0; step % 50 == 0 && i < (has_more ? 1U : 2U); ++i) {
      Map found;
      tables[i].traverse([&](std::uint64_t its, std::uint64_t value) { found[its] = value; });
      ASSERT_EQ(found, expected);
    }
  }
}

TEST(Store, EveryChangeGetsItsTurnHoweverOftenOthersChange) {
  Store store(1);
  const Table<int, int> table(AnyTable(store, store.add_table(Access::own_writes)));
  store.open();
  std::set<AnyTable::Key> taken;
  for (int round = 0; round < 10; ++round) {
    for (int key = 0; key < 100; ++key) ++*table.add(key);
    std::vector<Change> changes;
    store.take_changes(changes, 10);
    for (const Change& each : changes) taken.insert(each.key.bytes);
  }
  EXPECT_EQ(taken.size(), 100U);
}

TEST(Store, AFullOneIsSweptOnlyAsTimeGoesOn) {
  Store store(0);
  store.add_table(std::nullopt);
  store.limit(100, 5 * kSecond);
  store.open();
  const auto apply = [&](std::uint8_t flow, Nanos second) {
    store.apply(std::array{Change{{{std::byte{flow}}}, second * kSecond}});
    return store.size();
  };
  for (std::uint8_t flow = 0; flow < 99; ++flow) apply(flow, 100);
  EXPECT_EQ(apply(99, 10), 100U);
  EXPECT_EQ(apply(0, 50), 100U) << "an old state has set the clock back";
  EXPECT_EQ(apply(1, 102), 98U);
}

TEST(Capture, BothFormatsAreReadBackAndACutFileIsReported) {
  const test::ScratchDirectory folder;
  SeededRandom random(4);
  Burst burst;
  fill(burst, generate({.frame_bytes = 101}, false), random);
  Frames frames;
  for (const Packet& each : burst.packets()) frames.emplace_back(text_of(each.frame()));
  for (const char* name : {"a.pcap", "a.PCAPNG"}) {
    write_capture(folder / name, false)->send(burst);
    EXPECT_EQ(frames_in_capture(folder / name), frames);
    EXPECT_THROW(write_capture(folder / name, false), Error);
    resize_file(folder / name, file_size(folder / name) - 9);
    EXPECT_THAT(
        [&] { frames_in_capture(folder / name); },
        testing::ThrowsMessage<Error>(testing::HasSubstr(text("after {} ", frames.size() - 1))));
  }
}

}  // namespace
}  // namespace offpath::pool
