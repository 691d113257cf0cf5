#include "channel/channel.h"

#include <map>

#include "conformance/fixture.h"
#include "transport/impaired.h"
#include "transport/model_clock.h"

namespace offpath::test {
namespace {

Nanos fake_time = 0;
Nanos fake_clock() noexcept { return fake_time; }

Blob bytes_for(std::uint64_t tag, std::size_t longest) {
  SeededRandom random(tag);
  Blob bytes(random.next() % (longest + 1));
  for (std::byte& each : bytes) each = static_cast<std::byte>(random.next());
  return bytes;
}

/// A message whose bytes outlive the next poll.
struct Kept : Message {
  Blob copy;
};

struct Party {
  std::unique_ptr<Channel> channel;
  std::deque<Kept> inbox{};
  PeerId peer = 0;
  ModelClock* model = nullptr;

  void poll() {
    std::array<Message, 5> some;
    for (const Message& each : std::span(some).first(channel->poll(some))) {
      inbox.push_back({each, Blob(each.bytes.begin(), each.bytes.end())});
    }
  }
};

class Channels : public OnDoubles {
 protected:
  static constexpr std::size_t kLongest = 1000;

  static Party open(bool is_near, double loss = 0, std::size_t window = 8) {
    const ChannelOptions options{.max_message_bytes = kLongest,
                                 .window = window,
                                 .endpoint = is_near ? under_test.near : under_test.far};
    auto endpoint = open_endpoint(under_test.transport, endpoint_options_for(options));
    ModelClock* const model = PollerClock(*endpoint).model();
    if (loss > 0 && endpoint->capabilities().sends) {
      endpoint = impair(std::move(endpoint), {.loss = loss, .seed = is_near ? 1U : 2U}, 64);
    }
    return {.channel = channel_on(std::move(endpoint), options, fake_clock), .model = model};
  }

  void connect_parties(double loss = 0) {
    near = open(true, loss);
    far = open(false, loss);
    reconnect();
  }

  void reconnect() {
    const Handshake offer = far.channel->offer();
    const Handshake answer = near.channel->accept(offer.blob);
    far.channel->complete(offer.peer, answer.blob);
    near.peer = answer.peer;
    far.peer = offer.peer;
  }

  /// The channels' clock moves by `step` for each round of polls; on a model, only as that moves.
  bool until(const std::function<bool()>& done, Nanos step = 0) {
    Nanos seen = 0;
    return poll_until({}, [&] {
      if (near.model == nullptr || near.model->now() > seen) fake_time += step;
      if (near.model != nullptr) seen = near.model->now();
      for (Party* party : {&near, &far}) {
        if (party->channel) party->poll();
      }
      return done();
    });
  }

  /// Both ask at once, and answer late and in any order. An answer is its request backwards.
  void converse(std::uint64_t count, Nanos step) {
    struct Tally {
      std::uint64_t asked = 0, answered = 0, served = 0;
      std::vector<Kept> owed;
    };
    std::map<Party*, Tally> tallies{{&near, {}}, {&far, {}}};
    SeededRandom random(5);
    const auto take_turn = [&](Party& party, Tally& tally) {
      while (tally.asked < count &&
             party.channel->request(party.peer, bytes_for(tally.asked, kLongest), tally.asked) ==
                 Sent::yes) {
        ++tally.asked;
      }
      for (Kept& message : std::exchange(party.inbox, {})) {
        std::reverse(message.copy.begin(), message.copy.end());
        if (message.kind == Message::Kind::request) {
          tally.owed.push_back(message);
          continue;
        }
        ASSERT_EQ(message.kind, Message::Kind::reply);
        ASSERT_EQ(message.copy, bytes_for(message.tag, kLongest));
        ++tally.answered;
      }
      std::erase_if(tally.owed, [&](const Kept& request) {
        if (random.fraction() < 0.5) return false;
        EXPECT_EQ(party.channel->reply(request, request.copy), Sent::yes);
        return ++tally.served > 0;
      });
    };
    ASSERT_TRUE(until(
        [&] {
          for (auto& [party, tally] : tallies) take_turn(*party, tally);
          return HasFailure() ||
                 (tallies[&near].answered == count && tallies[&far].answered == count);
        },
        step));
    EXPECT_EQ(tallies[&near].served, count);
    EXPECT_EQ(tallies[&far].served, count);
  }

