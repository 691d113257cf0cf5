/// The eleven offload kernels of iPipe's third table. An op takes a frame from a ring, parses it,
/// applies the kernel, and turns the frame around into another ring, so each includes `echo`.

#include <algorithm>
#include <cstring>

#include "micro/workload.h"
#include "offpath/memory.h"
#include "packet/chain_replica.h"
#include "packet/count_min.h"
#include "packet/firewall.h"
#include "packet/frame.h"
#include "packet/kv_cache.h"
#include "packet/leaky_bucket.h"
#include "packet/maglev.h"
#include "packet/naive_bayes.h"
#include "packet/pfabric.h"
#include "packet/prefix_trie.h"
#include "packet/top_ranker.h"
#include "system/alignment.h"

namespace offpath::micro {
namespace {

using namespace packet;

constexpr std::size_t kFlows = 1U << 16U;
constexpr std::size_t kRingFrames = 512;
constexpr std::size_t kCheckSequence = 4;
constexpr std::uint64_t kSeed = 1;

/// The same for the same number, so that kernels can make state that the traffic will meet.
Flow flow_number(std::uint64_t number) noexcept {
  SeededRandom random(number % kFlows);
  const std::uint64_t addresses = random.next();
  const std::uint64_t ports = random.next();
  return {static_cast<std::uint32_t>(addresses), static_cast<std::uint32_t>(addresses >> 32U),
          static_cast<std::uint16_t>(ports), static_cast<std::uint16_t>(ports >> 16U), kUdp};
}

/// What a kernel is given. No NIC refills the ring, so the flow is drawn anew for each op: with a
/// ring's few flows, every table would fit the nearest cache.
struct Request {
  Flow flow;
  std::span<const std::byte> payload;
  std::uint64_t random;
};

// A kernel is made from the payload's size. It returns whether the request had the outcome that it
// was set up for, which most must.

struct Echo {
  explicit Echo(std::size_t /*payload*/) {}
  bool operator()(const Request& request) const noexcept { return request.flow.protocol == kUdp; }
};

struct FlowMonitor {
  CountMin sketch{4, 1U << 16U, kSeed};

  explicit FlowMonitor(std::size_t /*payload*/) {}
  bool operator()(const Request& request) noexcept {
    return sketch.add(request.flow, request.payload.size()) >= request.payload.size();
  }
};

/// 80% reads, 15% writes and 5% deletions, of 8,192 keys. A value is a payload.
struct Cache {
  static constexpr std::uint16_t kKeys = 8192;
  using Key = std::array<std::uint64_t, 2>;

  KvCache cache;
  std::vector<std::byte> reply;

  explicit Cache(std::size_t payload) : cache(kKeys, sizeof(Key) + payload, kSeed), reply(payload) {
    for (std::uint64_t number = 0; number < kKeys; ++number) cache.write(view({number}), reply);
  }

  static std::string_view view(const Key& key) noexcept {
    return {reinterpret_cast<const char*>(key.data()), sizeof key};
  }

  bool operator()(const Request& request) noexcept {
    const Key key{request.random % kKeys};
    const std::uint32_t percent = scaled(request.random >> 32U, 100);
    if (percent < 5) return cache.erase(view(key));
    if (percent < 20) return cache.write(view(key), request.payload);
    const auto value = cache.read(view(key));
    if (value) std::ranges::copy(*value, reply.begin());
    return value.has_value();
  }
};

/// The top ten of a payload's worth of 8-byte entries.
struct Ranker {
  TopRanker ranker{10};
  std::vector<Scored> entries;

  explicit Ranker(std::size_t payload) : entries(payload / sizeof(Scored)) {}
  bool operator()(const Request& request) noexcept {
    std::memcpy(static_cast<void*>(entries.data()), request.payload.data(),
                entries.size() * sizeof(Scored));
    // A new order each time, or the branch predictor would learn the ring.
    const auto factor = static_cast<std::uint32_t>(request.random) | 1U;
    for (Scored& entry : entries) entry.score *= factor;
    ranker.clear();
    ranker.offer(entries);
    return ranker.top().front().score >= entries.back().score;
  }
};

/// Packets come 10% faster than the limit, by a clock of its own.
struct RateLimiter {
  LeakyBucket<std::uint64_t> bucket;
  Nanos time = 0;

  explicit RateLimiter(std::size_t payload) : bucket(payload * kSecond / 110, 1024) {}
  bool operator()(const Request& request) noexcept {
    time += static_cast<Nanos>(request.random % 201);
    while (bucket.release(time)) {
    }
    return bucket.offer(request.random, request.payload.size(), time);
  }
};

/// 8,000 rules on prefixes and ports, then one that matches all. An eighth of the flows have a
/// rule.
struct Filter {
  Firewall firewall{rules()};

  explicit Filter(std::size_t /*payload*/) {}
  static std::vector<Rule> rules() {
    std::vector<Rule> made(8001);
    for (std::size_t number = 0; number + 1 < made.size(); ++number) {
      const Flow flow = flow_number(number);
      made[number] = {.source = {flow.source, ~0U << (number % 17)},
                      .destination = {flow.destination, ~0U << (number % 13)},
                      .destination_ports = {static_cast<std::uint16_t>(flow.destination_port / 2),
                                            flow.destination_port},
                      .protocol = {kUdp, 0xff}};
    }
    return made;
  }
  bool operator()(const Request& request) const noexcept {
    return firewall.match(request.flow).has_value();
  }
};

/// A route for each flow, of 16 to 24 bits.
struct Router {
  PrefixTrie trie{routes()};

