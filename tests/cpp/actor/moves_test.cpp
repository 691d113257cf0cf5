/// Delivery, moves, lost nodes and faulty actors, in the simulated world.

#include <gmock/gmock.h>

#include "actor/world.h"

namespace offpath::test {
namespace {

using actor::Context;
using actor::Message;
using actor::ObjectId;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::uint16_t kRelays = 4;
constexpr std::uint16_t kClient = 9;

struct Token {
  std::uint64_t number = 0;
  std::uint64_t hops = 0;
};

/// Passes tokens on at random. It numbers what it sends to each, and throws at any gap or repeat.
struct Relay {
  struct State {
    std::array<std::uint64_t, 64> sent{};
    std::array<std::uint64_t, 64> heard{};
    SeededRandom random{0};
    ObjectId ballast = ObjectId::none;
    std::chrono::nanoseconds last{};
    std::uint64_t alarms = 0;
  };

  static std::size_t slot_of(ActorId id) { return id.group * (kRelays + 1) + id.number; }

  static void init(Context& context, State& own) {
    own.random = SeededRandom(slot_of(context.self()));
    own.ballast = context.allocate(context.self().number * 70'000);
    context.bytes(own.ballast).back() = std::byte{7};
    context.set_alarm(std::chrono::milliseconds(5));
  }

  static void on_alarm(Context& context, State& own) {
    if (context.now() < std::chrono::milliseconds(5) * ++own.alarms) fail("an alarm came early");
    context.set_alarm(std::chrono::milliseconds(5));
  }

  void on_message(Context& context, State& own, const Message& message) const {
    if (message.type == 1) return void(post(context, message.from, 1, own.alarms));
    Bytes padding = message.bytes;
    const Token token = take<Token>(padding).value_or(Token{});
    if (token.number != own.heard[slot_of(message.from)]++) fail("a token is out of turn");
    if (context.bytes(own.ballast).back() != std::byte{7}) fail("an object has changed");
    if (std::exchange(own.last, context.now()) > context.now()) fail("time went back");
    const ActorId next = token.hops == 0
                             ? ActorId{kClient, 0}
                             : ActorId{static_cast<std::uint16_t>(1 + own.random.next() % groups),
                                       static_cast<std::uint16_t>(1 + own.random.next() % kRelays)};
    post(context, next, 0, Token{own.sent[slot_of(next)]++, token.hops - 1}, padding);
  }

  std::uint16_t groups;
};

World::Shape relays(std::uint16_t groups, std::uint64_t seed) {
  return {.groups = groups,
          .groups_with_soc = groups,
          .cast =
              [groups](Runtime& runtime, auto...) {
                for (std::uint16_t i = 1; i <= kRelays; ++i) {
                  runtime.spawn<Relay>(
                      i, {.first = i % 2 == 0 ? Place::host : Place::soc, .moves = false}, groups);
                }
              },
          .seed = seed};
}

/// Sends tokens while actors move. Empty if all came back, each sender's in order.
std::string relay_tokens(const World::Shape& shape, std::size_t moves) {
  World world(shape);
  Runtime& client = world.add_client(kClient);
  std::array<std::uint64_t, 64> sent{};
  std::array<std::uint64_t, 64> heard{};
  const std::vector<std::byte> padding(actor::kMaxMessageBytes - sizeof(Token));
  std::size_t out = 0;
  std::string fault;
  const bool is_done = world.run_until([&] {
    SeededRandom& random = world.random();
    const bool goes_on = world.count(Report::Kind::moved) < moves;
    if (goes_on && random.next() % 20 == 0) world.move_any();
    for (; goes_on && out < 24; ++out) {
      const ActorId to{1, static_cast<std::uint16_t>(1 + random.next() % kRelays)};
      const std::size_t length = random.next() % 100 == 0 ? padding.size() : random.next() % 50;
      client.send(to, 0, bytes_in(Token{sent[to.number]++, 8}), Bytes(padding).first(length));
    }
    for (; const std::optional<Message> back = client.receive({}); --out) {
      Bytes bytes = back->bytes;
      if (take<Token>(bytes).value_or(Token{}).number != heard[Relay::slot_of(back->from)]++) {
        fault = "an answer is out of turn";
      }
    }
    fault += world.told(Report::Kind::stopped) + world.told(Report::Kind::link_lost);
    return out == 0 ? !goes_on : !fault.empty();
  });
  return is_done ? fault : text("{} tokens are lost", out);
}

TEST(Moves, LoseDoubleAndReorderNothingUnderLoad) {
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    World::Shape shape = relays(1 + seed % 2, seed);
    shape.loss = seed % 3 == 0 ? 0 : 0.05;
    shape.threads = 1 + seed / 4;
    EXPECT_EQ(relay_tokens(shape, 40), "") << seed;
  }
}

TEST(Moves, WouldReorderIfTheTargetHeldNothingBack) {
  World::Shape shape = relays(1, 1);
  shape.wiring.holds_back_on_arrival = false;
  EXPECT_THAT(relay_tokens(shape, 40), HasSubstr("out of turn"));
}

TEST(Moves, WorkOverVerbsDatagramsAndDmaRings) {
  for (const auto& [outside, inside] :
       {std::pair("rdma:roce", "doca-dma"), {"rdma-ud:roce", "rdma:roce"}, {"tcp", "tcp"}}) {
    World::Shape shape = relays(1, 1);
    shape.transport = outside;
    shape.partner_transport = inside;
    EXPECT_EQ(relay_tokens(shape, 8), "") << outside;
  }
}

std::optional<Place> place_of(World& world, Place asked, std::uint16_t number) {
  return world.node(1, asked)->status()[number - 1].place;
}

/// Asks until it answers: what is sent while a link is down may be lost.
std::optional<std::uint64_t> alarms_of(World& world, Runtime& client, std::uint16_t number) {
  for (int tries = 0; tries < 10; ++tries) {
    client.send({1, number}, 1);
    if (const auto answer = world.await(client, World::kPatience))
      return answer->as<std::uint64_t>();
  }
  return std::nullopt;
}

TEST(Moves, LeaveTheActorWholeAtTheSourceIfTheTargetDiesBeforeTheCommit) {
  for (const Place target : {Place::host, Place::soc}) {
    const Place source = target == Place::host ? Place::soc : Place::host;
    const std::uint16_t number = target == Place::host ? 3 : 4;
    std::size_t interrupted = 0;
    // One run for each step that the target takes, until it has the actor.
    for (int steps = 0;; steps += 2) {
      World world(relays(1, 5));
      Runtime& client = world.add_client(kClient);
      client.send({1, number}, 0, bytes_in(Token{0, 0}));
      ASSERT_TRUE(world.await(client));
      world.node(1, Place::soc)->move(number, target);
      for (int i = 0; i < steps; ++i) world.step();
      world.kill(1, target);
      const auto has_noticed = [&] {
        return world.told(Report::Kind::link_lost).find("with the") != std::string::npos;
      };
      ASSERT_TRUE(world.run_until(has_noticed));
      if (place_of(world, source, number) != source) break;
      interrupted += world.count(Report::Kind::not_moved);
      const std::optional<std::uint64_t> alarms = alarms_of(world, client, number);
      ASSERT_TRUE(alarms) << steps;
      client.send({1, number}, 0, bytes_in(Token{1, 0}));
      const std::optional<Message> second = world.await(client);
      ASSERT_TRUE(second) << world.told(Report::Kind::stopped);
      EXPECT_EQ(second->as<Token>().value_or(Token{}).number, 1);
      world.run_for(20 * kMillisecond);
      EXPECT_GT(alarms_of(world, client, number), alarms);
    }
    EXPECT_GE(interrupted, 2);
  }
}

TEST(Partners, ANewHostFindsTheActorsOnItsSocAndANewSocHasLostThem) {
  World world(relays(1, 1));
  Runtime& client = world.add_client(kClient);
  world.run_for(100 * kMillisecond);
  world.kill(1, Place::host);
  world.run_for(2 * World::kPatience);
  world.revive(1, Place::host);
  EXPECT_LT(alarms_of(world, client, 2), 60);
  EXPECT_GT(alarms_of(world, client, 1), 60);
  world.kill(1, Place::soc);
  world.revive(1, Place::soc);
  ASSERT_TRUE(world.run_until([&] { return world.count(Report::Kind::stopped) == 4; }));
  EXPECT_THAT(world.told(Report::Kind::stopped),
              HasSubstr("1.3 was stopped: it was lost with its SoC"));
  EXPECT_TRUE(alarms_of(world, client, 2));
}

TEST(Partners, ActorsOnASocThatStaysAwayAreReported) {
  World world(relays(1, 1));
  world.run_for(100 * kMillisecond);
  world.kill(1, Place::soc);
  ASSERT_TRUE(world.run_until([&] { return world.count(Report::Kind::stopped) == 2; }));
  EXPECT_FALSE(world.node(1, Place::host)->send({1, 1}, 0));
  EXPECT_TRUE(world.node(1, Place::host)->send({77, 1}, 0));
  world.run_for(10 * kMillisecond);
  EXPECT_THAT(world.told(Report::Kind::unreachable), HasSubstr("mail for group 77 is dropped"));
}

TEST(Backpressure, AHostCannotQueueWithoutEndForItsSoc) {
  World world(relays(1, 1));
  world.run_for(100 * kMillisecond);
  world.pause(1, Place::soc, World::kPatience / 2);
  const std::vector<std::byte> padding(actor::kMaxMessageBytes);
  EXPECT_TRUE(world.run_until(
      [&] {
        return !world.node(1, Place::host)->send({2, 1}, 0, padding);
      },
      World::kPatience / 2));
}

TEST(Partners, WithDifferentActorsSayWhich) {
  World world({.cast = [](Runtime& runtime, std::uint16_t, Place place) {
    runtime.spawn<Relay>(
        1, {.name = "odd", .quota_bytes = place == Place::soc ? 1U << 20U : 1U << 21U},
        std::uint16_t{1});
  }});
  world.run_for(2 * World::kPatience);
  EXPECT_THAT(world.told(Report::Kind::unreachable),
              HasSubstr("quota_bytes, blocks or restarts of actor 1.1 (odd)"));
  EXPECT_EQ(place_of(world, Place::host, 1), Place::host);
}

/// Notes when a life of it begins on the host, and when one on the SoC hears anything.
struct Witness {
  struct State {};
  void init(Context& context, State& /*own*/) const {
    if (context.place() == Place::host) (*times)[0] = World::time();
  }
  void on_message(Context& context, State& /*own*/, const Message& /*message*/) const {
    if (context.place() == Place::soc) (*times)[1] = World::time();
  }
  std::array<Nanos, 2>* times;
};

TEST(Partners, ASocThatWasGivenUpHearsNothingMoreThanksToItsLease) {
  for (const bool heeds_leases : {true, false}) {
    std::array<Nanos, 2> times{};
    World world({.cast =
                     [&](Runtime& runtime, auto...) {
                       runtime.spawn<Witness>(1, {.moves = false, .restarts = true}, &times);
                     },
                 .wiring = {{}, true, heeds_leases}});
    Runtime& client = world.add_client(kClient);
    world.run_for(50 * kMillisecond);
    world.pause(1, Place::soc, 2 * World::kPatience);
    client.send({1, 1}, 0);
    world.run_for(3 * World::kPatience);
    ASSERT_GT(times[0], 0);
    EXPECT_EQ(times[1] > times[0], !heeds_leases);
  }
}

/// It does the wrong that the message's type names.
struct Culprit {
  struct State {};
  static void on_message(Context& context, State& /*own*/, const Message& message) {
    const std::vector<std::byte> large(actor::kMaxMessageBytes + 1);
    if (message.type == 1) throw std::logic_error("a slip");
    if (message.type == 2) throw 7;
    try {
      if (message.type == 3) context.allocate(1U << 20U);
      if (message.type == 4) (void)context.bytes(message.as<ObjectId>().value_or(ObjectId::none));
      if (message.type == 5) context.send(message.from, 0, large);
      if (message.type == 6) (void)context.get<Token>(context.allocate(8));
    } catch (const Error&) {
      return;
    }
    post(context, message.from, 0, context.allocate(8));
  }
};

TEST(Isolation, AnActorThatBreaksARuleIsStoppedAndReportedAndTheOthersGoOn) {
  const std::array reasons{"it threw: a slip",         "it threw\n",
                           "exceeded its quota of 64", "an object of actor 1.7",
                           "it sent 65537 bytes",      "8 bytes for one of 16"};
  World world({.cast = [](Runtime& runtime, auto...) {
    for (std::uint16_t i = 1; i <= 7; ++i) runtime.spawn<Culprit>(i, {.quota_bytes = 1U << 16U});
  }});
  Runtime& client = world.add_client(kClient);
  for (std::uint16_t i = 1; i <= static_cast<std::uint16_t>(reasons.size()); ++i) {
    client.send({1, 7}, 0);
    const std::optional<Message> others = world.await(client);
    ASSERT_TRUE(others);
    EXPECT_EQ(others->from, (ActorId{1, 7}));
    client.send({1, i}, i, others->bytes);
    client.send({1, i}, 0);
    EXPECT_FALSE(world.await(client, 20 * kMillisecond));
    EXPECT_THAT(world.told(Report::Kind::stopped), HasSubstr(reasons[i - 1]));
    EXPECT_EQ(world.count(Report::Kind::stopped), 2 * i);
    EXPECT_EQ(place_of(world, Place::host, i), std::nullopt);
    EXPECT_FALSE(world.node(1, Place::host)->send({1, i}, 0));
  }
}

TEST(Backpressure, AGroupThatDoesNotReadHoldsItsSendersUpAndLosesNothing) {
  World world(relays(1, 1));
  Runtime& client = world.add_client(kClient);
  const std::vector<std::byte> padding(actor::kMaxMessageBytes - sizeof(Token));
  std::uint64_t sent = 0;
  // The host's program takes nothing yet.
  ASSERT_TRUE(world.run_until([&] {
    return !client.send({1, 0}, 0, bytes_in(Token{sent}), padding) || ++sent == 0;
  }));
  EXPECT_NEAR(sent, 1100, 150);
  world.run_for(World::kPatience);
  EXPECT_THAT(world.told(Report::Kind::crowded), HasSubstr("actor 1.0 does not keep up"));
  for (std::uint64_t i = 0; i < sent; ++i) {
    const std::optional<Message> next = world.await(*world.node(1, Place::host));
    Bytes bytes = next ? next->bytes : Bytes();
    ASSERT_EQ(take<std::uint64_t>(bytes), i);
  }
  EXPECT_EQ(world.count(Report::Kind::link_lost), 0);
}

TEST(Peers, RandomBatchesEndOnlyTheirOwnLink) {
  for (const bool is_partner : {false, true}) {
    World::Shape shape = relays(1, 1);
    World world(shape);
    Runtime& client = world.add_client(kClient);
    world.run_for(20 * kMillisecond);
    if (is_partner) world.kill(1, Place::soc);
    world.run_for(2 * World::kPatience);
    const std::uint16_t port =
        is_partner ? world.node(1, Place::host)->partner_port() : world.node(1, Place::soc)->port();
    const std::size_t batch_bytes = is_partner ? 64U << 10U : 16U << 10U;
    const auto channel = open_channel(
        "shm", {.max_message_bytes = batch_bytes, .timeout = {}, .endpoint = {.max_peers = 2}});
    SeededRandom& random = world.random();
    std::size_t ended = 0;
    for (int round = 0; round < 40; ++round) {
      std::optional<PeerId> peer;
      Joining joining(*channel, {.port = port, .secret = "a test's secret"});
      ASSERT_TRUE(world.run_until([&] { return (peer = joining.advance()).has_value(); }));
      actor::Stream stream(*channel, peer.value_or(0), batch_bytes, is_partner ? 1 : 5, true);
      actor::FrameQueue queue;
      actor::Roster(actor::Backstage::node_of(*world.node(1, Place::host)).directory())
          .say_hello(queue);
      if (!is_partner) queue.clear();
      for (int i = 0; i < 4; ++i) {
        std::array<std::uint64_t, 4> body{random.next() % 3, random.next(), random.next()};
        const auto length = static_cast<std::uint32_t>(random.next() % sizeof body);
        const ActorId about{1,
                            static_cast<std::uint16_t>(random.next() % 2 == 0 ? 2 : random.next())};
        queue.push({about,
                    {5, 1},
                    static_cast<std::uint32_t>(random.next() % 20),
                    length,
                    random.next() % 4 == 0 ? actor::FrameKind{7} : actor::FrameKind::control},
                   bytes_in(body).first(length));
      }
      stream.flush(queue);
      channel->flush();
      const std::size_t before = world.count(Report::Kind::link_lost);
      ended += world.run_until([&] { return world.count(Report::Kind::link_lost) > before; },
                               10 * kMillisecond);
      channel->disconnect(stream.peer());
      std::array<offpath::Message, 64> ignored;
      channel->poll(ignored);
      world.run_for(round < 39 && world.count(Report::Kind::link_lost) > before
                        ? 2 * kMillisecond
                        : 2 * World::kPatience);
    }
    EXPECT_GT(ended, 30);
    EXPECT_TRUE(alarms_of(world, client, 2));
  }
}

TEST(Options, ThatCannotWorkAreRefusedWithTheirNames) {
  const auto opening = [](const actor::RuntimeOptions& options) {
    return [=] { Runtime runtime(options); };
  };
  EXPECT_THAT(opening({.group = 0}), ThrowsMessage<Error>(HasSubstr("group")));
  EXPECT_THAT(opening({.place = Place::soc}), ThrowsMessage<Error>(HasSubstr("partner")));
  EXPECT_THAT(opening({.listen = actor::Address{}}), ThrowsMessage<Error>(HasSubstr("secret")));
  Runtime runtime;
  runtime.spawn<Culprit>(1);
  EXPECT_THAT([&] { runtime.spawn<Culprit>(1); },
              ThrowsMessage<Error>(HasSubstr("actor 1.1 already")));
  EXPECT_THAT([&] { runtime.move(1, Place::soc); }, ThrowsMessage<Error>(HasSubstr("no SoC")));
  runtime.start();
  EXPECT_THAT([&] { runtime.spawn<Culprit>(2); }, ThrowsMessage<Error>(HasSubstr("before start")));
}

}  // namespace
}  // namespace offpath::test
