#include "program/agent_commands.h"

#include "control/fields.h"
#include "control/json_lines.h"
#include "program/history_json.h"

namespace offpath::kvs {
namespace {

using control::json;
using control::parse_dma;
using control::parse_link;

constexpr std::array<std::string_view, 3> kDistributionNames{"uniform", "zipfian", "latest"};
/// A run's `writer` and a thread's number make that thread's.
constexpr std::size_t kMostThreads = 64;
constexpr std::size_t kWriters = 4096;

Pace parse_pace(const json& fields) {
  return {fields.at("cpus").get<std::vector<int>>(), fields.at("spin")};
}

RendezvousOptions parse_host(const json& fields) {
  return {fields.at("host_address"), fields.at("host_port"), fields.at("secret")};
}

Records parse_records(const json& fields) {
  const Records records{fields.at("records"), fields.at("key_bytes"), fields.at("value_bytes")};
  require_range("the number of records", records.count, 0, INT32_MAX);
  require_range("the size of a key", records.key_bytes, KeyNames::kShortest, kMaxKeyBytes);
  require_range("the size of a value", records.value_bytes, 0, kMaxValueBytes);
  return records;
}

Mix parse_mix(const json& fields) {
  const Mix mix{parse_records(fields),
                control::parse_word<Distribution>(fields.at("distribution"), kDistributionNames),
                fields.at("skew"),
                {fields.at("read"), fields.at("update"), fields.at("insert"),
                 fields.at("read_modify_write"), fields.at("remove")},
                fields.at("writer").get<std::uint64_t>() % kWriters * kMostThreads,
                fields.at("seed"),
                fields.at("history"),
                fields.value("times_only_reads", false)};
  if (mix.records.count == 0 || !(mix.skew >= 0 && mix.skew <= 100)) {
    fail("a run needs records, and a skew of 0 to 100");
  }
  return mix;
}

json describe_run(std::vector<ThreadOutcome> outcomes, const Mix& mix) {
  std::vector<Measurement> measurements;
  std::map<std::string, std::uint64_t> counts;
  std::map<std::string, std::uint64_t> served_by;
  std::vector<Operation> history;
  for (ThreadOutcome& each : outcomes) {
    measurements.push_back(std::move(each.measurement));
    counts["gets"] += each.tally.gets;
    counts["hot_gets"] += each.hot_gets;
    counts["not_found"] += each.tally.not_found;
    counts["writes"] += each.tally.writes;
    for (std::size_t i = 0; i < kAlternativeNames.size(); ++i) {
      if (each.tally.served_by[i] > 0) served_by[kAlternativeNames[i]] += each.tally.served_by[i];
    }
    std::ranges::move(each.tally.history, std::back_inserter(history));
  }
  json result = control::describe(measurements);
  result.update(counts);
  result["served_by"] = served_by;
  if (!mix.keeps_history) return result;
  std::ranges::move(loading_for(history, mix.records), std::back_inserter(history));
  std::ranges::stable_sort(history, {}, &Operation::called);
  const std::optional<std::string> violation = find_violation(history);
  result["violation"] = violation ? json(*violation) : json();
  result["history"] = to_json_list(history);
  return result;
}

json device_of(const Exchange& exchange) {
  return {{"device", exchange.endpoint().capabilities().device}};
}

}  // namespace

json AgentCommands::run(const json& request) {
  const std::string verb = request.at("do");
  if (verb == "host") return start_host(request);
  if (verb == "soc") return start_soc(request);
  if (verb == "prepare") return prepare(request);
  if (verb == "collect") return finish_run();
  if (verb == "run") {
    start_run(request, false);
    return finish_run();
  }
  if (verb == "start") {
    start_run(request, true);
  } else if (verb == "warm") {
    team().await_warm();
  } else if (verb == "go") {
    team().open();
  } else if (verb == "measured") {
    team().await_measured();
  } else {
    fail("\"{}\" is not a request that offpath-kvs knows", verb);
  }
  return json::object();
}

json AgentCommands::start_host(const json& request) {
  const HostOptions options{.link = parse_link(request),
                            .dma = parse_dma(request),
                            .listen = {request.at("listen"), 0, request.at("secret")},
                            .shards = request.at("threads"),
                            .memory_bytes = request.at("memory_bytes"),
                            .keys = request.at("keys"),
                            .lease_term = request.at("lease_ns")};
  host_.emplace(options, parse_pace(request), parse_records(request));
  json result = device_of(host_->first_shard().exchange());
  result["port"] = host_->first_shard().port();
  host_->start();
  return result;
}

json AgentCommands::start_soc(const json& request) {
  const SocOptions options{.link = parse_link(request),
                           .dma = parse_dma(request),
                           .host = parse_host(request),
                           .listen = {request.at("listen"), 0, request.at("secret")},
                           .memory_bytes = request.at("memory_bytes")};
  std::promise<json> first_news;
  std::future<json> awaited = first_news.get_future();
  soc_ = std::jthread([options, pace = parse_pace(request),
                       first_news = std::move(first_news)](const std::stop_token& stop) mutable {
    std::once_flag told;
    const auto teller = [&](const char* name) {
      return [&, name](const std::string& news) {
        std::call_once(told, [&] { first_news.set_value({{name, news}}); });
      };
    };
    try {
      run_soc(options, pace, {teller("device"), teller("problem")}, stop);
    } catch (const std::exception& error) {
      teller("problem")(error.what());
    }
  });
  json news = awaited.get();
  if (news.contains("device")) return news;
  soc_ = {};
  fail("{}", news["problem"].get<std::string>());
}

json AgentCommands::prepare(const json& request) {
  if (has_work()) fail("a run is under way");
  clients_.clear();
  const Link link = parse_link(request);
  const std::chrono::nanoseconds patience(request.at("patience_ns").get<Nanos>());
  options_ = {.host = parse_host(request),
              .transport = link.transport,
              .endpoint = link.endpoint,
              .traffic_share = request.value("traffic_share", 1.0),
              .alternative = alternative_named(request.value("alternative", "host-read")),
              .window = request.at("depth"),
              .timeout = patience};
  options_.host.timeout = patience;
  pace_ = parse_pace(request);
  needs_soc_ = request.at("needs_soc");
  std::optional<Plan> plan;
  if (request.contains("plan")) {
    plan = Plan::parse(request["plan"].get<std::string>(), OFFPATH_CALLER_SHOWS_NOTICE);
  }
  needs_soc_ = needs_soc_ && (plan || needs_soc(options_.alternative));
  require_range("the number of threads", request.at("threads"), 1, kMostThreads);
  clients_ = collect(launch(request.at("threads"), pace_.cpus, [&](std::size_t) {
    auto client = std::make_unique<StoreClient>(options_, plan);
    client->finish_connecting();
    await_soc(*client);
    return client;
  }));
  return device_of(clients_.front()->exchange());
}

/// Or the first requests would be served by the host.
void AgentCommands::await_soc(StoreClient& client) const {
  const Nanos deadline = deadline_after(options_.timeout.count());
  for (Waiter waiter(false, client.exchange().clock()); needs_soc_; waiter.idle()) {
    client.poll();
    const std::string problem = client.soc_problem(needs_dma(options_.alternative));
    if (problem.empty()) return;
    if (!client.is_connected()) fail("{}", describe(Outcome::unavailable));
    if (now() > deadline) fail("cannot use the SoC: {}", problem);
  }
}

void AgentCommands::start_run(const json& request, bool held) {
  if (has_work()) fail("a run is under way");
  if (clients_.empty()) fail("no clients are prepared");
  mix_ = parse_mix(request);
  const Schedule schedule{
      .mode = control::parse_word<Mode>(request.at("mode"), kModeNames),
      .warmup = request.at("warmup_ns"),
      .duration = request.at("duration_ns"),
      .rate_per_s = request.value("rate_per_s", 0.0) / static_cast<double>(clients_.size())};
  if (schedule.mode == Mode::load && !(schedule.rate_per_s > 0)) fail("a load needs a rate");
  team_.emplace(clients_.size(), held);
  running_ = launch(clients_.size(), pace_.cpus, [this, schedule](std::size_t thread) {
    Team::Member member(*team_);
    StoreClient& client = *clients_[thread];
    Mix own = mix_;
    own.writer += thread;
    own.seed = SeededRandom(mix_.seed + thread).next();
    Schedule timing = schedule;
    timing.seed = own.seed + 1;
    await_soc(client);
    const std::uint64_t hot_before = client.hot_gets();
    Traffic traffic(client, options_.window, own, pace_.spin);
    Measurement measurement = measure_traffic(traffic, timing, member);
    while (traffic.in_flight() > 0) traffic.reap([](Nanos) {});
    measurement.issued = traffic.tally().gets + traffic.tally().writes;
    return ThreadOutcome{std::move(measurement), std::move(traffic.tally()),
                         client.hot_gets() - hot_before};
  });
}

Team& AgentCommands::team() {
  if (!team_ || !has_work()) fail("no run is under way");
  return *team_;
}

json AgentCommands::finish_run() {
  team().release();
  try {
    return describe_run(collect(std::exchange(running_, {})), mix_);
  } catch (const Error&) {
    // They may have requests under way.
    clients_.clear();
    throw;
  }
}

void serve_harness() {
  AgentCommands commands;
  control::serve(commands, OFFPATH_VERSION, [](json&) {});
}

}  // namespace offpath::kvs
