#include "offpath/rendezvous.h"

#include <sys/socket.h>

#include <future>

#include "offpath/channel.h"
#include "side.h"
#include "system/sockets.h"

namespace offpath::test {
namespace {

using namespace std::chrono_literals;

class Meeting : public testing::Test {
 protected:
  /// Joins from another thread while this one admits. Throws what `join` throws.
  PeerId visit(Connector& visitor, const std::string& secret = "open sesame") {
    auto joined = std::async(std::launch::async, [&] {
      return join(visitor, {.port = rendezvous.port(), .secret = secret, .timeout = 60s});
    });
    while (joined.wait_for(0s) != std::future_status::ready) {
      if (const std::optional<PeerId> peer = rendezvous.admit(1ms)) admitted.push_back(*peer);
    }
    return joined.get();
  }

  Side server{open_endpoint("tcp", {.max_peers = 1})};
  Rendezvous rendezvous{*server.endpoint, {.secret = "open sesame", .timeout = 60s}};
  std::vector<PeerId> admitted;
};

TEST_F(Meeting, ACallerWithTheSecretIsConnectedPastStrangers) {
  std::vector<FileDescriptor> strangers;
  SeededRandom random(1);
  for (int i = 0; i < 100; ++i) {
    strangers.push_back(connect_to("127.0.0.1", rendezvous.port(), "", now() + kSecond));
    const std::array noise{random.next(), random.next(), random.next()};
    send(strangers.back().get(), noise.data(), i % sizeof noise, 0);
  }
  Side client(open_endpoint("tcp"));
  server.receive(1, 8);
  client.post({.peer = visit(*client.endpoint), .immediate = 5});
  ASSERT_TRUE(poll_until({&client, &server}, [&] { return !server.received.empty(); }));
  EXPECT_THAT(admitted, testing::ElementsAre(server.received[0].peer));
}

TEST_F(Meeting, ACallerThatCannotBeConnectedLearnsWhy) {
  const auto client = open_endpoint("tcp");
  for (const char* wrong : {"open sesame!", "open sesameopen sesame", "Open sesame"}) {
    EXPECT_THAT([&] { visit(*client, wrong); }, fails_with("the secret is wrong"));
  }
  EXPECT_THAT([&] { visit(*open_channel("tcp")); }, fails_with("same transport"));
  ASSERT_TRUE(poll_until({&server}, [&] { return !rendezvous.admit() && !server.ends.empty(); }));
  EXPECT_TRUE(admitted.empty());
  visit(*client);
  EXPECT_THAT([&] { visit(*client); }, fails_with("max_peers"));
}

TEST_F(Meeting, BadOptionsAndASilentServerAreErrors) {
  EXPECT_THAT([&] { Rendezvous(*server.endpoint, {.secret = "short"}); }, fails_with("8 to 256"));
  const RendezvousOptions taken{
      .port = rendezvous.port(), .secret = "open sesame", .timeout = 50ms};
  EXPECT_THAT([&] { Rendezvous(*server.endpoint, taken); }, fails_with("already in use"));
  EXPECT_THAT([&] { join(*open_endpoint("tcp"), taken); }, fails_with("cannot join 127.0.0.1"));
  RendezvousOptions vacant = taken;
  vacant.port = Rendezvous(*server.endpoint, {.secret = taken.secret}).port();
  EXPECT_THAT([&] { join(*open_endpoint("tcp"), vacant); }, fails_with("nothing listens"));
}

}  // namespace
}  // namespace offpath::test
