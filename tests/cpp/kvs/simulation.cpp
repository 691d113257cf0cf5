#include "kvs/simulation.h"

#include "set_up.h"
#include "transport/impaired.h"

namespace offpath::kvs::test {
namespace {

constexpr Nanos kTurn = 20 * kMicrosecond;
/// The SoC is the first to connect to the host.
constexpr PeerId kFirstPeer = 0;

Nanos simulated_time = 0;

Plan plan_of_all_alternatives() {
  std::vector<std::string> shares;
  shares.reserve(kAlternativeNames.size());
  for (const char* name : kAlternativeNames) {
    shares.push_back(text(R"({{"name": "{}", "share": {}, "latency_ns": 200000}})", name, 1.0 / 9));
  }
  return Plan::parse(text(R"({{"format": 1, "source": "emulated", "device": "model", "requests": [
    {{"name": "hot-get", "alternatives": [{0}]}}, {{"name": "cold-get", "alternatives": [{0}]}}]}})",
                          joined(shares, ", ")),
                     OFFPATH_CALLER_SHOWS_NOTICE);
}

}  // namespace

Simulation::Simulation(Setting setting) : setting_(std::move(setting)), random_(setting_.seed) {
  const offpath::test::SetUp links = offpath::test::set_up(setting_.transport);
  const auto dma = offpath::test::set_up(links.transport == "shm" ? "shm" : "doca-dma");
  client_link_ = {links.transport, links.near};
  const HostOptions options{{links.transport, links.far},
                            Link{dma.transport, dma.far},
                            {.secret = kSecret},
                            setting_.shards,
                            setting_.memory_bytes,
                            setting_.keys,
                            kTerm};
  soc_options_ = {options.link, Link{dma.transport, dma.near}, options.listen, options.listen,
                  setting_.soc_memory_bytes};
  const Geometry geometry = geometry_for(options, random_.next());
  for (std::size_t shard = 0; shard < setting_.shards; ++shard) {
    const Wiring own =
        wiring([this](PeerId peer) { return soc_state_ == Soc::cut_off && peer == kFirstPeer; });
    ports_.push_back(
        hosts_.emplace_back(std::make_unique<HostShard>(options, shard, geometry, own))->port());
  }
  for (const auto& host : hosts_) host->introduce(ports_);
  socs_.resize(setting_.has_soc ? setting_.shards : 0);
  run_until([this] {
    return std::ranges::all_of(socs_, [](const auto& soc) { return soc && soc->is_serving(); });
  });
}

Wiring Simulation::wiring(std::function<bool(PeerId)> is_cut_off) {
  Wiring made = setting_.safeguards;
  made.clock = time;
  made.spares_readers = setting_.seed % 2 == 0;
  if (!setting_.is_impaired) return made;
  const Impairment impairment{.delay = kTurn,
                              .loss = setting_.loss,
                              .seed = random_.next(),
                              .tearing = 0.5,
                              .tear_gap = 4 * kTurn,
                              .is_cut_off = std::move(is_cut_off)};
  made.open = [impairment](std::string_view transport, const EndpointOptions& options) {
    return impair(open_endpoint(transport, options), impairment, 256, time);
  };
  return made;
}

StoreClient& Simulation::add_client(Alternative alternative, std::size_t window, bool has_plan) {
  const ClientOptions options{.host = {.port = ports_[0], .secret = kSecret},
                              .transport = client_link_.transport,
                              .endpoint = client_link_.endpoint,
                              .alternative = alternative,
                              .window = window,
                              .timeout = std::chrono::nanoseconds(setting_.timeout)};
  // The partition's question is asked once for each op.
  const Wiring own = wiring([this](PeerId) {
    ++client_ops_;
    return false;
  });
  auto client = std::make_unique<StoreClient>(
      options, has_plan ? std::optional(plan_of_all_alternatives()) : std::nullopt, own);
  run_until([&] { return client->advance_connecting(); });
  users_.push_back({std::move(client), has_plan || needs_soc(alternative)});
  if (setting_.has_soc) await_soc();
  return *users_.back().client;
}

Exchange& Simulation::add_stranger(bool of_soc) {
  Exchange& exchange = strangers_.emplace_back(client_link_, 1, 64, Wiring{});
  Joining joining(exchange.endpoint(),
                  {.port = of_soc ? socs_.front()->port() : ports_[0], .secret = kSecret});
  run_until([&] { return joining.advance().has_value(); });
  exchange.open(0);
  return exchange;
}

void Simulation::set_soc(Soc state) {
  soc_state_ = state;
  for (std::unique_ptr<SocShard>& soc : socs_) {
    if (state == Soc::killed) soc = nullptr;
    if (state == Soc::severed && soc) soc->exchange().endpoint().disconnect(kFirstPeer);
  }
}

void Simulation::await_soc() {
  run_until([this] {
    return std::ranges::all_of(users_, [](const User& user) {
      return !user.uses_soc || user.client->soc_problem(true).empty();
    });
  });
}

