/// A `tcp` endpoint against callers that do not keep to the protocol, on loopback.

#include <arpa/inet.h>
#include <sys/socket.h>

#include "side.h"
#include "system/handles.h"
#include "transport/tcp/wire.h"

namespace offpath::tcp {
namespace {

using namespace test;

class Caller {
 public:
  explicit Caller(const Address& address) {
    const sockaddr_in where{AF_INET, htons(address.port), {htonl(INADDR_LOOPBACK)}, {}};
    connected_ =
        ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&where), sizeof where) == 0;
  }

  [[nodiscard]] bool connected() const { return connected_; }

  template <class T>
  void say(const T& value) const {
    send(socket_.get(), &value, sizeof value, MSG_NOSIGNAL);
  }

  /// Waits for one byte, or for the end.
  [[nodiscard]] bool hears_anything() const {
    char byte = 0;
    return recv(socket_.get(), &byte, 1, 0) > 0;
  }

 private:
  FileDescriptor socket_{socket(AF_INET, SOCK_STREAM, 0)};
  bool connected_ = false;
};

struct Served {
  Side side{open_endpoint("tcp")};
  /// Peers may touch only the middle of it.
  Region whole = side.region(3 * 64);
  Region open = side.endpoint->register_region(whole.bytes.subspan(64, 64), kAllAccess);
  Handshake offer = side.endpoint->offer();
  Address address = unpack<Address>(offer.blob);
};

TEST(TcpListener, IsOnLoopbackUnlessToldOtherwise) {
  EXPECT_STREQ(Served().address.host.data(), "127.0.0.1");
}

TEST(TcpListener, GivesStrangersNothingAndStillAdmitsThePeer) {
  Served served;
  const Caller silent(served.address);
  const Caller guessing(served.address);
  const Caller hasty(served.address);
  guessing.say(Secret{served.address.secret[0], served.address.secret[1] ^ 1U});
  for (const Caller* stranger : {&guessing, &hasty}) {
    stranger->say(Header{FrameType::write, served.open.key, 0, 8, 0});
    stranger->say(~std::uint64_t{0});
    stranger->say(Header{FrameType::read, served.open.key, 0, 8, 0});
  }
  Side peer(open_endpoint("tcp"));
  served.side.endpoint->complete(served.offer.peer, peer.endpoint->accept(served.offer.blob).blob);
  served.side.receive(1, 8);
  peer.post({.immediate = 1});
  ASSERT_TRUE(poll_until({&peer, &served.side}, [&] { return !served.side.received.empty(); }));

  for (const Caller* stranger : {&silent, &guessing, &hasty}) {
    EXPECT_TRUE(stranger->connected());
    EXPECT_FALSE(stranger->hears_anything());
  }
  EXPECT_TRUE(all_zero(served.whole.bytes));
  EXPECT_FALSE(Caller(served.address).connected());
}

TEST(TcpStream, RandomFramesEndTheConnectionAndStayInsideTheRegion) {
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    SCOPED_TRACE(seed);
    Served served;
    const Region inbox = served.side.region(128);
    const Receive receive{inbox.segment(0, 32), 0};
    served.side.endpoint->post_receives({&receive, 1});
    {
      const Caller peer(served.address);
      peer.say(served.address.secret);
      served.side.endpoint->complete(served.offer.peer, pack(Answer{4}));
      served.side.post({.code = OpCode::read, .local = inbox.segment(32, 32)});
      SeededRandom random(seed);
      const auto number = [&] {
        const std::uint64_t small = random.next() % 10 * 8;
        return random.fraction() < 0.85 ? small : 0 - small;
      };
      for (int frame = 0; frame < 8; ++frame) {
        peer.say(Header{static_cast<FrameType>(random.next() % 10), served.open.key, number(),
                        number(), random.next()});
      }
      for (int i = 0; i < 5; ++i) served.side.poll();
    }
    ASSERT_TRUE(poll_until({&served.side}, [&] { return !served.side.ends.empty(); }));
    ASSERT_EQ(served.side.ops.size(), 1);
    ASSERT_TRUE(all_zero(served.whole.bytes.first(64)) && all_zero(served.whole.bytes.last(64)));
    ASSERT_TRUE(all_zero(inbox.bytes.last(64)));
  }
}

}  // namespace
}  // namespace offpath::tcp
