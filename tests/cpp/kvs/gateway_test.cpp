#include "gateway/gateway.h"

#include <gmock/gmock.h>

#include "gateway/connection.h"
#include "redis_caller.h"
#include "shuffling_client.h"

namespace offpath::kvs::test::redis {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using namespace std::string_literals;

/// Inline commands, each with its whole reply or with the start of it.
using Dialogue = std::vector<std::pair<std::string, std::string>>;

struct Rig {
  explicit Rig(GatewayOptions options = {}, std::uint64_t seed = 1)
      : store(seed), gateway(store, on_any_port(std::move(options))) {}

  static GatewayOptions on_any_port(GatewayOptions options) {
    options.port = 0;
    return options;
  }

  [[nodiscard]] RedisCaller call() const { return RedisCaller(gateway.port()); }

  template <class Condition>
  void step_until(Condition is_done) {
    const Nanos deadline = now() + 60 * kSecond;
    while (!is_done()) {
      if (now() > deadline) fail("the gateway is stuck");
      gateway.step(0);
    }
  }

  /// Empty if the connection ends first.
  std::string ask(RedisCaller& caller, const std::string& request) {
    caller.unsent += request;
    std::string reply;
    step_until([&] {
      caller.send_some();
      caller.receive_some();
      reply = caller.take_reply();
      return !reply.empty() || caller.is_closed;
    });
    return reply;
  }

  void expect(RedisCaller& caller, const Dialogue& dialogue) {
    for (const auto& [command, reply] : dialogue) {
      EXPECT_THAT(ask(caller, command + "\r\n"), StartsWith(reply)) << command.substr(0, 80);
    }
  }

  /// Everything that a new connection is told, if it sends `bytes` and then no more.
  std::string answer_to(const std::string& bytes) {
    RedisCaller caller = call();
    caller.unsent = bytes;
    step_until([&] {
      caller.send_some();
      if (caller.unsent.empty()) shutdown(caller.socket.get(), SHUT_WR);
      caller.receive_some();
      return caller.is_closed;
    });
    return caller.received;
  }

