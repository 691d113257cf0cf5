#pragma once

#include <gmock/gmock.h>

#include <fstream>

#include "active/errand.h"
#include "active/station.h"
#include "set_up.h"
#include "system/random.h"
#include "system/sockets.h"

namespace offpath::active {

inline Blob object_named(const std::string& name) {
  std::ifstream file((name == "errand" ? OFFPATH_TEST_FUNCTIONS "/" : OFFPATH_APP_FUNCTIONS "/") +
                     name + ".o");
  const std::string text{std::istreambuf_iterator<char>(file), {}};
  return {bytes_of(text).begin(), bytes_of(text).end()};
}

/// A `Result` that keeps its bytes.
struct Answer {
  Outcome outcome = Outcome::unreachable;
  Place place = Place::host;
  std::uint64_t value = 0;
  std::vector<std::uint64_t> words{};
};

/// A host, its SoC and a client in one thread. Fill the registries, then call `start`.
class Trio {
 public:
  static constexpr std::array kEverywhere{Place::host, Place::soc, Place::client};
  static constexpr const char* kSecret = "a test's secret";

  /// With "+dma" after a name that `set_up` takes, the SoC reaches the host by the DOCA double.
  explicit Trio(std::string name = "shm") {
    if (name.ends_with("+dma")) {
      const test::SetUp dma = test::set_up("doca-dma");
      options[0].dma = dma.far;
      options[1].dma = dma.near;
      name.resize(name.size() - 4);
    }
    const test::SetUp ends = test::set_up(name);
    for (const Place place : kEverywhere) {
      NodeOptions& its = options[static_cast<std::size_t>(place)];
      its.place = place;
      its.transport = ends.transport;
      its.endpoint = place == Place::client ? ends.near : ends.far;
      its.endpoint.max_peers = 2;
      its.secret = kSecret;
      its.soc_secret = place == Place::client ? "" : "the servers' secret";
      its.patience = std::chrono::minutes(5);
    }
  }

  void open(Place place) {
    const auto number = static_cast<std::size_t>(place);
    NodeOptions& its = options[number];
    if (place != Place::host) its.host = options[0].listen;
    if (place == Place::client) its.soc = options[1].listen;
    // Named from the start, so that it can be used again at once.
    if (its.listen.port == 0) its.listen.port = local_port(listen_on(its.listen.address, 0));
    Wiring own = wiring;
    if (place != Place::client) own.itinerary = nullptr;
    nodes[number] =
        Backstage::open(its, place == Place::client ? Registry() : registries[number], own);
  }
  void start() {
    for (const Place place : kEverywhere) open(place);
    await_links();
  }
  void await_links() {
    ASSERT_TRUE(poll_until([&] {
      return nodes[0]->can_run_on(Place::soc) &&
             std::ranges::all_of(nodes, [](auto& it) { return it->problem().empty(); });
    })) << nodes[1]->problem()
        << client().problem();
  }

  Node& client() { return *nodes[2]; }

  void poll() {
    for (const auto& node : nodes) {
      for (const Result& each : node ? node->poll() : std::span<const Result>()) {
        Answer& its = answers[each.tag] = {each.outcome, each.place, each.value};
        for (Bytes rest = each.bytes; const auto word = take<std::uint64_t>(rest);)
          its.words.push_back(*word);
      }
    }
  }
  template <class Condition>
  bool poll_until(Condition is_so) {
    for (const Nanos end = deadline_after(60 * kSecond); !is_so() && now() < end;) poll();
    return is_so();
  }

  std::uint64_t begin(Place place, FunctionId function, Bytes bytes, Place from = Place::client) {
    ++tags_;
    while (!nodes[static_cast<std::size_t>(from)]->call(place, function, bytes, tags_)) poll();
    return tags_;
  }
  Answer await(std::uint64_t tag) {
    EXPECT_TRUE(poll_until([&] { return answers.contains(tag); }));
    return answers.contains(tag) ? answers.extract(tag).mapped() : Answer{};
  }
  Answer ask(Place place, FunctionId function, Bytes bytes) {
    return await(begin(place, function, bytes));
  }
  Answer ask(Place place, const errand& what, FunctionId function = 1) {
    return ask(place, function, bytes_in(what));
  }

  std::array<Registry, 2> registries;
  std::array<NodeOptions, 3> options;
  Wiring wiring;
  std::array<std::unique_ptr<Node>, 3> nodes;
  std::map<std::uint64_t, Answer> answers;

 private:
  std::uint64_t tags_ = 0;
};

}  // namespace offpath::active
