/// The two applications against `std::map`, wherever and however their steps run.

#include "active/trio.h"
#include "driver/application.h"
#include "tree/tree_writer.h"

namespace offpath::active {
namespace {

/// Calls `play(trio, place)` after `prepare(trio)`: in each place and then with a move after every
/// step, by each engine.
template <class Prepare, class Play>
void in_every_way(Prepare prepare, Play play) {
  for (const bool interprets : {false, true}) {
    for (const bool moves : {false, true}) {
      Trio trio(interprets ? "rdma:roce+dma" : "shm");
      SeededRandom random(1);
      std::size_t moved = 0;
      trio.wiring.interprets = interprets;
      if (moves)
        trio.wiring.itinerary = [&] { return ++moved, Trio::kEverywhere[random.next() % 3]; };
      prepare(trio);
      trio.start();
      for (const Place place : Trio::kEverywhere) play(trio, place);
      EXPECT_EQ(moved > 500, moves);
    }
  }
}

TEST(HashTable, AgreesWithAMap) {
  const Application table{.keys = 300, .log_items = 4096};
  std::map<std::uint64_t, std::vector<std::uint64_t>> reference;
  Requests requests(table, 1);
  SeededRandom random(2);
  in_every_way(
      [&](Trio& trio) {
        reference.clear();
        table.install(trio.registries[0], {{"hash_get", object_named("hash_get")},
                                           {"hash_put", object_named("hash_put")}});
      },
      [&](Trio& trio, Place place) {
        for (int i = 0; i < 400; ++i) {
          Requests::Request request;
          const bool writes = random.next() % 3 == 0;
          requests.compose(request, random.next() % table.keys, writes);
          const Answer answer = trio.ask(place, request.function, request.bytes());
          ASSERT_EQ(answer.outcome, Outcome::ok);
          auto& known = reference[request.record];
          if (writes)
            known.assign(std::begin(request.state.item.value), std::end(request.state.item.value));
          if (!writes) {
            ASSERT_EQ(answer.words, known) << request.record;
          }
        }
      });
}

TEST(HashTable, GivesTheLatestValueOrNoneWhenPutsRaceAndTheLogGoesRound) {
  const Application table{.keys = 1, .log_items = 16};
  Trio trio;
  SeededRandom random(1);
  trio.wiring.itinerary = [&] { return Trio::kEverywhere[random.next() % 3]; };
  table.install(trio.registries[0],
                {{"hash_get", object_named("hash_get")}, {"hash_put", object_named("hash_put")}});
  trio.start();
  Requests requests(table, 1);
  std::map<std::uint64_t, std::vector<std::uint64_t>> latest;
  std::array<std::size_t, 2> gets{};
  for (int round = 0; round < 300; ++round) {
    std::map<std::uint64_t, std::vector<std::uint64_t>> racing;
    std::vector<std::uint64_t> tags;
    Requests::Request request;
    for (int i = 0; i < 4; ++i) {
      requests.compose(request, random.next() % 12, true);
      racing[request.record].push_back(request.state.item.value[1]);
      tags.push_back(trio.begin(Trio::kEverywhere[i % 3], request.function, request.bytes()));
    }
    for (const std::uint64_t tag : tags) ASSERT_EQ(trio.await(tag).outcome, Outcome::ok);
    for (const auto& [record, values] : racing) latest[record] = values;
    requests.compose(request, random.next() % 12, false);
    const Answer answer = trio.ask(Place::client, request.function, request.bytes());
    ++gets.at(answer.value);
    if (answer.value == HASH_FOUND) {
      ASSERT_THAT(latest[request.record], testing::Contains(answer.words.at(1)));
    }
  }
  EXPECT_THAT(gets, testing::Each(testing::Gt(50)));
}

TEST(Tree, AgreesWithAMapWhileItSplitsUnderTheLookUps) {
  std::map<std::uint64_t, std::uint64_t> reference;
  std::optional<TreeWriter> tree;
  SeededRandom random(3);
  const auto add = [&](std::uint64_t key) {
    if (!reference.contains(key)) tree->put(key, reference[key] = random.next());
  };
  in_every_way(
      [&](Trio& trio) {
        reference.clear();
        tree.emplace(trio.registries[0].add_region(TREE_REGION, TreeWriter::bytes_for(40'000),
                                                   Exposure::read));
        trio.registries[0].load(1, Function(object_named("btree_lookup")),
                                {.reads = {TREE_REGION}});
        for (const std::uint64_t key : {std::uint64_t{0}, TREE_NO_KEY - 1}) add(key);
      },
      [&](Trio& trio, Place place) {
        for (int i = 0; i < 150; ++i) {
          const auto near = reference.lower_bound(i % 10 == 0 ? -(i % 3) : random.next() >> 8U);
          const std::uint64_t key =
              near == reference.end() ? TREE_NO_KEY : near->first + (i % 4 == 0 ? 1 : 0);
          const bool is_there = reference.contains(key);
          const std::uint64_t tag = trio.begin(place, 1, bytes_in(key));
          // Just below the key, so that it moves right.
          for (int polls = 0; !trio.answers.contains(tag) && polls < 4; ++polls, trio.poll()) {
            for (int more = 0; more < 12; ++more)
              add(key > 1U << 30U && more % 2 == 0 ? key - 2 - random.next() % 1'000'000
                                                   : random.next() >> 8U);
          }
          const Answer answer = trio.await(tag);
          ASSERT_EQ(answer.outcome, Outcome::ok);
          ASSERT_EQ(answer.words,
                    is_there ? std::vector{reference[key]} : std::vector<std::uint64_t>())
              << key;
        }
        EXPECT_TRUE(place != Place::client || tree->levels() == 3);
      });
}

TEST(Tree, NeverAnswersFromATornNode) {
  Trio trio;
  const std::span<std::byte> region =
      trio.registries[0].add_region(TREE_REGION, TreeWriter::bytes_for(1));
  trio.registries[0].load(1, Function(object_named("btree_lookup")), {.reads = {TREE_REGION}});
  trio.start();
  TreeWriter tree(region);
  for (std::uint64_t key = 40; key > 1; --key) tree.put(key, 100 + key);
  const Blob before(region.begin(), region.begin() + sizeof(tree_node));
  tree.put(1, 101);
  const Blob after(region.begin(), region.begin() + sizeof(tree_node));
  for (std::size_t cut = 0; cut <= sizeof(tree_node); cut += 64) {
    copy_to(Bytes(before).subspan(cut), copy_to(Bytes(after).first(cut), region.data()));
    const Answer answer = trio.ask(Place::host, 1, bytes_in(std::uint64_t{20}));
    EXPECT_TRUE(answer.outcome == Outcome::out_of_steps || answer.words.at(0) == 120) << cut;
  }
}

}  // namespace
}  // namespace offpath::active