  ShufflingClient store;
  Gateway gateway;
};

std::string repeated(const std::string& piece, std::size_t times) {
  std::string whole;
  while (times-- > 0) whole += piece;
  return whole;
}

TEST(Gateway, StoresAndFindsValues) {
  Rig rig;
  RedisCaller caller = rig.call();
  rig.expect(caller, {{"GET a", "$-1\r\n"},
                      {"set a 1", "+OK\r\n"},
                      {R"(SeT "" "")", "+OK\r\n"},
                      {R"(SET 'b\'\n' "\x00\r\n\xZ")", "+OK\r\n"},
                      {"\r\n*0\r\n*-1\r\n  GET\ta ", "$1\r\n1\r\n"},
                      {"MGET a c ''", "*3\r\n$1\r\n1\r\n$-1\r\n$0\r\n\r\n"},
                      {"EXISTS a c a", ":2\r\n"},
                      {"DEL a c a ''", ":2\r\n"}});
  EXPECT_THAT(rig.store.items, testing::ElementsAre(std::pair{"b'\\n", "\0\r\nxZ"s}));
}

TEST(Gateway, AnswersWhatClientsSendOnConnecting) {
  Rig rig;
  RedisCaller caller = rig.call();
  rig.expect(caller, {{"PING", "+PONG\r\n"},
                      {"PING a", "$1\r\na\r\n"},
                      {"SELECT 0", "+OK\r\n"},
                      {"SELECT 1", "-ERR DB index is out of range\r\n"},
                      {"CLIENT SETINFO LIB-NAME x", "+OK\r\n"},
                      {"CLIENT SETNAME 'a b'", "-ERR Client names cannot contain"},
                      {"CONFIG GET SAV?", "*2\r\n$4\r\nsave\r\n$0\r\n\r\n"},
                      {"COMMAND INFO get nothing", "*2\r\n*10\r\n$3\r\nget\r\n:2\r\n"},
                      {"COMMAND DOCS get nothing", "*2\r\n$3\r\nget\r\n"},
                      {"HELLO 4", "-NOPROTO"},
                      {"HELLO 3 SETNAME", "-ERR Syntax error in HELLO"},
                      {"HELLO", "*14\r\n"},
                      {"HELLO 3 SETNAME me", "%7\r\n"},
                      {"CLIENT GETNAME", "$2\r\nme\r\n"},
                      {"MGET a", "*1\r\n_\r\n"},
                      {"CONFIG GET nothing", "%0\r\n"},
                      {"INFO cluster", "=34\r\ntxt:# Cluster\r\n"}});
  EXPECT_EQ(rig.answer_to("GET a\r\nQUIT\r\nSET a 1\r\n"), "$-1\r\n+OK\r\n");
}

TEST(Gateway, WhatItCannotHonourIsRefusedAndChangesNothing) {
  Rig rig;
  RedisCaller caller = rig.call();
  rig.expect(caller, {{R"(INCR "a\nb")",
                       "-ERR unknown command 'INCR', with args beginning with: 'a b' \r\n"},
                      {"SET a", "-ERR wrong number of arguments for 'set' command\r\n"},
                      {"SET a 1 NX", "-ERR syntax error"},
                      {"SET a 1 EX 10", "-ERR syntax error"},
                      {"CONFIG SET save 1", "-ERR unknown subcommand 'SET'"},
                      {"MULTI", "+OK\r\n"},
                      {"SET a 1", "-ERR this store has no transactions"},
                      {"EXEC", "-EXECABORT"},
                      {"GET a", "$-1\r\n"}});
  EXPECT_EQ(rig.answer_to("POST / HTTP/1.1\r\nHost: x\r\n\r\nSET a 1\r\n"), "");
  EXPECT_THAT(rig.store.items, testing::IsEmpty());
}

TEST(Gateway, ServesOnlyThoseWhoGiveThePassword) {
  Rig rig({.password = "abab"});
  RedisCaller caller = rig.call();
  for (const std::string wrong : {"''", "ab", "ababab", "abaB", "Abab", "other abab"}) {
    rig.expect(caller, {{"AUTH " + wrong, "-WRONGPASS"}, {"SET a 1", "-NOAUTH"}});
  }
  rig.expect(caller, {{"HELLO 3", "-NOAUTH"},
                      {"HELLO 3 AUTH default ab", "-WRONGPASS"},
                      {"INFO", "-NOAUTH"},
                      {"AUTH abab\r\nGET a", "+OK\r\n"},
                      {"", "$-1\r\n"}});
  EXPECT_THAT(rig.answer_to("HELLO 3 AUTH default abab\r\nGET a\r\n"), testing::EndsWith("_\r\n"));
  EXPECT_EQ(rig.answer_to("*11\r\n"), "-ERR Protocol error: unauthenticated multibulk length\r\n");
  EXPECT_EQ(rig.answer_to("*1\r\n$16385\r\n"),
            "-ERR Protocol error: unauthenticated bulk length\r\n");
}

TEST(Gateway, NeedsAPasswordBeyondLoopback) {
  for (const char* address : {"0.0.0.0", "::"}) {
    EXPECT_THAT([&] { Rig({.address = address}); },
                testing::ThrowsMessage<Error>(HasSubstr("needs a password")));
  }
}

TEST(Gateway, OversizedRequestsGetErrorsAndTheConnectionGoesOn) {
  Rig rig;
  RedisCaller caller = rig.call();
  const std::string key(kMaxKeyBytes, 'k');
  const std::string value(kMaxValueBytes, 'v');
  EXPECT_EQ(rig.ask(caller, array_of({"SET", key, value})), "+OK\r\n");
  EXPECT_THAT(rig.ask(caller, array_of({"SET", key, value + 'v'})), StartsWith("-ERR a key may"));
  EXPECT_THAT(rig.ask(caller, array_of({"SET", key, std::string(kMaxRequestBytes, 'v')})),
              StartsWith("-ERR a request may"));
  EXPECT_THAT(rig.ask(caller, array_of(Words(kMaxArguments + 1, "DEL"))),
              StartsWith("-ERR a request may"));
  rig.expect(caller, {{"SET k" + key + " v", "-ERR a key may"},
                      {"GET k" + key, "$-1\r\n"},
                      {"DEL k" + key, ":0\r\n"}});
  EXPECT_TRUE(rig.ask(caller, array_of({"GET", key})) == bulk_of(value));
}

TEST(Gateway, AMalformedRequestEndsItsConnectionAfterTheEarlierReplies) {
  Rig rig;
  const Dialogue complaints{{"*x\r\n", "invalid multibulk length"},
                            {"*99999999999999999999\r\n", "invalid multibulk length"},
                            {"*1\r\n:1\r\n", "expected '$', got ':'"},
                            {"*1\r\n$-1\r\n", "invalid bulk length"},
                            {"*1\r\n$536870913\r\n", "invalid bulk length"},
                            {"*1\r\n$1\r\nab\r\n", "expected CRLF after a bulk string"},
                            {"GET 'a\r\n", "unbalanced quotes in request"},
                            {"GET 'a'b\r\n", "unbalanced quotes in request"}};
  for (const auto& [request, complaint] : complaints) {
    EXPECT_EQ(rig.answer_to("GET a\r\n" + request + "PING\r\n"),
              "$-1\r\n-ERR Protocol error: " + complaint + "\r\n");
  }
  EXPECT_THAT(rig.answer_to(std::string(kLimitsAfterAuth.inline_bytes, 'a')),
              HasSubstr("too big inline request"));
}

TEST(Gateway, ReportsAFullStoreAndALostHost) {
  Rig rig;
  RedisCaller caller = rig.call();
  rig.store.max_items = 1;
  rig.expect(caller, {{"SET a 1", "+OK\r\n"}, {"SET b 1", "-OOM"}});
  rig.store.is_stalled = true;
  caller.unsent = "GET a\r\nDEL b c\r\nSET d 1\r\n";
  caller.send_some();
  rig.step_until([&] { return rig.store.under_way() == 4; });
  rig.store.is_stalled = rig.store.has_host = false;
  const std::string lost = "-ERR the store's host is lost\r\n";
  rig.expect(caller, {{"", lost}, {"", lost}, {"", lost}, {"MGET a", lost}, {"PING", "+PONG"}});
}

/// Random commands on a few keys of its own, and what they answer if they run one by one.
struct Script {
  Script(SeededRandom& random, const std::string& prefix) {
    const std::size_t keys = 1 + random.next() % 40;
    const auto any_key = [&] { return prefix + std::to_string(random.next() % keys); };
    for (int i = 0; i < 150; ++i) {
      Words words{
          std::array{"SET", "SET", "GET", "MGET", "DEL", "EXISTS", "ECHO"}[random.next() % 7],
          any_key()};
      if (words[0] == "SET") {
        words.push_back(std::to_string(i) + std::string(random.next() % 40, '\n'));
      } else if (words[0] != "GET" && words[0] != "ECHO") {
        const std::size_t more = random.next() % (i % 16 == 0 ? 2 * Pipeline::kDepth : 3);
        std::generate_n(std::back_inserter(words), more, any_key);
      }
      requests += array_of(words);
      replies += run(words);
    }
  }

