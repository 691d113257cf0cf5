/// Each kernel against the plainest code that does its job, on seeded random input.

#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <map>

#include "../allocations.h"
#include "packet/chain_replica.h"
#include "packet/count_min.h"
#include "packet/firewall.h"
#include "packet/frame.h"
#include "packet/hash_table.h"
#include "packet/kv_cache.h"
#include "packet/leaky_bucket.h"
#include "packet/maglev.h"
#include "packet/naive_bayes.h"
#include "packet/pfabric.h"
#include "packet/prefix_trie.h"
#include "packet/top_ranker.h"

namespace offpath::packet {
namespace {

using Bytes = std::vector<std::byte>;

class Kernel : public testing::TestWithParam<std::uint64_t> {
 protected:
  std::uint32_t below(std::uint64_t limit) { return random_.next() % limit; }
  std::uint32_t any() { return random_.next(); }

  Bytes bytes(std::size_t size, unsigned values = 256) {
    Bytes made(size);
    for (std::byte& byte : made) byte = static_cast<std::byte>(below(values));
    return made;
  }

  Flow flow() {
    return {any(), any(), static_cast<std::uint16_t>(any()), static_cast<std::uint16_t>(any()),
            kUdp};
  }

 private:
  SeededRandom random_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Seeds, Kernel, testing::Values(1, 2, 3));

bool same(std::span<const std::byte> a, std::span<const std::byte> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}

Bytes from_hex(std::string_view digits) {
  Bytes made;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    made.push_back(static_cast<std::byte>(std::stoi(std::string(digits.substr(0, 2)), {}, 16)));
  }
  return made;
}

/// Two VLAN tags, an IP option, a TCP option, two bytes of payload and three of padding.
Bytes tcp_frame() {
  return from_hex(
      "020000000002020000000001"
      "88a80001810000020800"
      "460000320000400040060000c6336401cb00710901010100"
      "300101bb00000000000000006010ffff0000000001010100"
      "6869000000");
}

TEST(Frame, IsParsedThroughTagsAndOptionsAndWithoutPadding) {
  const Bytes frame = tcp_frame();
  const Parsed parsed = parse(frame);
  ASSERT_EQ(parsed.flaw, Flaw::none);
  EXPECT_TRUE(parsed.flow == (Flow{0xc6336401, 0xcb007109, 0x3001, 443, kTcp}));
  EXPECT_TRUE(same(parsed.payload, from_hex("6869")));
}

TEST(Frame, HasItsFlawNamedAndIsThenLeftAlone) {
  struct Damage {
    std::size_t at;
    std::uint8_t value;
    Flaw flaw;
  };
  for (const auto [at, value, flaw] :
       {Damage{20, 0x86, Flaw::not_ipv4}, Damage{22, 0x66, Flaw::malformed},
        Damage{22, 0x44, Flaw::malformed}, Damage{25, 0x10, Flaw::malformed},
        Damage{25, 0x36, Flaw::truncated}, Damage{28, 0x20, Flaw::fragment},
        Damage{29, 0x01, Flaw::fragment}, Damage{58, 0x70, Flaw::malformed},
        Damage{58, 0x40, Flaw::malformed}}) {
    Bytes frame = tcp_frame();
    frame[at] = std::byte{value};
    const Bytes before = frame;
    EXPECT_EQ(parse(frame).flaw, flaw) << at;
    turn_around(frame, parse(frame));
    EXPECT_TRUE(same(frame, before));
  }
  const Bytes whole = tcp_frame();
  for (std::size_t size = 0; size < whole.size() - 3; ++size) {
    EXPECT_EQ(parse(Bytes(whole.data(), whole.data() + size)).flaw, Flaw::truncated) << size;
  }
}

TEST_P(Kernel, ParsingStaysWithinADamagedFrame) {
  for (int round = 0; round < 5000; ++round) {
    Bytes frame = tcp_frame();
    for (int hit = 0; hit < 3; ++hit) frame[below(frame.size())] = static_cast<std::byte>(any());
    frame = Bytes(frame.data(), frame.data() + frame.size() - below(8));
    const Parsed parsed = parse(frame);
    turn_around(frame, parsed);
    if (parsed.flaw != Flaw::none) continue;
    ASSERT_LE(parsed.payload.data() + parsed.payload.size(), frame.data() + frame.size());
  }
}

TEST_P(Kernel, AnEchoIsTheFrameThatTheReceiverWouldHaveWritten) {
  for (int round = 0; round < 100; ++round) {
    const Flow there = flow();
    Bytes frame = bytes(kUdpFrameHeaders + below(1500));
    Bytes reply = frame;
    write_udp_headers(frame, there);
    write_udp_headers(
        reply, {there.destination, there.source, there.destination_port, there.source_port, kUdp});
    ASSERT_TRUE(parse(frame).flow == there);
    turn_around(frame, parse(frame));
    ASSERT_TRUE(same(frame, reply));
    unsigned sum = 0;
    for (std::size_t at = 14; at < 34; ++at) sum += unsigned(frame[at]) << (at % 2 == 0 ? 8 : 0);
    ASSERT_EQ(sum % 0xffff, 0U);
  }
}

TEST(Hash, IsXxh3) { EXPECT_EQ(hash_of("", 0), 0x2d06800538d394c2U); }

/// Few hashes, at the end of the table, so that runs are long and wrap around.
struct Colliding {
  std::uint32_t value = 0;
  bool operator==(const Colliding&) const = default;
};
std::uint64_t hash_of(Colliding key, std::uint64_t /*seed*/) { return ~(key.value % 7); }

TEST_P(Kernel, TheHashTableIsAMap) {
  const auto exercise = [&](auto table, auto key_of) {
    std::map<std::uint32_t, std::uint32_t> reference;
    for (int round = 0; round < 5000; ++round) {
      const std::uint32_t key = below(80);
      const std::uint32_t* found = table.find(key_of(key));
      ASSERT_EQ(found != nullptr, reference.contains(key));
      ASSERT_TRUE(found == nullptr || *found == reference[key]);
      if (below(5) < 2) {
        ASSERT_EQ(table.erase(key_of(key)), reference.erase(key) == 1);
      } else if (std::uint32_t* value = table.find_or_add(key_of(key))) {
        ASSERT_EQ(*value, reference[key]);
        *value = reference[key] = any();
      } else {
        ASSERT_TRUE(reference.size() == 42 && found == nullptr);
      }
      ASSERT_EQ(table.size(), reference.size());
      ASSERT_LE(table.size(), 42U);
    }
    std::uint32_t sum = 0;
    table.for_each([&](auto /*key*/, std::uint32_t value) { sum += value; });
    for (const auto& [key, value] : reference) sum -= value;
    EXPECT_EQ(sum, 0U);
  };
  exercise(HashTable<std::uint32_t, std::uint32_t>(42, any()), [](auto key) { return key; });
  exercise(HashTable<Colliding, std::uint32_t>(42, 0), [](auto key) { return Colliding{key}; });
}

TEST_P(Kernel, TheSketchNeverUndercountsAndKeepsItsBound) {
  constexpr std::size_t kWidth = 512;
  CountMin sketch(4, kWidth, any());
  std::map<std::uint32_t, std::uint64_t> exact;
  std::uint64_t total = 0;
  for (int round = 0; round < 5000; ++round) {
    const Flow key{.source = below(2) == 0 ? below(40) : below(3000)};
    const std::uint64_t amount = below(1500);
    total += amount;
    ASSERT_GE(sketch.add(key, amount), exact[key.source] += amount);
  }
  double beyond = 0;
  for (const auto& [source, count] : exact) {
    const std::uint64_t estimate = sketch.estimate(Flow{.source = source});
    ASSERT_GE(estimate, count);
    beyond += double(estimate - count) > std::exp(1) * double(total) / kWidth ? 1 : 0;
  }
  EXPECT_LE(beyond / double(exact.size()), std::exp(-4));
  sketch.clear();
  EXPECT_EQ(sketch.estimate(Flow{}), 0U);
}

TEST_P(Kernel, TheCacheDropsWhatWasLeastRecentlyUsed) {
  const std::size_t entries = GetParam() * GetParam() * GetParam();
  KvCache cache(entries, 24, any());
  std::vector<std::pair<std::string, Bytes>> oldest_first;
  for (int round = 0; round < 5000; ++round) {
    const std::string key = std::to_string(below(2 * entries));
    std::optional<Bytes> value;
    for (std::size_t at = 0; at < oldest_first.size() && !value; ++at) {
      if (oldest_first[at].first != key) continue;
      value = oldest_first[at].second;
      oldest_first.erase(oldest_first.begin() + at);
    }
    if (const std::uint32_t choice = below(10); choice < 4) {
      const auto read = cache.read(key);
      ASSERT_TRUE(read && value ? same(*read, *value) : !read && !value);
    } else if (choice < 9) {
      value = bytes(below(26));
      const bool fits = key.size() + value->size() <= 24;
      ASSERT_EQ(cache.write(key, *value), fits);
      if (!fits) value.reset();
    } else {
      ASSERT_EQ(cache.erase(key), std::exchange(value, std::nullopt).has_value());
    }
    if (value) oldest_first.emplace_back(key, *value);
    if (oldest_first.size() > entries) oldest_first.erase(oldest_first.begin());
    ASSERT_EQ(cache.size(), oldest_first.size());
  }
}

TEST_P(Kernel, TheRankerKeepsTheHighestScores) {
  TopRanker ranker(10);
  std::map<std::pair<int, std::uint32_t>, Scored> all;
  for (const std::size_t size : {0, 3, 700, 1, 256, 40}) {
    std::vector<Scored> offered(size);
    for (Scored& each : offered) {
      each = {any(), below(200)};
      all[{-int(each.score), each.id}] = each;
    }
    ranker.offer(offered);
    ASSERT_EQ(ranker.top().size(), std::min<std::size_t>(all.size(), 10));
    auto wanted = all.begin();
    for (const Scored& each : ranker.top()) ASSERT_TRUE(each == wanted++->second);
  }
}

TEST_P(Kernel, TheBucketReleasesEachPacketWhenThoseBeforeItHaveDrained) {
  // The reference counts 25ths of a nanosecond, which is a byte at 200 Gb/s.
  LeakyBucket<int> bucket(25 * kSecond, 8);
  std::deque<std::pair<int, Nanos>> waiting;
  Nanos free_at = 0;
  Nanos time = 0;
  int dropped = 0;
  for (int packet = 0; packet < 5000; ++packet) {
    time += below(100) == 0 ? 1000 : below(8);
    for (; !waiting.empty() && waiting.front().second <= time; waiting.pop_front()) {
      ASSERT_EQ(bucket.release(time), waiting.front().first);
    }
    ASSERT_FALSE(bucket.release(time));
    const std::uint32_t size = 64 + below(100);
    const bool taken = bucket.offer(packet, size, time);
    ASSERT_EQ(taken, waiting.size() < 8);
    dropped += taken ? 0 : 1;
    if (!taken) continue;
    free_at = std::max(free_at, 25 * time);
    waiting.emplace_back(packet, free_at / 25);
    free_at += size;
  }
  EXPECT_GT(dropped, 0);
}

TEST_P(Kernel, TheFirewallFindsTheFirstRuleThatMatches) {
  const auto ports = [&] {
    const std::uint16_t low = below(1000);
    return below(4) == 0 ? PortRange{} : PortRange{low, std::uint16_t(low + below(400))};
  };
  std::vector<Rule> rules(200);
  for (Rule& rule : rules) {
    const auto sparse = [&] { return Masked{any(), 1U << below(32) | 1U << below(32)}; };
    rule = {sparse(), sparse(), ports(), ports(), {below(2) == 0 ? kTcp : kUdp, below(2) * 255}};
  }
  const Firewall firewall(rules);
  const auto fits = [](Masked field, std::uint32_t value) {
    return (value & field.mask) == (field.value & field.mask);
  };
  int matched = 0;
  for (int round = 0; round < 2000; ++round) {
    const Flow packet{any(), any(), std::uint16_t(below(1400)), std::uint16_t(below(1400)), kTcp};
    std::optional<std::size_t> first;
    for (std::size_t number = 0; number < rules.size() && !first; ++number) {
      const auto& [source, destination, from, to, protocol] = rules[number];
      if (fits(source, packet.source) && fits(destination, packet.destination) &&
          fits(protocol, packet.protocol) && from.low <= packet.source_port &&
          packet.source_port <= from.high && to.low <= packet.destination_port &&
          packet.destination_port <= to.high) {
        first = number;
      }
    }
    ASSERT_EQ(firewall.match(packet), first);
    matched += first ? 1 : 0;
  }
  EXPECT_TRUE(matched > 500 && matched < 1900) << matched;
  EXPECT_FALSE(Firewall({}).match(flow()));
}

TEST_P(Kernel, TheRouterFindsTheLongestPrefix) {
  // Few distinct bits, so that prefixes nest.
  const auto address = [&] { return any() & 0xc1818183; };
  std::vector<Route> routes(300);
  for (Route& route : routes) route = {address(), std::uint8_t(8 + below(25)), below(1000)};
  if (GetParam() == 1) routes.push_back({any(), 0, 7});
  const PrefixTrie trie(routes);
  for (int round = 0; round < 2000; ++round) {
    const std::uint32_t wanted = below(4) == 0 ? any() : address();
    std::optional<std::uint32_t> hop;
    int longest = 0;
    for (const Route& route : routes) {
      const bool covers = std::uint64_t{route.prefix ^ wanted} >> (32 - route.length) == 0;
      if (!covers || route.length < longest) continue;
      longest = route.length;
      hop = route.next_hop;
    }
    ASSERT_EQ(trie.next_hop(wanted), hop);
  }
}

TEST_P(Kernel, MaglevIsEvenIgnoresOrderAndMovesLittle) {
  std::vector<std::string> names(20);
  for (std::string& name : names) name = std::to_string(any());
  const std::vector<std::string> reversed(names.rbegin(), names.rend());
  const Maglev all(names, 1, 5003);
  const Maglev backwards(reversed, 1, 5003);
  const Maglev fewer({names.data(), 19}, 1, 5003);
  std::vector<int> slots(names.size());
  for (const std::uint16_t backend : all.table()) ++slots.at(backend);
  for (const int share : slots) EXPECT_TRUE(share == 250 || share == 251) << share;

  std::vector<int> flows(names.size());
  int moved = 0;
  for (int round = 0; round < 10000; ++round) {
    const Flow key = flow();
    const std::size_t backend = all.backend(key);
    ASSERT_EQ(names[backend], reversed[backwards.backend(key)]);
    ++flows[backend];
    moved += backend != 19 && fewer.backend(key) != backend ? 1 : 0;
  }
  for (const int share : flows) EXPECT_NEAR(share, 500, 100);
  EXPECT_LT(moved, 300);
}

TEST_P(Kernel, PFabricServesTheMostUrgentFlowInOrderAndDropsTheLeastUrgent) {
  using Packet = PFabricQueue::Packet;
  PFabricQueue queue(16);
  std::vector<Packet> waiting;
  for (std::uint64_t handle = 0; handle < 5000; ++handle) {
    std::optional<Packet> got;
    std::optional<std::size_t> leaving;
    if (below(100) < (handle / 500 % 2 == 0 ? 70U : 30U)) {
      waiting.push_back({below(6), below(20), handle});
      got = queue.push(waiting.back());
      for (std::size_t at = 0; waiting.size() > 16 && at < waiting.size(); ++at) {
        if (waiting[at].remaining >= waiting[leaving.value_or(0)].remaining) leaving = at;
      }
    } else if (got = queue.pop(); !waiting.empty()) {
      Packet urgent = waiting.front();
      for (const Packet& each : waiting) urgent = each.remaining < urgent.remaining ? each : urgent;
      for (leaving = 0; waiting[*leaving].flow != urgent.flow;) ++*leaving;
    }
    ASSERT_TRUE(leaving ? got == waiting[*leaving] : !got);
    if (leaving) waiting.erase(waiting.begin() + *leaving);
    ASSERT_EQ(queue.size(), waiting.size());
  }
}

TEST_P(Kernel, NaiveBayesPicksTheLikeliestClass) {
  NaiveBayes bayes(6, 4);
  EXPECT_FALSE(bayes.classify(bytes(6)));
  EXPECT_FALSE(bayes.learn(bytes(6), 4));
  // The first class never has a sample.
  std::vector<std::vector<Bytes>> samples(4);
  for (int round = 0; round < 150; ++round) {
    const std::size_t label = 1 + below(3);
    ASSERT_TRUE(bayes.learn(samples[label].emplace_back(bytes(3 + below(5), 2 + label)), label));
  }
  for (int round = 0; round < 100; ++round) {
    const Bytes sample = bytes(below(8), 5);
    std::vector<double> likelihoods;
    for (const std::vector<Bytes>& known : samples) {
      auto likelihood = double(known.size());
      for (std::size_t at = 0; at < sample.size() && at < 6; ++at) {
        double equal = 1;
        double seen = 256;
        for (const Bytes& each : known) {
          seen += at < each.size() ? 1 : 0;
          equal += at < each.size() && each[at] == sample[at] ? 1 : 0;
        }
        likelihood *= equal / seen;
      }
      likelihoods.push_back(likelihood);
    }
    const double picked = likelihoods.at(bayes.classify(sample).value_or(4));
    for (const double other : likelihoods) ASSERT_GE(picked * 1.0001, other);
  }
}

TEST_P(Kernel, AChainDeliversEverythingInOrderThroughLossAndTheDeathOfItsMiddle) {
  using Verdict = ChainReplica::Verdict;
  std::vector<ChainReplica> chain(3, ChainReplica(8, 32));
  std::vector<Bytes> written;
  std::vector<Bytes> delivered;
  for (int round = 0; round < 6000; ++round) {
    if (round == 2000) chain.erase(chain.begin() + 1);
    ChainReplica& head = chain.front();
    if (const Bytes packet = bytes(below(34)); round < 4000) {
      const bool has_room = head.next() - head.acknowledged() < 8;
      const Verdict wanted = has_room ? Verdict::stored : Verdict::full;
      const Verdict verdict = head.store(head.next(), packet);
      ASSERT_EQ(verdict, packet.size() > 32 ? Verdict::too_large : wanted);
      if (verdict == Verdict::stored) written.push_back(packet);
    }
    // Any pending packet may come next, which stands for loss, repeats and reordering.
    const std::size_t link = below(chain.size() - 1);
    const std::uint64_t sequence = chain[link].acknowledged() + below(4);
    const std::uint64_t awaited = chain[link + 1].next();
    if (const auto packet = chain[link].pending(sequence)) {
      const Verdict early = sequence > awaited ? Verdict::gap : Verdict::duplicate;
      ASSERT_EQ(chain[link + 1].store(sequence, *packet),
                sequence == awaited ? Verdict::stored : early);
    }
    while (const auto packet = chain.back().pending(delivered.size())) {
      delivered.emplace_back(packet->begin(), packet->end());
      chain.back().acknowledge(delivered.size());
    }
    ASSERT_FALSE(head.acknowledge(head.next() + 1));
    ASSERT_TRUE(below(2) == 0 || chain[link].acknowledge(chain[link + 1].acknowledged()));
  }
  EXPECT_GT(written.size(), 300U);
  EXPECT_TRUE(written == delivered);
}

TEST_P(Kernel, NoneAllocatesOnceItIsMade) {
  Bytes frame = tcp_frame();
  CountMin sketch(2, 16, 1);
  KvCache cache(4, 100, 1);
  TopRanker ranker(3);
  LeakyBucket<int> bucket(1000, 4);
  const Firewall firewall(std::vector<Rule>(1));
  const PrefixTrie trie(std::vector<Route>(1));
  const Maglev maglev(std::vector<std::string>(1), 1, 7);
  PFabricQueue queue(4);
  NaiveBayes bayes(4, 2);
  ChainReplica replica(4, 100);
  const std::size_t before = allocations();
  ASSERT_GT(before, 0U);
  for (int round = 0; round < 500; ++round) {
    const char key = char(below(9));
    const Scored scored{any(), any()};
    turn_around(frame, parse(frame));
    sketch.add(flow(), 1);
    cache.write({&key, 1}, frame);
    ranker.offer({&scored, 1});
    bucket.offer(round, 1, round);
    queue.push({below(3), any()});
    bayes.learn(frame, below(2));
    replica.store(replica.next(), frame);
    if (below(3) != 0) continue;
    ASSERT_TRUE(cache.read({&key, 1}) && cache.erase({&key, 1}) && queue.pop() &&
                firewall.match(flow()) && trie.next_hop(any()) && maglev.backend(flow()) == 0 &&
                bayes.classify(frame) && replica.acknowledge(replica.next()));
  }
  EXPECT_EQ(allocations(), before);
}

TEST(Kernels, RefuseSettingsThatCannotWork) {
  using Names = std::vector<std::string>;
  EXPECT_THROW((HashTable<int, int>(0, 1)), Error);
  EXPECT_THROW(CountMin(0, 1, 1), Error);
  EXPECT_THROW(KvCache(1, 0, 1), Error);
  EXPECT_THROW(LeakyBucket<int>(0, 1), Error);
  EXPECT_THROW(Firewall(std::vector{Rule{.source_ports = {2, 1}}}), Error);
  EXPECT_THROW(PrefixTrie(std::vector{Route{.length = 33}}), Error);
  EXPECT_THROW(Maglev(Names{"a"}, 1, 49), Error);
  EXPECT_THROW(Maglev(Names{"a", "a"}, 1), Error);
  EXPECT_THROW(Maglev(Names{}, 1), Error);
  EXPECT_THROW(NaiveBayes(1, 65), Error);
}

}  // namespace
}  // namespace offpath::packet
