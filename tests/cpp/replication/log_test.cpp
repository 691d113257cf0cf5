#include <gmock/gmock.h>

#include "log/durable_log.h"
#include "scratch_directory.h"

namespace offpath::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Log : public testing::Test {
 protected:
  Log() {
    DurableLog::create(path_, DurableLog::kLeastCapacity, {}, sync_to_disk);
    reopen();
  }

  DurableLog& log() { return *log_; }
  void reopen() { log_ = std::make_unique<DurableLog>(path_, Memory::Sharing::none, sync_to_disk); }

  /// Returns where in the file it starts.
  std::size_t add(const std::string& payload) {
    const Position start = log().head().position;
    EXPECT_TRUE(log().append({bytes_of(payload)}));
    log().sync();
    return LogFile::kRingOffset + start % log().capacity();
  }

  std::vector<std::string> payloads() {
    std::vector<std::string> found;
    for (Position at = log().tail().position; at < log().head().position;) {
      const DurableLog::Record record = log().record_at(at);
      found.emplace_back(text_of(record.payload));
      at = record.end.position;
    }
    return found;
  }

  void flip(std::size_t offset) {
    std::string contents = contents_of(path_);
    contents[offset] ^= 4;
    store_file(path_, contents);
  }

  ScratchDirectory scratch_;
  std::filesystem::path path_ = scratch_ / "log";
  std::unique_ptr<DurableLog> log_;
};

TEST_F(Log, KeepsWhatWasSyncedOverManyLapsAndReopenings) {
  SeededRandom random(1);
  std::vector<std::string> due;
  for (int step = 0; step < 600; ++step) {
    const std::size_t length = random.next() % (step % 3 == 0 ? DurableLog::kLongestPayload : 99);
    const std::string payload(length, static_cast<char>(step));
    const bool has_room = log().has_room_for(length);
    ASSERT_EQ(
        log().append({bytes_of(payload).first(length / 2), bytes_of(payload).subspan(length / 2)}),
        has_room);
    if (has_room) due.push_back(payload);
    log().sync();
    for (int count = 0; !has_room && count < 10; ++count) {
      log().save(log().record_at(log().tail().position).end, {});
      due.erase(due.begin());
    }
    if (step % 50 == 0) reopen();
    ASSERT_TRUE(payloads() == due) << step;
  }
  EXPECT_GT(log().head().position, 4 * log().capacity());
}

TEST_F(Log, DropsATornTailAndSaysSoOnce) {
  add("sealed");
  log().seal();
  const std::size_t offset = add(std::string(5000, 'x'));
  flip(offset + 4500);
  reopen();
  EXPECT_EQ(log().torn_offset(), offset);
  EXPECT_THAT(payloads(), testing::ElementsAre("sealed"));
  reopen();
  EXPECT_EQ(log().torn_offset(), std::nullopt);
}

TEST_F(Log, NamesTheOffsetOfAnyDamagedByteOfASealedRecord) {
  add("first");
  const std::size_t offset = add("the second");
  const std::size_t end = add("third");
  log().seal();
  for (std::size_t at = offset; at < end; ++at) {
    flip(at);
    EXPECT_THAT([&] { reopen(); },
                ThrowsMessage<Error>(HasSubstr(text("corrupt at offset {}:", offset))));
    flip(at);
  }
  reopen();
  EXPECT_EQ(payloads().size(), 3);
}

TEST_F(Log, TakesNoDamageForATearOnceItsSealIsDamaged) {
  const std::size_t offset = add("synced");
  log().seal();
  flip(2 * kDiskBlock + 9);
  flip(offset + 20);
  EXPECT_THROW(reopen(), CorruptLog);
  flip(offset + 20);
  reopen();
  EXPECT_TRUE(log().had_damaged_seal());
  EXPECT_THAT(payloads(), testing::ElementsAre("synced"));
}

TEST_F(Log, SurvivesOneDamagedSuperblockAndRefusesOtherFiles) {
  add("kept");
  flip(40);
  reopen();
  EXPECT_THAT(payloads(), testing::ElementsAre("kept"));
  flip(kDiskBlock + 40);
  EXPECT_THAT([&] { reopen(); }, ThrowsMessage<Error>(HasSubstr("both superblocks")));
  flip(12);
  EXPECT_THAT([&] { reopen(); }, ThrowsMessage<Error>(HasSubstr("has format 5")));
  store_file(path_, "some text");
  EXPECT_THAT([&] { reopen(); }, ThrowsMessage<Error>(HasSubstr("not a log of offpath")));
}

TEST_F(Log, KnowsItsHistoryBehindTheTailForAsLongAsItIsHeld) {
  add("one");
  const Mark mark = log().head();
  const std::string large(100'000, 'x');
  add(large);
  log().save(log().head(), {});
  ASSERT_TRUE(log().hold_from(mark.position));
  EXPECT_TRUE(log().contains(mark));
  EXPECT_FALSE(log().contains({mark.position, mark.digest + 1}));
  while (log().append({bytes_of(large)})) {
    log().sync();
    log().save(log().head(), {});
  }
  EXPECT_TRUE(log().contains(mark));
  log().release();
  add(large);
  EXPECT_FALSE(log().hold_from(mark.position));
}

TEST_F(Log, AcceptsAnothersBytesOnlyAsWholeUndamagedRecords) {
  add("one");
  add("two");
  const Position end = log().head().position;
  std::string bytes(text_of(log().memory().first(end)));
  log().restart_at({}, {});
  const auto accept = [&](Position upto) { return log().accept(upto, [](Bytes) {}); };
  bytes.back() ^= 1;
  log().place(0, bytes_of(bytes));
  EXPECT_FALSE(accept(end / 2 - 8));
  EXPECT_TRUE(accept(end));
  EXPECT_THAT([&] { accept(end); }, ThrowsMessage<Error>(HasSubstr("position 24")));
  EXPECT_THAT(payloads(), testing::ElementsAre("one"));
}

}  // namespace
}  // namespace offpath::test