  std::string run(const Words& words) {
    if (words[0] == "ECHO") return bulk_of(words[1]);
    if (words[0] == "SET") {
      items[words[1]] = words[2];
      return "+OK\r\n";
    }
    std::string values;
    std::size_t found = 0;
    for (const std::string& key : std::span(words).subspan(1)) {
      values += items.contains(key) ? bulk_of(items[key]) : "$-1\r\n";
      found += words[0] == "DEL" ? items.erase(key) : items.count(key);
    }
    if (words[0] == "GET") return values;
    if (words[0] == "MGET") return "*" + std::to_string(words.size() - 1) + "\r\n" + values;
    return ":" + std::to_string(found) + "\r\n";
  }

  std::map<std::string, std::string> items;
  std::string requests;
  std::string replies;
};

TEST(Gateway, PipelinesActAsIfTheyRanInOrderWhateverTheStoreDoes) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    SeededRandom random(seed);
    Rig rig({}, seed);
    rig.store.window = std::array{1, 5, 64}[seed % 3];
    std::vector<std::pair<RedisCaller, Script>> users;
    for (const char* prefix : {"a", "b", "c"}) {
      auto& [caller, script] = users.emplace_back(rig.call(), Script(random, prefix));
      caller.unsent = script.requests + "QUIT\r\n";
    }
    rig.step_until([&] {
      RedisCaller& caller = users[random.next() % users.size()].first;
      caller.send_some(1 + random.next() % (seed % 2 == 0 ? 30 : 3000));
      caller.receive_some();
      return std::ranges::all_of(users, [](const auto& user) { return user.first.is_closed; });
    });
    for (const auto& [caller, script] : users) {
      ASSERT_TRUE(caller.received == script.replies + "+OK\r\n") << "seed " << seed;
    }
  }
}

