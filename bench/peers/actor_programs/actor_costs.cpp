/// actor_costs MEASURE ARGUMENT prints one figure of the actor runtime, or of the bare channel:
///
///     ping-pong | fan-in   THREADS     messages a second
///     serve | bare-serve   TRANSPORT   nanoseconds per request with 2 us of work
///     move | bare-copy     TRANSPORT   nanoseconds for 32 MB; first-move | first-copy into new
///     memory

#include <algorithm>
#include <cstdio>
#include <future>
#include <thread>

#include "offpath/actor.h"
#include "offpath/channel.h"
#include "shapes.h"
#include "system/bytes.h"
#include "system/handles.h"
#include "transport/model_clock.h"

namespace {

using namespace offpath;
using namespace offpath::peers;
using actor::ActorId;
using actor::Context;
using actor::Runtime;

constexpr std::chrono::minutes kPatience{1};
constexpr const char* kSecret = "only between two threads";
constexpr ActorId kProgram{1, 0};
constexpr std::uint64_t kRequests = 200'000;
constexpr std::size_t kDepth = 64;
constexpr std::size_t kMovedBytes = 32'000'000;
constexpr std::size_t kMoves = 9;

using Request = std::array<std::uint64_t, 4>;

struct Player {
  struct State {};
  static void on_message(Context& context, State& /*state*/, const actor::Message& message) {
    const std::uint64_t next = message.as<std::uint64_t>().value_or(0) + 1;
    const ActorId other{1, static_cast<std::uint16_t>(3 - context.self().number)};
    context.send(next > kBounces ? kProgram : other, 0, actor::as_bytes(next));
  }
};

struct Sink {
  struct State {
    std::uint64_t left = kSenders * kBurst * kBursts;
  };
  static void on_message(Context& context, State& state, const actor::Message& message) {
    if (message.as<std::uint64_t>() == kBurst) context.send(message.from, 0, message.bytes);
    if (--state.left == 0) context.send(kProgram, 0);
  }
};

struct Sender {
  struct State {
    std::uint64_t bursts = 0;
  };
  static void on_message(Context& context, State& state, const actor::Message& /*message*/) {
    if (state.bursts++ == kBursts) return;
    for (std::uint64_t number = 1; number <= kBurst; ++number) {
      context.send({1, 1}, 0, actor::as_bytes(number));
    }
  }
};

double messages_per_s(bool plays, std::size_t threads) {
  Runtime runtime({.threads = threads});
  plays ? runtime.spawn<Player>(1) : runtime.spawn<Sink>(1);
  const std::uint16_t last = plays ? 2 : 1 + kSenders;
  for (std::uint16_t i = 2; i <= last; ++i)
    plays ? runtime.spawn<Player>(i) : runtime.spawn<Sender>(i);
  runtime.start();
  const Nanos start = now();
  for (std::uint16_t i = 2; i <= last; ++i)
    runtime.send({1, i}, 0, actor::as_bytes(std::uint64_t{1}));
  runtime.receive(kPatience).value();
  return (plays ? kBounces : kSenders * kBurst * kBursts) * 1e9 /
         static_cast<double>(now() - start);
}

void work() { PollerClock().spend(2 * kMicrosecond); }

struct Server {
  struct State {};
  static void on_message(Context& context, State& /*state*/, const actor::Message& message) {
    work();
    context.send(message.from, 0, message.bytes);
  }
};

/// `take` returns how many answers have come.
template <class Ask, class Take>
double time_per_request(Ask ask, Take take) {
  constexpr std::uint64_t kWarmup = kRequests / 10;
  Nanos start = 0;
  std::uint64_t answered_at_start = 0;
  std::uint64_t answered = 0;
  for (std::uint64_t asked = 0; answered < kRequests; answered += take()) {
    while (asked - answered < kDepth && ask()) ++asked;
    if (start != 0 || answered < kWarmup) continue;
    start = now();
    answered_at_start = answered;
  }
  return static_cast<double>(now() - start) / static_cast<double>(answered - answered_at_start);
}

double serve(const std::string& transport) {
  const auto quiet = [](const actor::Report&) {};
  Runtime server({.spin = true,
                  .secret = kSecret,
                  .listen = actor::Address{},
                  .transport = transport,
                  .on_report = quiet});
  const ActorId id = server.spawn<Server>(1);
  server.start();
  Runtime client({.group = 2,
                  .threads = 0,
                  .spin = true,
                  .secret = kSecret,
                  .transport = transport,
                  .on_report = quiet});
  client.connect(1, {{.port = server.port()}});
  client.start();
  return time_per_request([&] { return client.send(id, 0, actor::as_bytes(Request{})); },
                          [&] { return client.receive({}) ? 1 : 0; });
}

/// Two connected channels. A thread gives what comes to the second to `handle`, and answers it.
class BarePair {
 public:
  template <class Handle>
  BarePair(const std::string& transport, const ChannelOptions& options, Handle handle)
      : client_(open_channel(transport, options)), server_(open_channel(transport, options)) {
    const Handshake offer = client_->offer();
    client_->complete(peer_ = offer.peer, server_->accept(offer.blob).blob);
    thread_ = std::jthread([this, handle](const std::stop_token& stop) mutable {
      std::array<Message, kDepth / 2> requests;
      while (!stop.stop_requested()) {
        for (const Message& each : std::span(requests).first(server_->poll(requests))) {
          server_->reply(each, handle(each.bytes));
        }
      }
    });
  }