Nanos Simulation::time() noexcept { return simulated_time; }

void Simulation::skip(Nanos span) noexcept { simulated_time += span; }

void Simulation::run_for(Nanos span) {
  for (const Nanos end = time() + span; time() < end;) take_turns();
}

void Simulation::run_until(const std::function<bool()>& done) {
  for (const Nanos deadline = now() + 60 * kSecond; !done(); take_turns()) {
    if (now() > deadline) fail("the simulation is stuck");
  }
}

void Simulation::take_turns() {
  skip(kTurn);
  const auto is_its_turn = [this] { return random_.next() % 4 != 0; };
  for (const auto& host : hosts_) {
    if (is_its_turn()) host->step();
  }
  for (std::size_t shard = 0; shard < socs_.size(); ++shard) {
    if (is_its_turn() && soc_state_ <= Soc::cut_off) step_soc(shard);
  }
  for (User& user : users_) {
    if (is_its_turn() && time() >= user.paused_until) step_user(user);
  }
}

void Simulation::step_soc(std::size_t shard) try {
  if (ended_socs_.contains(shard)) {
    // The end of its connection would not cross a partition, so its memory stays readable.
    if (soc_state_ == Soc::cut_off) return;
    ended_socs_.erase(shard);
    socs_[shard] = nullptr;
  }
  if (!socs_[shard]) {
    socs_[shard] = std::make_unique<SocShard>(
        soc_options_, ports_[shard],
        wiring([this](PeerId peer) { return soc_state_ == Soc::cut_off && peer == kFirstPeer; }));
  }
  socs_[shard]->step();
} catch (const Misfit&) {
  throw;
} catch (const Error&) {
  ended_socs_.insert(shard);
}

void Simulation::step_user(User& user) {
  is_recording_ |= traffic_keys_ > 0;
  while (traffic_keys_ > 0 && start_at_random(user)) {
  }
  for (const Result& result : user.client->poll()) {
    if (!is_recording_) {
      user.answers[result.tag] = {result.outcome, std::string(result.value), result.served_by};
      continue;
    }
    if (result.outcome > Outcome::not_found) fail("{}", describe(result.outcome));
    Operation& operation = history_[result.tag];
    operation.returned = ++events_;
    operation.found = result.outcome == Outcome::ok;
    if (operation.verb != Operation::Verb::get) continue;
    operation.value = result.value;
    ++served_[result.served_by];
  }
  if (traffic_keys_ > 0 && random_.next() % 1000 == 0) user.paused_until = time() + 2 * kTerm;
}

bool Simulation::start_at_random(User& user) {
  using enum Operation::Verb;
  const std::uint64_t draw = random_.next() % 100;
  // The first only reads, so that it goes on while writes wait for a lease to end.
  const Operation::Verb verb = &user == &users_.front() || draw < 70 ? get
                               : draw < 95                           ? put
                                                                     : remove;
  Operation operation{&user == &users_.front() ? 0 : 1, verb,
                      "key" + std::to_string(random_.next() % traffic_keys_)};
  const std::uint64_t tag = history_.size();
  for (std::size_t parts = 3 + tag % 2; verb == put && parts > 0; --parts) {
    operation.value += text("{:016x}", SeededRandom(tag).next());
  }
  StoreClient& client = *user.client;
  if (verb == get   ? !client.start_get(operation.key, tag)
      : verb == put ? !client.start_put(operation.key, operation.value, tag)
                    : !client.start_remove(operation.key, tag)) {
    return false;
  }
  operation.called = ++events_;
  history_.push_back(std::move(operation));
  return true;
}

const std::vector<Operation>& Simulation::end_traffic() {
  traffic_keys_ = 0;
  for (const User& user : users_) finish(*user.client);
  return history_;
}

Simulation::User& Simulation::user_of(const StoreClient& client) {
  return *std::ranges::find(users_, &client, [](const User& user) { return user.client.get(); });
}

void Simulation::pause(const StoreClient& client, bool is_paused) {
  user_of(client).paused_until = is_paused ? INT64_MAX : 0;
}

std::map<std::uint64_t, Answer> Simulation::finish(StoreClient& client) {
  run_until([&] { return client.under_way() == 0; });
  return std::exchange(user_of(client).answers, {});
}

Answer Simulation::get(StoreClient& client, std::string_view key) {
  EXPECT_TRUE(client.start_get(key, 0));
  return finish(client).at(0);
}

Outcome Simulation::put(StoreClient& client, std::string_view key, std::string_view value) {
  EXPECT_TRUE(client.start_put(key, value, 0));
  return finish(client).at(0).outcome;
}

Outcome Simulation::remove(StoreClient& client, std::string_view key) {
  EXPECT_TRUE(client.start_remove(key, 0));
  return finish(client).at(0).outcome;
}

}  // namespace offpath::kvs::test