TEST(Gateway, ResultsForAClosedConnectionReachNobodyElse) {
  Rig rig;
  rig.store.items = {{"old", "1"}, {"new", "2"}};
  RedisCaller watcher = rig.call();
  for (int round = 0; round < 10; ++round) {
    rig.store.is_stalled = true;
    std::size_t requests = 0;
    const auto start = [&](const std::string& request) {
      RedisCaller caller = rig.call();
      caller.unsent = request;
      caller.send_some();
      ++requests;
      rig.step_until([&] { return rig.store.under_way() == requests; });
      return caller;
    };
    const auto await_watcher_alone = [&] {
      rig.step_until([&] {
        return rig.ask(watcher, "INFO\r\n").find("connected_clients:1\r") != std::string::npos;
      });
    };
    await_watcher_alone();
    const linger reset{1, 0};
    setsockopt(start("GET old\r\n").socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    await_watcher_alone();
    RedisCaller heir = start("GET new\r\n");
    rig.store.is_stalled = false;
    rig.expect(heir, {{"", "$1\r\n2\r\n"}});
    rig.step_until([&] { return rig.store.under_way() == 0; });
    rig.expect(heir, {{"PING", "+PONG"}});
  }
}

TEST(Gateway, ASlowReaderHoldsUpOnlyItself) {
  constexpr std::size_t kGets = 600;
  Rig rig;
  const std::string& value = rig.store.items["a"] = std::string(100'000, 'v');
  RedisCaller slow = rig.call();
  RedisCaller other = rig.call();
  const int receive_buffer = 1 << 16;
  setsockopt(slow.socket.get(), SOL_SOCKET, SO_RCVBUF, &receive_buffer, sizeof receive_buffer);
  slow.unsent = repeated("GET a\r\n", kGets);
  slow.send_some();
  rig.step_until([&] { return rig.store.requests_taken * value.size() >= kMaxOutputBytes; });
  for (std::size_t i = 0; i < 3 * kGets; ++i) rig.expect(other, {{"PING", "+PONG"}});
  EXPECT_LT(rig.store.requests_taken, kGets / 2);
  const std::string reply = bulk_of(value);
  for (std::size_t i = 0; i < kGets; ++i) ASSERT_TRUE(rig.ask(slow, "") == reply);
}

TEST(Gateway, BoundsItsConnectionsAndTheirMemory) {
  Rig rig({.max_connections = 2, .max_buffer_bytes = 1 << 20});
  RedisCaller modest = rig.call();
  RedisCaller greedy = rig.call();
  for (RedisCaller* caller : {&modest, &greedy}) rig.expect(*caller, {{"PING", "+PONG"}});
  EXPECT_EQ(rig.answer_to(""), "-ERR max number of clients reached\r\n");
  EXPECT_EQ(rig.ask(greedy, array_of({"ECHO", std::string(2 << 20, 'v')})).size(), 0U);
  rig.expect(modest, {{"PING", "+PONG"}});
  EXPECT_EQ(rig.answer_to("PING\r\n"), "+PONG\r\n");
}

TEST(Gateway, EmptyBuffersAreGivenUpBeforeAnyConnection) {
  Rig rig({.max_buffer_bytes = 1 << 20});
  const std::string value(100'000, 'v');
  std::vector<RedisCaller> callers;
  for (int i = 0; i < 12; ++i) {
    EXPECT_TRUE(rig.ask(callers.emplace_back(rig.call()), array_of({"ECHO", value})) ==
                bulk_of(value));
  }
  for (RedisCaller& caller : callers) rig.expect(caller, {{"PING", "+PONG"}});
}

/// Requests made of the gateway's own words, then damaged in a few places.
std::string fuzzed_requests(SeededRandom& random) {
  static const Words kNames{"GET",  "SET",   "MGET",  "DEL",     "EXISTS", "PING",
                            "ECHO", "AUTH",  "HELLO", "SELECT",  "CLIENT", "CONFIG",
                            "INFO", "MULTI", "EXEC",  "COMMAND", "DISCARD"};
  static const Words kArguments{"",     "0",     "2",  "3",       "default", "auth", "get",  "info",
                                "docs", "count", "id", "setname", "setinfo", "*[",   "\r\n", "{}"};
  static const Words kDamage{"\r",      "\n", "\r\n", "*",  "$",   "-", "0",   "9999999999",
                             "4200000", "'",  "\"",   "\\", "\\x", " ", "\0"s, "\xff"};
  const auto any_of = [&](const Words& words) { return words[random.next() % words.size()]; };
  std::string bytes;
  for (std::size_t left = 1 + random.next() % 8; left > 0; --left) {
    Words words{any_of(kNames)};
    std::generate_n(std::back_inserter(words), random.next() % 5,
                    [&] { return any_of(kArguments); });
    bytes += random.next() % 3 == 0 ? joined(words, " ") + "\r\n" : array_of(words);
  }
  for (std::size_t left = random.next() % 4; left > 0; --left) {
    const std::size_t place = random.next() % bytes.size();
    const std::size_t length = random.next() % 3;
    bytes.replace(place, length, any_of(kDamage));
  }
  return bytes;
}

/// Each request that the parser finds, or what else it says, when given `step` bytes at a time.
std::vector<Words> parsed_in_steps(std::string_view bytes, std::size_t step) {
  std::vector<Words> findings;
  RequestParser parser;
  ByteQueue input;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    input.push(bytes.substr(at, step));
    for (Parsed parsed{}; (parsed = parser.parse(input, true)) != Parsed::incomplete;) {
      Words& words = findings.emplace_back();
      if (parsed == Parsed::malformed) {
        words = {"malformed", parser.complaint()};
        return findings;
      }
      const Arguments arguments = parser.arguments(input);
      for (std::size_t i = 0; parsed == Parsed::request && i < arguments.size(); ++i) {
        words.emplace_back(arguments[i]);
      }
      parser.pop(input);
    }
  }
  return findings;
}

TEST(GatewayFuzz, HowInputIsSplitMakesNoDifferenceToTheParser) {
  SeededRandom random(1);
  for (int i = 0; i < 4000; ++i) {
    const std::string bytes = fuzzed_requests(random);
    ASSERT_EQ(parsed_in_steps(bytes, 1 + i % 7), parsed_in_steps(bytes, bytes.size()))
        << testing::PrintToString(bytes);
  }
}

TEST(GatewayFuzz, EveryRequestGetsOneWellFormedReply) {
  SeededRandom random(2);
  Rig rig;
  for (int i = 0; i < 1500; ++i) {
    const std::string bytes = fuzzed_requests(random);
    const std::string replies = rig.answer_to(bytes);
    std::string_view rest = replies;
    for (const Words& request : parsed_in_steps(bytes, bytes.size())) {
      if (request.empty()) continue;
      const std::size_t length = reply_length(rest);
      ASSERT_GT(length, 0U) << testing::PrintToString(bytes);
      ASSERT_EQ(rest.starts_with("-ERR Protocol error"), request[0] == "malformed");
      rest.remove_prefix(length);
    }
    ASSERT_EQ(rest, "") << testing::PrintToString(bytes);
  }
}

}  // namespace
}  // namespace offpath::kvs::test::redis
