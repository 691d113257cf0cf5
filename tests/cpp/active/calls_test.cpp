#include <set>

#include "active/trio.h"
#include "allocations.h"
#include "offpath/channel.h"

namespace offpath::active {
namespace {

using testing::ElementsAre;

/// The host has regions 1 to 3 and the SoC 4 and 5. The function may use all but 3 and 5, and only
/// read 2.
struct Errands : Trio {
  static constexpr std::size_t kBytes = 256;

  explicit Errands(const std::string& name = "shm") : Trio(name) {
    for (RegionId id = 1; id <= 5; ++id) {
      const Exposure exposure = id == 1   ? Exposure::read_and_write
                                : id == 4 ? Exposure::read
                                          : Exposure::none;
      regions[id] = registries[id / 4].add_region(id, kBytes, exposure);
      std::ranges::fill(regions[id].subspan(16), std::byte{id});
    }
    registries[0].load(1, function, grant);
  }

  [[nodiscard]] std::uint64_t word(RegionId id, std::size_t offset) const {
    Bytes rest = regions[id].subspan(offset);
    return take<std::uint64_t>(rest).value_or(0);
  }

  Function function{object_named("errand")};
  Grant grant{{1, 2, 4, 9}, {1, 4}, {1, 4}};
  std::array<std::span<std::byte>, 6> regions;
};

TEST(Calls, ReachEachRegionFromEachPlaceOverEachTransport) {
  for (const char* name : {"shm", "tcp", "rdma:roce", "rdma:infiniband+dma"}) {
    Errands trio(name);
    trio.start();
    for (const Place place : Trio::kEverywhere) {
      for (const RegionId id : {1, 4}) {
        SCOPED_TRACE(text("{} {} {}", name, name_of(place), id));
        const std::uint64_t mark = 100 + static_cast<std::uint64_t>(place);
        EXPECT_EQ(trio.ask(place, {ERRAND_WRITE, id, 0, 16, 0, 0, {mark, 5}}).value, 7);
        EXPECT_EQ(trio.ask(place, {ERRAND_CAS, id, 0, 0, 1, 99, {}}).words.at(0), mark);
        EXPECT_EQ(trio.ask(place, {ERRAND_CAS, id, 0, 0, 1, mark, {}}).words.at(0), mark);
        const Answer added = trio.ask(place, {ERRAND_FAA, id, 8, 0, 3, 0, {}});
        EXPECT_EQ(added.place, id == 1 ? Place::host : Place::soc) << "atomics go to the owner";
        const Answer read = trio.ask(place, {ERRAND_READ, id, 0, 17, 0, 0, {}});
        EXPECT_THAT(read.words, ElementsAre(1, 8, id, 0, 0, 0, 0, 0));
        const bool is_beyond_dma = trio.options[0].dma && id == 4 && place == Place::host;
        EXPECT_EQ(read.place, is_beyond_dma ? Place::soc : place);
      }
    }
    EXPECT_EQ(trio.ask(Place::client, {ERRAND_READ, 2, 16, 8, 0, 0, {}}).place, Place::host)
        << "it is not exposed";
  }
}

TEST(Calls, GoBackAndForthBetweenTheOwnersOfAtomicsAndLoseNoCount) {
  Errands trio;
  trio.registries[0].load(1, trio.function, {{3}, {4}, {3, 4}});
  trio.start();
  std::vector<std::uint64_t> tags;
  for (std::size_t i = 0; i < 600; ++i) {
    const Place place = Trio::kEverywhere[i % 3];
    const errand moves{ERRAND_MOVE, 3, 0, 5, 0, 0, {}};
    tags.push_back(trio.begin(place, 1, bytes_in(moves), i % 2 == 0 ? place : Place::client));
  }
  std::set<std::uint64_t> last_counts;
  for (const std::uint64_t tag : tags) last_counts.insert(trio.await(tag).words.at(0));
  EXPECT_EQ(last_counts.size(), 600);
  EXPECT_THAT((std::array{trio.word(3, 0), trio.word(4, 0)}), ElementsAre(3000, 6000));
}

TEST(Calls, WaitForRoomOnAChannelWhoseSendsCompleteLate) {
  Errands trio("rdma:roce");
  trio.start();
  const errand read{ERRAND_READ, 2, 16, 8, 0, 0, {}};
  std::vector<std::uint64_t> tags;
  for (std::size_t i = 0; i < 3000; ++i)
    tags.push_back(trio.begin(Trio::kEverywhere[i % 3], 1, bytes_in(read)));
  for (const std::uint64_t tag : tags) ASSERT_EQ(trio.await(tag).outcome, Outcome::ok);
}

TEST(Calls, OfAFaultyFunctionEndCleanlyEverywhere) {
  Errands trio;
  trio.start();
  const std::vector<std::pair<errand, Outcome>> faulty{
      {{ERRAND_READ, 3, 0, 8, 0, 0, {}}, Outcome::denied},
      {{ERRAND_WRITE, 2, 0, 8, 0, 0, {}}, Outcome::denied},
      {{ERRAND_FAA, 2, 0, 0, 1, 0, {}}, Outcome::denied},
      {{ERRAND_READ, 257, 0, 8, 0, 0, {}}, Outcome::fault},
      {{ERRAND_READ, 9, 0, 8, 0, 0, {}}, Outcome::out_of_bounds},
      {{ERRAND_READ, 1, Errands::kBytes - 7, 8, 0, 0, {}}, Outcome::out_of_bounds},
      {{ERRAND_WRITE, 4, UINT64_MAX - 3, 8, 0, 0, {}}, Outcome::out_of_bounds},
      {{ERRAND_CAS, 1, 4, 0, 0, 0, {}}, Outcome::out_of_bounds},
      {{ERRAND_READ, 1, 0, 65, 0, 0, {}}, Outcome::fault},
      {{ERRAND_DIVIDE, 0, 0, 0, 0, 0, {}}, Outcome::fault},
      {{ERRAND_FOREVER, 1, 0, 0, 0, 0, {}}, Outcome::out_of_steps}};
  for (const Place place : Trio::kEverywhere) {
    for (const auto& [what, outcome] : faulty) {
      EXPECT_STREQ(describe(trio.ask(place, what).outcome), describe(outcome))
          << what.what << ' ' << what.region;
    }
    for (const FunctionId absent : {2, 5000})
      EXPECT_EQ(trio.ask(place, errand{}, absent).outcome, Outcome::no_function);
    for (const std::size_t size : {sizeof(errand) + 1, std::size_t{100'000}}) {
      EXPECT_EQ(trio.ask(place, 1, Blob(size)).outcome, Outcome::bad_message);
    }
    EXPECT_EQ(trio.ask(place, {ERRAND_READ, 1, 16, 64, 0, 0, {}}).words.at(7), 0x0101010101010101);
    EXPECT_THAT(trio.ask(place, 1, bytes_in(std::uint64_t{ERRAND_SHOW})).words, testing::Each(0))
        << "the last call shows";
  }
}

TEST(Calls, AllocateNothing) {
  Errands trio;
  trio.start();
  const errand read{ERRAND_READ, 1, 0, 8, 0, 0, {}};
  for (const Place place : Trio::kEverywhere) trio.ask(place, read);
  // The first status tells of the load, and so the function is fetched again.
  for (const Nanos end = now() + 3 * Steering::kWindow; now() < end;) trio.poll();
  for (const Place place : Trio::kEverywhere) trio.ask(place, read);
  std::size_t quiet = 0;
  for (std::size_t i = 0; i < 300; ++i) {
    const std::size_t before = allocations();
    ASSERT_TRUE(trio.client().call(Trio::kEverywhere[i % 3], 1, bytes_in(read)));
    while (trio.nodes[0]->poll(), trio.nodes[1]->poll(), trio.client().poll().empty()) {
    }
    quiet += allocations() == before ? 1 : 0;
  }
  EXPECT_GT(quiet, 200) << "only the look for new callers may, once a millisecond";
}

TEST(Registry, LoadsReplacesAndUnloadsUnderTraffic) {
  Errands trio;
  trio.start();
  const errand moves{ERRAND_MOVE, 3, 0, 10, 0, 0, {}};
  const auto settles_on = [&](Outcome outcome) {
    return trio.poll_until([&] {
      return std::ranges::all_of(Trio::kEverywhere, [&](Place it) {
        return trio.ask(it, {ERRAND_READ, 1, 0, 8, 0, 0, {}}, 7).outcome == outcome;
      });
    });
  };
  for (int round = 0; round < 5; ++round) {
    trio.registries[0].load(7, trio.function, {{1, 3}, {4}, {3, 4}});
    for (const Place place : Trio::kEverywhere)
      EXPECT_EQ(trio.ask(place, {ERRAND_SHOW, 0, 0, 0, 0, 0, {}}, 7).value, 7);
    EXPECT_TRUE(settles_on(Outcome::ok));
    const std::uint64_t count = trio.word(3, 0);
    const std::uint64_t begun = trio.begin(Place::soc, 7, bytes_in(moves));
    trio.poll_until([&] { return trio.word(3, 0) > count; });
    trio.registries[0].load(7, trio.function, {});
    EXPECT_EQ(trio.await(begun).outcome, Outcome::ok) << "it ends as it began";
    EXPECT_TRUE(settles_on(Outcome::denied));
    trio.registries[0].unload(7);
    EXPECT_TRUE(settles_on(Outcome::no_function));
  }
}

TEST(Links, EveryCallEndsWhenTheSocDiesAndItIsUsedAgainWhenItReturns) {
  Errands trio;
  trio.options[2].steering.shares = {0, 1, 0};
  trio.start();
  const errand read{ERRAND_READ, 1, 0, 8, 0, 0, {}};
  const std::uint64_t tag = trio.begin(Place::soc, 1, bytes_in(read));
  trio.nodes[1].reset();
  EXPECT_EQ(trio.await(tag).outcome, Outcome::unreachable);
  EXPECT_TRUE(trio.poll_until([&] { return trio.client().place_for(3) == Place::host; }));
  EXPECT_THAT(trio.client().problem(), testing::HasSubstr("cannot reach the SoC"));
  EXPECT_EQ(trio.ask(Place::client, {ERRAND_READ, 4, 0, 8, 0, 0, {}}).outcome,
            Outcome::unreachable);
  trio.open(Place::soc);
  trio.await_links();
  EXPECT_EQ(trio.ask(Place::soc, read).place, Place::soc);
}

TEST(Links, ThatCannotWorkSayWhy) {
  const auto problem_after = [](const std::function<void(Errands&)>& spoil, const char* reason) {
    Errands trio;
    spoil(trio);
    for (const Place place : {Place::host, Place::soc}) trio.open(place);
    EXPECT_TRUE(trio.poll_until([&] {
      return trio.nodes[1]->problem().find(reason) != std::string::npos;
    })) << trio.nodes[1]->problem();
  };
  problem_after([](Errands& trio) { trio.options[1].soc_secret = Trio::kSecret; },
                "soc_secret differs");
  problem_after([](Errands& trio) { trio.registries[1].add_region(2, 8); },
                "both the host and the SoC have a region 2");
}

TEST(Forgeries, ReachNothingOutsideTheGrant) {
  for (const Place target : {Place::host, Place::soc}) {
    Errands trio;
    trio.registries[0].load(2, trio.function, {.reads = {3}, .runs_on_clients = false});
    trio.start();
    EXPECT_EQ(trio.ask(Place::client, {ERRAND_READ, 3, 0, 8, 0, 0, {}}, 2).value, 7);
    const auto channel = open_channel("shm", {kMaxMessageBytes, Links::kMostCalls + 3, {}});
    Joining joining(*channel, {.port = trio.options[static_cast<std::size_t>(target)].listen.port,
                               .secret = Trio::kSecret});
    std::optional<PeerId> peer;
    ASSERT_TRUE(trio.poll_until([&] { return peer || (peer = joining.advance()); }));
    const auto exchange = [&](Bytes message) {
      EXPECT_EQ(channel->request(peer.value_or(0), message), Sent::yes);
      std::array<Message, 1> reply;
      for (const Nanos end = deadline_after(60 * kSecond);
           channel->poll(reply) == 0 && now() < end;)
        trio.poll();
      EXPECT_EQ(reply[0].kind, Message::Kind::reply);
      return reply[0].bytes;
    };
    Draft draft;
    exchange(draft.of({.kind = Kind::hello}, bytes_in(Hello{Place::client, target})));
    SeededRandom random(1);
    const auto below = [&](std::uint64_t count) {
      return random.next() % 16 == 0 ? random.next() : random.next() % count;
    };
    std::map<std::size_t, std::size_t> outcomes;
    for (int round = 0; round < 6000; ++round) {
      const auto generation = static_cast<std::uint16_t>(1 + below(2));
      const Header header{
          .kind = random.next() % 8 == 0 ? static_cast<Kind>(random.next() % 10) : Kind::suspended,
          .number = generation,
          .amount = static_cast<std::uint32_t>(below(3))};
      const std::array<std::uint64_t, 5> forged{
          generation | below(64) << 32U,
          (random.next() % 4 == 0 ? kNothingPending : below(7)) ^ below(7) << 8U ^
              below(120) << 16U ^ (below(3) * 8) << 32U ^ below(12) << 48U,
          below(35) * 8, below(4), 0};
      const errand state{below(8), below(7), below(300), below(70), below(3), 0, {}};
      const Bytes whole = draft.of(header, bytes_in(forged), bytes_in(state));
      // Function 2 may read region 3 for one that calls it from its start.
      if (header.kind == Kind::call && header.number == 2) continue;
      Bytes reply = exchange(
          whole.first(random.next() % 16 == 0 ? random.next() % whole.size() : whole.size()));
      for (const char* secret : {"\3\3\3\3\3\3", "\5\5\5\5\5\5"})
        ASSERT_EQ(text_of(reply).find(secret), std::string::npos) << round;
      const Header answer = take<Header>(reply).value_or(Header{});
      if (answer.kind == Kind::result) ++outcomes[answer.number & 0xffU];
    }
    EXPECT_EQ(outcomes.size(), 7) << "all but unreachable and busy";
    EXPECT_GT(outcomes[0], 100);
    for (const RegionId id : {2, 3, 5}) {
      EXPECT_THAT(text_of(trio.regions[id]),
                  std::string(16, '\0') + std::string(Errands::kBytes - 16, static_cast<char>(id)));
    }
    EXPECT_NE(text_of(trio.regions[1]),
              std::string(16, '\0') + std::string(Errands::kBytes - 16, 1));
  }
}

}  // namespace
}  // namespace offpath::active
