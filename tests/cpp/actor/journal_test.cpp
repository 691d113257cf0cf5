#include "journal/journal.h"

#include <gmock/gmock.h>

#include <map>

#include "actor/world.h"
#include "log/durable_log.h"
#include "scratch_directory.h"

namespace offpath::test {
namespace {

namespace journal = actor::journal;
using testing::HasSubstr;

class JournalTest : public testing::Test {
 protected:
  using Contents = std::map<std::uint64_t, std::string>;

  void tell(journal::Type type, Bytes first, Bytes second = {}) {
    world_.node(1, Place::host)->send({1, 1}, static_cast<std::uint32_t>(type), first, second);
  }

  bool append(const Contents& entries) {
    actor::Packer packed;
    for (const auto& [key, value] : entries)
      packed.add(journal::Entry{key, value.size()}, bytes_of(value));
    tell(journal::Type::append, bytes_in(++tickets_), packed.bytes());
    const auto answer = world_.await(*world_.node(1, Place::host), 100 * kMillisecond);
    return answer && answer->as<std::uint64_t>() == tickets_;
  }

  Contents after_restart() {
    world_.kill(1, Place::host);
    world_.revive(1, Place::host);
    Contents found;
    for (journal::Scanned scanned;;) {
      tell(journal::Type::scan, bytes_in(journal::Scan{scanned.next}));
      Bytes body = world_.await(*world_.node(1, Place::host)).value_or(actor::Message{}).bytes;
      scanned = take<journal::Scanned>(body).value_or(journal::Scanned{});
      actor::for_each_item<journal::Entry>(
          body, [&](auto entry, Bytes value) { found[entry.key] = text_of(value); });
      if (scanned.next == 0) return found;
    }
  }

  ScratchDirectory directory_;
  journal::Settings settings_{directory_ / "log", 1U << 20U, "a test"};
  World world_{{.groups_with_soc = 0, .cast = [this](Runtime& runtime, auto...) {
                  journal::spawn(runtime, 1, settings_);
                }}};
  std::uint64_t tickets_ = 0;
};

TEST_F(JournalTest, KeepsTheLatestOfEachKeyThroughManyLaps) {
  SeededRandom random(1);
  Contents model{{0, "kept below the floor"}, {5, "trimmed"}, {10, "never written again"}};
  ASSERT_TRUE(append(model));
  tell(journal::Type::trim, bytes_in(std::uint64_t{10}));
  model.erase(5);
  for (int i = 1; i <= 600; ++i) {
    Contents some;
    for (int n = 0; n < 4; ++n)
      some[11 + random.next() % 200] = std::string(random.next() % 4000, static_cast<char>(i));
    ASSERT_TRUE(append(some));
    for (const auto& [key, value] : some) model[key] = value;
    if (i % 200 == 0) {
      ASSERT_EQ(after_restart(), model);
    }
  }
}

TEST_F(JournalTest, StopsWhenItIsFullAndLosesNothing) {
  Contents model;
  for (std::uint64_t key = 0; append({{key, std::string(30'000, 'x')}}); ++key)
    model[key] = std::string(30'000, 'x');
  EXPECT_THAT(world_.told(Report::Kind::stopped), HasSubstr("the journal is full"));
  EXPECT_GT(model.size(), 17);
  EXPECT_EQ(after_restart(), model);
}

TEST_F(JournalTest, WritesFormatOneAndRefusesAnothersFile) {
  ASSERT_TRUE(append({{0x0102, "abc"}}));
  world_.kill(1, Place::host);
  {
    const DurableLog log(settings_.file, Memory::Sharing::none, sync_to_disk);
    using namespace std::string_view_literals;
    EXPECT_EQ(text_of(log.record_at(0).payload), "\2\1\0\0\0\0\0\0\3\0\0\0\0\0\0\0abc"sv);
    EXPECT_EQ(
        text_of(log.note()).substr(0, 48),
        "journal\0\1\0\0\0\0\0\0\0a test\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"sv);
  }
  settings_.owner = "another";
  EXPECT_THAT([&] { world_.revive(1, Place::host); },
              testing::ThrowsMessage<Error>(HasSubstr("not the journal of another")));
}

}  // namespace
}  // namespace offpath::test
