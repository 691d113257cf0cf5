/// Peers that know the secret, and do not keep to the protocol.

#include "kvs/simulation.h"

namespace offpath::kvs::test {
namespace {

struct Heard {
  Header header;
  Blob body;
};

/// Empty if the connection ends first.
std::optional<Heard> await_kind(Simulation& store, Exchange& stranger, Kind kind) {
  std::optional<Heard> heard;
  store.run_until([&] {
    stranger.flush();
    for (const Arrival& each : stranger.poll()) {
      if (each.what != Arrival::What::message || each.header.kind != kind) continue;
      heard = {each.header, {each.body.begin(), each.body.end()}};
    }
    return heard || !stranger.is_open(PeerId{0});
  });
  return heard;
}

void send_garbage(Exchange& from, SeededRandom& random) {
  constexpr std::array<std::size_t, 8> kLengths{0, 8, 9, 64, 72, 88, 300, 2 * kFrameBytes};
  Blob body(kLengths[random.next() % kLengths.size()]);
  const std::uint64_t mask = random.next() % 2 == 0 ? 0xff : 0x01;
  for (std::byte& each : body) each = static_cast<std::byte>(random.next() & mask);
  auto header = std::bit_cast<Header>(random.next());
  header.kind = static_cast<Kind>(random.next() % 24);
  if (random.next() % 2 == 0) {
    header.detail = body.size();
    header.alternative = static_cast<Alternative>(random.next() % 10);
    header.ticket %= 3;
  }
  from.send(0, header, body);
}

class KvsStranger : public testing::TestWithParam<bool> {
 protected:
  Simulation store_{{.keys = 1000, .memory_bytes = 1U << 20U}};
  Exchange& stranger_ = store_.add_stranger(GetParam());
};

TEST_P(KvsStranger, IsToldWhatIsWrong) {
  const auto refusal_of = [this](Header header, std::size_t body_bytes) {
    header.ticket += 7;
    stranger_.send(0, header, Blob(body_bytes));
    const Heard heard = await_kind(store_, stranger_, Kind::refusal).value_or(Heard{});
    EXPECT_EQ(heard.header.ticket, header.ticket);
    return reason_in(heard.body);
  };
  using testing::HasSubstr;
  EXPECT_THAT(refusal_of({.kind = Kind::hello}, 0), HasSubstr("another release"));
  EXPECT_THAT(refusal_of({.kind = Kind::get, .detail = 9}, 8), HasSubstr("wrong length"));
  EXPECT_THAT(refusal_of({.kind = Kind::get, .detail = 251}, 251), HasSubstr("wrong length"));
  EXPECT_THAT(refusal_of({.kind = Kind::get, .detail = 8}, 9), HasSubstr("wrong length"));
  EXPECT_THAT(refusal_of({.kind = Kind::unlock}, 72), HasSubstr("no such message"));
  EXPECT_THAT(refusal_of({.kind = Kind{200}}, 0), HasSubstr("no such message"));
  EXPECT_THAT(refusal_of({.kind = Kind::ack}, 0), HasSubstr(GetParam() ? "no such" : "nothing to"));
  stranger_.send(0, {.kind = Kind::put}, Blob(kMaxBodyBytes + 1));
  EXPECT_FALSE(await_kind(store_, stranger_, Kind::reply));
}

TEST_P(KvsStranger, CannotWriteToTheStore) {
  stranger_.send(0, {.kind = Kind::hello, .ticket = kWireVersion});
  const Heard welcome =
      await_kind(store_, stranger_, GetParam() ? Kind::soc_welcome : Kind::welcome)
          .value_or(Heard{});
  const RemoteRegion region = stranger_.endpoint().import_region(
      0, Bytes(welcome.body).subspan(GetParam() ? sizeof(SocWelcome) : sizeof(HostWelcome)));
  const Op write{.code = OpCode::write,
                 .local = stranger_.allocate(8).segment(0, 8),
                 .remote_address = region.address,
                 .remote_key = region.key};
  ASSERT_EQ(stranger_.endpoint().post({&write, 1}), 1);
  Completion completion;
  store_.run_until([&] { return stranger_.endpoint().poll({&completion, 1}) == 1; });
  EXPECT_EQ(completion.status, Status::access_denied);
}

TEST_P(KvsStranger, CrashesNothingWithGarbage) {
  StoreClient& client = store_.add_client(Alternative::soc_index_proxy);
  store_.put(client, "a key", "a value");
  SeededRandom random(1);
  std::size_t refusals = 0;
  for (int round = 0; round < 500; ++round) {
    for (int i = 0; i < 4; ++i) send_garbage(stranger_, random);
    stranger_.flush();
    store_.run_for(50 * kMicrosecond);
    for (const Arrival& each : stranger_.poll())
      refusals += each.header.kind == Kind::refusal ? 1 : 0;
  }
  EXPECT_GT(refusals, 1000);
  const Answer answer = store_.get(client, "a key");
  EXPECT_EQ(answer.value, "a value");
  EXPECT_EQ(answer.served_by, Alternative::soc_index_proxy);
}

INSTANTIATE_TEST_SUITE_P(OfHostAndSoc, KvsStranger, testing::Bool());

TEST(KvsStrangers, ThatEnrolAndFallSilentDelayWritesOnlyForALease) {
  Simulation store({.has_soc = false});
  Exchange& stranger = store.add_stranger(false);
  StoreClient& client = store.add_client(Alternative::host_send);
  stranger.send(0, {.kind = Kind::enrol}, bytes_in(SocAddress{}));
  ASSERT_TRUE(await_kind(store, stranger, Kind::enrolled));
  const auto time_to_put = [&] {
    const Nanos start = Simulation::time();
    EXPECT_EQ(store.put(client, "key", "value"), Outcome::ok);
    return Simulation::time() - start;
  };
  // A SoC may take long to set up its DMA, and has no copy meanwhile.
  store.run_for(15 * kTerm);
  EXPECT_LT(time_to_put(), kTerm / 4);
  stranger.send(0, {.kind = Kind::ack, .ticket = 1});
  ASSERT_TRUE(await_kind(store, stranger, Kind::images));
  EXPECT_THAT(time_to_put(), testing::AllOf(testing::Gt(kTerm / 2), testing::Lt(2 * kTerm)));
}

TEST(KvsStrangers, ThatEnrolWithGarbageForDmaOrSendHalfAHeaderAreRefused) {
  Simulation store({.has_soc = false});
  Exchange& stranger = store.add_stranger(false);
  SeededRandom random(1);
  for (std::size_t length = 1; length < 100; ++length) {
    Blob offer(length);
    for (std::byte& each : offer) each = static_cast<std::byte>(random.next());
    stranger.send(0, {.kind = Kind::enrol}, bytes_in(SocAddress{}), offer);
    ASSERT_TRUE(await_kind(store, stranger, Kind::refusal));
  }
  const Op half{.local = stranger.allocate(4).segment(0, 4)};
  ASSERT_EQ(stranger.endpoint().post({&half, 1}), 1);
  const Heard heard = await_kind(store, stranger, Kind::refusal).value_or(Heard{});
  EXPECT_EQ(reason_in(heard.body), "the message is shorter than a header");
}

/// Welcomes its one peer properly, to memory full of garbage, and then says nothing sensible.
class FalseHost {
 public:
  explicit FalseHost(std::uint64_t seed) : random_(seed) {
    for (std::byte& each : region_.bytes) each = static_cast<std::byte>(random_.next());
    // Whole buckets, whose slots lead anywhere.
    for (Bucket& bucket :
         std::span(reinterpret_cast<Bucket*>(region_.bytes.data()), kGeometry.buckets())) {
      bucket.locked = 0;
      for (Slot& slot : bucket.slots) {
        slot.tag = tag_of(packet::hash_of("key", kGeometry.seed));
        if (seed % 2 == 0) slot = {slot.first % 300U, slot.granules % 40U, slot.tag};
      }
      bucket.seal(kGeometry.seed);
    }
  }