  Party near, far;
};

TEST_F(Channels, BothEndsGetEveryReplyThroughManyLapsOfAnyRing) {
  connect_parties();
  converse(400, 10 * kMicrosecond);
}

TEST_F(Channels, WithAThirdOfAllSendsLostEachRequestIsServedOnce) {
  connect_parties(0.33);
  converse(60, kMillisecond);
}

TEST_F(Channels, WhatCannotBeSentIsRefused) {
  connect_parties();
  EXPECT_EQ(near.channel->request(near.peer, Blob(kLongest + 1)), Sent::too_long);
  EXPECT_EQ(near.channel->request(5, {}), Sent::no);
  for (int i = 0; i < 8; ++i) ASSERT_EQ(near.channel->request(near.peer, {}), Sent::yes);
  EXPECT_EQ(near.channel->request(near.peer, {}), Sent::busy);
  ASSERT_TRUE(until([&] { return !far.inbox.empty(); }));
  EXPECT_EQ(far.channel->reply(far.inbox[0], Blob(kLongest + 1)), Sent::too_long);
  EXPECT_EQ(far.channel->reply(far.inbox[0], {}), Sent::yes);
  EXPECT_EQ(far.channel->reply(far.inbox[0], {}), Sent::no);
}

TEST_F(Channels, AnIdleConnectionLivesAndASilentPeerFailsWhatWasAsked) {
  connect_parties();
  const Nanos later = fake_time + 25 * kSecond;
  ASSERT_TRUE(until([&] { return fake_time > later; }, 20 * kMillisecond));
  ASSERT_TRUE(near.inbox.empty() && far.inbox.empty());
  const Party frozen = std::exchange(far, {});
  ASSERT_EQ(near.channel->request(near.peer, {}, 77), Sent::yes);
  ASSERT_TRUE(until([&] { return near.inbox.size() == 2; }, 20 * kMillisecond));
  EXPECT_EQ(near.inbox[0].kind, Message::Kind::failed);
  EXPECT_EQ(near.inbox[0].tag, 77);
  EXPECT_EQ(near.inbox[1].kind, Message::Kind::disconnect);
  EXPECT_EQ(near.inbox[1].status, Status::peer_lost);
}

TEST_F(Channels, APeerThatPollsOnlyOnceASecondIsNotLost) {
  connect_parties();
  for (int round = 0; round < 1500; ++round) {
    fake_time += 20 * kMillisecond;
    near.poll();
    if (round % 50 != 0) continue;
    // Real time, for a real network.
    poll_until(
        {}, [&] { return far.poll(), near.poll(), false; }, 10 * kMillisecond);
  }
  EXPECT_TRUE(near.inbox.empty() && far.inbox.empty());
}

TEST_F(Channels, AReplyMeantForAnEarlierPeerDoesNotReachTheNext) {
  connect_parties();
  ASSERT_EQ(near.channel->request(near.peer, {}), Sent::yes);
  ASSERT_TRUE(until([&] { return far.inbox.size() == 1; }));
  near.channel->disconnect(near.peer);
  far.channel->disconnect(far.peer);
  ASSERT_TRUE(until([&] { return near.inbox.size() == 2 && far.inbox.size() == 2; }));
  reconnect();
  ASSERT_EQ(near.channel->request(near.peer, {}), Sent::yes);
  ASSERT_TRUE(until([&] { return far.inbox.size() == 3; }));
  ASSERT_EQ(far.inbox[2].peer, far.inbox[0].peer);
  EXPECT_EQ(far.channel->reply(far.inbox[0], {}), Sent::no);
  EXPECT_EQ(far.channel->reply(far.inbox[2], {}), Sent::yes);
}

TEST_F(Channels, EndsThatDisagreeAreRefused) {
  const Blob offer = open(false, 0, 4).channel->offer().blob;
  EXPECT_THAT([&] { open(true).channel->accept(offer); }, fails_with("window 8 and 4"));
  EXPECT_THAT([] { open(true, 0, 2000); }, fails_with("window"));
  const ChannelOptions huge{.max_message_bytes = 1U << 20U, .window = 1024};
  EXPECT_THAT([&] { open_channel(under_test.transport, huge); }, fails_with("limit is 4096 MiB"));
}

}  // namespace
}  // namespace offpath::test
