/// The arena, and the structures that are made of its objects.

#include <gmock/gmock.h>

#include <map>

#include "actor/world.h"
#include "structures/object_index.h"
#include "structures/skip_list.h"

namespace offpath::test {
namespace {

using actor::Arena;
using actor::Context;
using actor::ObjectId;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Arena, KeepsObjectsApartThroughMovesAndGetsAllItsRoomBack) {
  constexpr std::size_t kQuota = 1U << 20U;
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    SeededRandom random(seed);
    std::array arenas{Arena({1, 2}, kQuota, 40), Arena({1, 2}, kQuota, 40)};
    const std::size_t bare = arenas[0].image().size();
    std::vector<std::pair<ObjectId, std::string>> live;
    Arena* arena = arenas.data();
    const auto free_one = [&] {
      std::swap(live[random.next() % live.size()], live.back());
      ASSERT_EQ(text_of(arena->bytes(live.back().first)), live.back().second);
      arena->free(live.back().first);
      live.pop_back();
    };
    for (int i = 1; i <= 5000; ++i) {
      if (live.size() > random.next() % 200) {
        free_one();
      } else {
        const std::string content(random.next() % (2U << random.next() % 12), static_cast<char>(i));
        const ObjectId made = arena->allocate(content.size());
        ASSERT_EQ(text_of(arena->bytes(made)), std::string(content.size(), '\0'));
        std::ranges::copy(bytes_of(content), arena->bytes(made).begin());
        live.emplace_back(made, content);
      }
      if (i % 500 != 0) continue;
      Arena* other = &arenas[i / 500 % 2];
      std::ranges::copy(arena->image(), other->room().begin());
      std::exchange(arena, other)->give_back();
    }
    while (!live.empty()) free_one();
    EXPECT_EQ(arena->image().size(), bare);
    EXPECT_NO_THROW(arena->allocate(kQuota - bare - 32));
  }
}

TEST(Arena, NamesWhatIsWrongWithAnId) {
  Arena own({1, 2}, 4096, 0);
  Arena others({3, 4}, 4096, 0);
  const ObjectId freed = own.allocate(8);
  own.free(freed);
  own.allocate(8);
  const auto refusal = [&](ObjectId object) { return [&own, object] { (void)own.bytes(object); }; };
  EXPECT_THAT(refusal(freed), ThrowsMessage<Error>(HasSubstr("has freed")));
  EXPECT_THAT(refusal(others.allocate(8)), ThrowsMessage<Error>(HasSubstr("of actor 3.4")));
  EXPECT_THAT(refusal(ObjectId::none), ThrowsMessage<Error>(HasSubstr("none")));
  for (const std::size_t size : {std::size_t{4096}, SIZE_MAX}) {
    EXPECT_THAT([&] { own.allocate(size); }, ThrowsMessage<Error>(HasSubstr("quota of 4")));
  }
}

TEST(Arena, ADamagedImageReachesNothingOutside) {
  std::size_t refusals = 0;
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    SeededRandom random(seed);
    Arena arena({1, 1}, 8192, 0);
    std::vector<ObjectId> ids;
    for (int i = 0; i < 200; ++i) try {
        const std::span<std::byte> image = arena.image();
        if (i > 30) image[random.next() % image.size()] = static_cast<std::byte>(random.next());
        if (ids.size() < 10 || random.next() % 2 == 0)
          ids.push_back(arena.allocate(random.next() % 200));
        const ObjectId picked = ids[random.next() % ids.size()];
        const std::span<std::byte> bytes = arena.bytes(picked);
        ASSERT_TRUE(bytes.data() > arena.room().data() &&
                    bytes.data() + bytes.size() <= arena.room().data() + arena.room().size());
        if (random.next() % 2 == 0) arena.free(picked);
      } catch (const Error&) {
        ++refusals;
      }
  }
  EXPECT_GT(refusals, 300);
}

/// Runs that as an actor's handler.
void in_handler(const std::function<void(Context&)>& body) {
  struct Once {
    void init(Context& context) const { run(context); }
    static void on_message(Context& /*context*/, const actor::Message& /*message*/) {}
    std::function<void(Context&)> run;
  };
  World world({.groups_with_soc = 0,
               .cast = [&](Runtime& runtime, auto...) { runtime.spawn<Once>(1, {}, body); }});
  world.run_for(kMillisecond);
  ASSERT_EQ(world.node(1, Place::host)->status()[0].messages, 1);
  EXPECT_EQ(world.told(Report::Kind::stopped), "");
  // All has been freed.
  EXPECT_LT(actor::Backstage::node_of(*world.node(1, Place::host))
                .directory()
                .find(1)
                ->arena.image()
                .size(),
            512);
}

TEST(SkipList, AgreesWithAMap) {
  in_handler([](Context& context) {
    SeededRandom random(1);
    actor::SkipList list;
    std::map<std::string, std::string> model;
    for (int i = 0; i < 6000; ++i) {
      std::string key(random.next() % 4, 'a');
      for (char& each : key) each = static_cast<char>(random.next() % 9 * 31);
      ASSERT_EQ(list.find(context, bytes_of(key)) != ObjectId::none, model.contains(key));
      if (random.next() % 3 == 0) {
        list.erase(context, bytes_of(key));
        model.erase(key);
        continue;
      }
      const ObjectId node = list.find_or_add(context, bytes_of(key));
      replace(context, actor::SkipList::value_of(context, node),
              object_from(context, bytes_of(model[key] = std::to_string(i))));
    }
    ObjectId node = list.first();
    for (const auto& [key, value] : model) {
      ASSERT_EQ(text_of(actor::SkipList::key_of(context, node)), key);
      ASSERT_EQ(text_of(context.bytes(actor::SkipList::value_of(context, node))), value);
      node = actor::SkipList::after(context, node);
    }
    EXPECT_EQ(node, ObjectId::none);
    list.clear(context);
  });
}

TEST(ObjectIndex, AgreesWithAMap) {
  in_handler([](Context& context) {
    SeededRandom random(1);
    actor::ObjectIndex index;
    std::map<std::uint64_t, ObjectId> model;
    for (int i = 0; i < 10000; ++i) {
      const std::uint64_t key = random.next() % 3000;
      // Three keys have each hash.
      const auto hash = static_cast<std::uint32_t>(SeededRandom(key / 3).next());
      const ObjectId found = index.find(
          context, hash, [&](ObjectId each) { return context.get<std::uint64_t>(each) == key; });
      ASSERT_EQ(found, model[key]);
      if (found == ObjectId::none) {
        index.add(context, hash, model[key] = object_from(context, bytes_in(key)));
      } else if (random.next() % 2 == 0) {
        index.remove(context, hash, found);
        replace(context, model[key]);
      }
    }
    index.clear(context, [&](ObjectId each) { context.free(each); });
  });
}

}  // namespace
}  // namespace offpath::test