  [[nodiscard]] RendezvousOptions address() const {
    return {.port = door_.port(), .secret = kSecret};
  }

  void step() {
    door_.tend(time_ += kMillisecond);
    for (const Arrival& each : exchange_.poll()) {
      if (each.header.kind == Kind::hello) {
        exchange_.send(0, {.kind = Kind::welcome},
                       bytes_in(HostWelcome{kGeometry, kTerm, 0, 0, 1, {}}), region_.descriptor);
      } else if (each.header.kind == Kind::enrol) {
        exchange_.send(0, {.kind = Kind::enrolled}, bytes_in(Enrolment{1, 0}));
        is_babbling_ = true;
      } else {
        is_babbling_ = true;
      }
    }
    if (is_babbling_) send_garbage(exchange_, random_);
    exchange_.flush();
  }

 private:
  static constexpr Geometry kGeometry{1, 4096, 4};

  SeededRandom random_;
  Exchange exchange_{{}, kServerPeers, 16, {}};
  Region region_ = exchange_.allocate(kGeometry.bytes(), {.read = true});
  Door door_{exchange_, {.secret = kSecret}};
  Nanos time_ = 0;
  bool is_babbling_ = false;
};

TEST(KvsFalseHost, EndsItsClientAndItsSocAndCrashesNeither) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    FalseHost host(seed);
    StoreClient client({.host = host.address(), .window = 3});
    while (!client.advance_connecting()) host.step();
    for (; client.is_connected(); host.step()) {
      std::ignore = client.start_get("key", 0);
      client.poll();
    }
    FalseHost other(seed);
    SocShard soc(
        {.host = other.address(), .listen = {.secret = kSecret}, .memory_bytes = 1U << 16U},
        other.address().port);
    const auto run = [&] {
      for (;; other.step()) soc.step();
    };
    EXPECT_THAT(run, offpath::test::fails_with("the host "));
  }
}

}  // namespace
}  // namespace offpath::kvs::test