  explicit Router(std::size_t /*payload*/) {}
  static std::vector<Route> routes() {
    std::vector<Route> made(kFlows);
    for (std::uint32_t number = 0; number < kFlows; ++number) {
      const auto length = static_cast<std::uint8_t>(16 + number % 9);
      made[number] = {flow_number(number).destination, length, number % 64};
    }
    return made;
  }
  bool operator()(const Request& request) const noexcept {
    return trie.next_hop(request.flow.destination).has_value();
  }
};

struct LoadBalancer {
  static constexpr std::size_t kBackends = 100;
  Maglev maglev{backends(), kSeed};

  explicit LoadBalancer(std::size_t /*payload*/) {}
  static std::vector<std::string> backends() {
    std::vector<std::string> names(kBackends);
    for (std::size_t number = 0; number < kBackends; ++number) names[number] = text("{}", number);
    return names;
  }
  bool operator()(const Request& request) const noexcept {
    return maglev.backend(request.flow) < kBackends;
  }
};

/// One packet in and one out, with 1,024 waiting.
struct Scheduler {
  static constexpr std::size_t kWaiting = 1024;
  PFabricQueue queue{kWaiting + 1};
  /// Grows, so that a packet which waits gains on later ones and the queue keeps turning over.
  std::uint64_t floor = 0;

  explicit Scheduler(std::size_t /*payload*/) {
    for (std::uint64_t number = 0; number < kWaiting; ++number) queue.push({number, number});
  }
  bool operator()(const Request& request) noexcept {
    const std::uint64_t remaining = ++floor + (request.random >> 32U) % (2 * kWaiting);
    return !queue.push({request.flow.source, remaining, request.random}) && queue.pop();
  }
};

/// Into 8 classes, with each byte of the payload as a feature.
struct Classifier {
  static constexpr std::size_t kClasses = 8;
  NaiveBayes bayes;

  explicit Classifier(std::size_t payload) : bayes(payload, kClasses) {
    SeededRandom random(kSeed);
    std::vector<std::byte> sample(payload);
    for (std::size_t number = 0; number < 32 * kClasses; ++number) {
      for (std::byte& feature : sample) feature = static_cast<std::byte>(random.next());
      bayes.learn(sample, number % kClasses);
    }
  }
  bool operator()(const Request& request) const noexcept {
    return bayes.classify(request.payload).has_value();
  }
};

/// One link, whose acknowledgements are 128 packets behind.
struct Replication {
  static constexpr std::size_t kBehind = 128;
  ChainReplica replica;

  explicit Replication(std::size_t payload) : replica(2 * kBehind, payload) {}
  bool operator()(const Request& request) noexcept {
    if (replica.next() >= kBehind) replica.acknowledge(replica.next() - kBehind);
    return replica.store(replica.next(), request.payload) == ChainReplica::Verdict::stored;
  }
};

std::size_t frame_bytes(const Settings& settings) {
  require_range("a packet's size", settings.size_bytes, 64, 9216);
  return settings.size_bytes - kCheckSequence;
}

template <class Kernel>
class OnFrames final : public Workload {
 public:
  explicit OnFrames(const Settings& settings)
      : size_(frame_bytes(settings)),
        // An odd number of lines spreads the headers over the cache's sets.
        stride_(round_up(size_, kCacheLine) | kCacheLine),
        rings_(2 * kRingFrames * stride_),
        kernel_(size_ - kUdpFrameHeaders) {
    for (std::byte& byte : rings_.bytes()) byte = static_cast<std::byte>(random_.next());
    for (std::size_t slot = 0; slot < kRingFrames; ++slot) {
      write_udp_headers(received(slot), flow_number(slot));
    }
  }

  Step step() noexcept override {
    for (std::size_t slot = 0; slot < kRingFrames; ++slot) {
      const Parsed parsed = parse(received(slot));
      const std::uint64_t random = random_.next();
      expected_ += kernel_({flow_number(random >> 16U), parsed.payload, random}) ? 1 : 0;
      std::memcpy(sent(slot).data(), received(slot).data(), size_);
      turn_around(sent(slot), parsed);
    }
    ops_ += kRingFrames;
    return {kRingFrames, size_ + kCheckSequence};
  }

  [[nodiscard]] bool is_right() const override {
    const Parsed request = parse(received(kRingFrames - 1));
    const Parsed reply = parse(sent(kRingFrames - 1));
    return 2 * expected_ > ops_ && reply.flaw == Flaw::none &&
           reply.flow.destination == request.flow.source &&
           std::ranges::equal(reply.payload, request.payload);
  }

 private:
  [[nodiscard]] std::span<std::byte> received(std::size_t slot) const noexcept {
    return frames_.subspan(slot * stride_, size_);
  }
  [[nodiscard]] std::span<std::byte> sent(std::size_t slot) const noexcept {
    return received(kRingFrames + slot);
  }

  std::size_t size_;
  std::size_t stride_;
  Memory rings_;
  std::span<std::byte> frames_ = rings_.bytes();
  Kernel kernel_;
  SeededRandom random_{kSeed};
  std::uint64_t ops_ = 0;
  std::uint64_t expected_ = 0;
};

}  // namespace

std::vector<Benchmark> kernel_benchmarks() {
  return {{"echo", make<OnFrames<Echo>>},
          {"flow-monitor", make<OnFrames<FlowMonitor>>},
          {"kv-cache", make<OnFrames<Cache>>},
          {"top-ranker", make<OnFrames<Ranker>>},
          {"rate-limiter", make<OnFrames<RateLimiter>>},
          {"firewall", make<OnFrames<Filter>>},
          {"router", make<OnFrames<Router>>},
          {"load-balancer", make<OnFrames<LoadBalancer>>},
          {"packet-scheduler", make<OnFrames<Scheduler>>},
          {"flow-classifier", make<OnFrames<Classifier>>},
          {"packet-replication", make<OnFrames<Replication>>}};
}

}  // namespace offpath::micro