  bool ask(actor::Bytes bytes) { return client_->request(peer_, bytes) == Sent::yes; }
  void flush() { client_->flush(); }
  std::size_t take() { return client_->poll(replies_); }

 private:
  std::unique_ptr<Channel> client_;
  std::unique_ptr<Channel> server_;
  PeerId peer_ = 0;
  std::array<Message, kDepth> replies_;
  std::jthread thread_;
};

double bare_serve(const std::string& transport) {
  BarePair pair(transport, {.window = kDepth}, [](actor::Bytes request) {
    work();
    return request;
  });
  return time_per_request([&] { return pair.ask(actor::as_bytes(Request{})); },
                          [&] { return pair.take(); });
}

/// The first of `kMoves` times, or the median of the rest.
template <class Once>
double first_or_usual(bool is_first, Once once) {
  std::vector<Nanos> times;
  for (std::size_t i = 0; i < (is_first ? 1 : kMoves); ++i) times.push_back(once(i));
  std::sort(times.begin() + 1, times.end());
  return static_cast<double>(times[times.size() / 2]);
}

struct Heavy {
  struct State {};
  static void init(Context& context, State& /*state*/) {
    std::ranges::fill(context.bytes(context.allocate(kMovedBytes)), std::byte{1});
    context.send(kProgram, 0);
  }
  static void on_message(Context& /*context*/, State& /*state*/,
                         const actor::Message& /*message*/) {}
};

/// All four phases, from the pause of the actor until the target has its mailbox.
double move(const std::string& transport, bool is_first) {
  std::vector<std::promise<Nanos>> moves(kMoves);
  std::atomic<std::size_t> moved{0};
  actor::RuntimeOptions options{
      .spin = true, .secret = kSecret, .partner = actor::Address{}, .partner_transport = transport};
  options.on_report = [&](const actor::Report& report) {
    const auto& [prepare, ready, copy, forward] = report.phases;
    if (report.kind == actor::Report::Kind::moved)
      moves[moved++].set_value((prepare + ready + copy + forward).count());
  };
  Runtime host(options);
  options.place = actor::Place::soc;
  options.partner = actor::Address{.port = host.partner_port()};
  Runtime soc(options);
  for (Runtime* node : {&host, &soc}) {
    node->spawn<Heavy>(1, {.quota_bytes = 2 * kMovedBytes, .time_limit = {}, .moves = false});
    node->start();
  }
  host.receive(kPatience).value();
  return first_or_usual(is_first, [&](std::size_t i) {
    std::future<Nanos> took = moves[i].get_future();
    soc.move(1, i % 2 == 0 ? actor::Place::host : actor::Place::soc);
    return took.get();
  });
}

/// With the runtime's sizes of message and window, and like it onto huge pages. Both transports
/// keep the order, so no piece needs a header.
double bare_copy(const std::string& transport, bool is_first) {
  constexpr std::size_t kPiece = std::size_t{64} << 10U;
  std::array<Mapping, 2> ends;
  for (Mapping& end : ends) {
    end = Mapping(kMovedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    madvise(end.bytes().data(), kMovedBytes, MADV_HUGEPAGE);
  }
  std::ranges::fill(ends[0].bytes(), std::byte{1});
  BarePair pair(transport,
                {.max_message_bytes = kPiece, .window = 16, .endpoint = {.max_peers = 1}},
                [&, at = std::size_t{0}](actor::Bytes piece) mutable {
                  copy_to(piece, ends[1].bytes().data() + at);
                  at = (at + piece.size()) % kMovedBytes;
                  return actor::Bytes();
                });
  return first_or_usual(is_first, [&](std::size_t) {
    const Nanos start = now();
    actor::Bytes rest = ends[0].bytes();
    for (std::size_t open = 0; !rest.empty() || open > 0; open -= pair.take()) {
      for (; !rest.empty() && pair.ask(rest.first(std::min(rest.size(), kPiece))); ++open) {
        rest = rest.subspan(std::min(rest.size(), kPiece));
        pair.flush();
      }
    }
    return now() - start;
  });
}

double figure_of(const std::string& measure, const std::string& argument) {
  if (measure == "ping-pong" || measure == "fan-in") {
    return messages_per_s(measure == "ping-pong", std::stoul(argument));
  }
  if (measure.ends_with("serve"))
    return measure == "serve" ? serve(argument) : bare_serve(argument);
  const bool is_first = measure.starts_with("first");
  return measure.ends_with("move") ? move(argument, is_first) : bare_copy(argument, is_first);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  std::printf("%.1f\n", figure_of(arguments[1], arguments[2]));
}
