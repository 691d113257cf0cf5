#include "program/agent_commands.h"

#include "control/fields.h"
#include "control/json_lines.h"
#include "driver/timeline.h"
#include "load/loops.h"
#include "program/pollers.h"

namespace offpath::active {
namespace {

using control::json;

constexpr std::array<std::string_view, 3> kPlaceNames{"host", "soc", "client"};
constexpr std::array<std::string_view, 3> kAppNames{"hash-table", "btree", "steering"};

Application parse_application(const json& settings) {
  return {control::parse_word<Application::Kind>(settings.at("app"), kAppNames),
          settings.value("keys", std::uint64_t{1}),
          settings.value("skew", 0.0),
          settings.value("write_share", 0.0),
          settings.value("log_items", std::uint64_t{1}),
          settings.value("functions", std::size_t{1})};
}

std::map<std::string, Blob> parse_objects(const json& request) {
  std::map<std::string, Blob> objects;
  for (const auto& [name, numbers] : request.at("objects").items()) {
    for (const json& each : numbers) objects[name].push_back(std::byte{each.get<std::uint8_t>()});
  }
  return objects;
}

/// Thread `i` calls the servers' threads in turn.
NodeOptions parse_options(const json& request, std::size_t thread) {
  const auto address_at = [&](const char* key) -> std::optional<Address> {
    if (!request.contains(key)) return std::nullopt;
    const auto ports = request[key].value("ports", std::vector<std::uint16_t>{0});
    return Address{request[key].at("address"),
                   ports.at(thread % std::max<std::size_t>(ports.size(), 1))};
  };
  const Link link = control::parse_link(request);
  NodeOptions options{control::parse_word<Place>(request.at("place"), kPlaceNames),
                      link.transport,
                      link.endpoint,
                      request.at("secret"),
                      request.value("soc_secret", ""),
                      std::chrono::nanoseconds(request.at("patience_ns").get<Nanos>()),
                      address_at("listen").value_or(Address{}),
                      address_at("host"),
                      address_at("soc")};
  options.endpoint.max_peers = request.value("clients", 1);
  if (const std::optional<Link> dma = control::parse_dma(request)) options.dma = dma->endpoint;
  options.udp = address_at("udp");
  if (const std::optional<Address> service = address_at("switch")) {
    const json& its = request["switch"];
    options.flow_switch = {its.at("socket").get<std::string>(), *service, its.at("mac"),
                           its.at("first_source_port")};
  }
  options.steering.shares = request.value("shares", options.steering.shares);
  options.steering.threshold =
      std::chrono::nanoseconds(request.value("threshold_ns", options.steering.threshold.count()));
  return options;
}

json describe_latencies(const Histogram& latencies) {
  return control::describe({Measurement{latencies}}).value("latencies", json());
}

/// The time of a call on a host of its own, with few keys.
json time_calls(const json& request) {
  constexpr std::size_t kCalls = 20'000;
  Application application = parse_application(request.at("settings"));
  application.keys = application.log_items = std::min<std::uint64_t>(application.keys, kCalls);
  application.functions = 1;
  Registry registry;
  application.install(registry, parse_objects(request));
  Node node({.transport = "shm", .endpoint = {.max_peers = 1}, .secret = "it is told to nobody"},
            registry);
  application.fill(node);
  application.write_share = 0;
  Chooser here{Place::host};
  Caller caller(node, here, application, Links::kMostCalls, true, 1);
  Backstage::station_of(node).take_counts();
  const Nanos start = thread_cpu_time();
  for (std::uint64_t untimed = UINT64_MAX; caller.tally().issued < kCalls;
       caller.reap([](Nanos) {}))
    caller.fill(untimed);
  const auto steps = static_cast<double>(Backstage::station_of(node).take_counts().steps);
  return {{"step_ns", static_cast<double>(thread_cpu_time() - start) / steps}};
}

class AgentCommands {
 public:
  [[nodiscard]] bool has_work() const noexcept { return !nodes_.empty(); }

  json run(const json& request) {
    const std::string verb = request.at("do");
    if (verb == "time") return time_calls(request);
    if (verb == "open") return open(request);
    if (verb == "status" && pollers_) return {{"problem", pollers_->problem()}};
    if (choosers_.empty()) fail("\"{}\" is for a client that is open", verb);
    if (verb == "run") return measure_run(request);
    if (verb == "trouble") return trouble(request);
    fail("\"{}\" is not a request that offpath-active knows", verb);
  }

 private:
  json open(const json& request) {
    if (!nodes_.empty()) fail("it is open already");
    application_ = parse_application(request.at("settings"));
    cpus_ = request.at("cpus").get<std::vector<int>>();
    spins_ = request.at("spin");
    const Place place = parse_options(request, 0).place;
    const auto region = place == Place::host
                            ? application_.install(registry_, parse_objects(request))
                            : std::span<std::byte>();
    std::optional<Plan> plan;
    if (request.contains("plan"))
      plan = Plan::parse(request["plan"].get<std::string>(), OFFPATH_CALLER_SHOWS_NOTICE);
    const std::string planned_class = request["settings"].at("app");
    json ports = json::array();
    for (std::size_t thread = 0; thread < request.at("threads"); ++thread) {
      NodeOptions options = parse_options(request, thread);
      if (plan) options.steering = planned(*plan, planned_class, options.steering);
      ports.push_back(nodes_.emplace_back(std::make_unique<Node>(options, registry_))->port());
      if (place != Place::client) continue;
      Chooser& chooser = choosers_.emplace_back();
      if (request.contains("runs_on"))
        chooser.fixed = control::parse_word<Place>(request["runs_on"], kPlaceNames);
      if (plan) chooser.router.emplace(*plan, planned_class);
    }
    if (nodes_.empty()) fail("it needs a thread");
    if (place == Place::host) application_.fill(*nodes_[0]);
    collect(
        launch(nodes_.size(), cpus_, [this](std::size_t i) { return nodes_[i]->connect(), true; }));
    if (place != Place::client) {
      const bool has_hog = place == Place::host && application_.kind == Application::surge;
      pollers_.emplace(nodes_, cpus_, spins_,
                       has_hog ? reinterpret_cast<std::uint64_t*>(region.data()) : nullptr);
    }
    return {{"ports", ports}, {"device", Backstage::station_of(*nodes_[0]).port().device()}};
  }

  json measure_run(const json& request) {
    const std::size_t threads = request.at("threads");
    require_range("threads", threads, 1, nodes_.size());
    const Schedule schedule{
        .mode = control::parse_word<Mode>(request.at("mode"), kModeNames),
        .warmup = request.at("warmup_ns"),
        .duration = request.at("duration_ns"),
        .rate_per_s = request.value("rate_per_s", 0.0) / static_cast<double>(threads)};
    std::vector<Caller::Tally> tallies(threads);
    std::vector<Counts> counts(threads);
    Team team(threads, false);
    json reply = control::describe(collect(
        launch(threads, cpus_, [&, depth = request.at("depth").get<std::size_t>()](std::size_t i) {
          Team::Member member(team);
          Station& station = warm_up(i);
          Caller caller(*nodes_[i], choosers_[i], application_, depth, spins_,
                        secret<std::uint64_t>());
          Schedule own = schedule;
          own.seed = 2 * i + 1;
          station.take_counts();
          Measurement result = measure(caller, own, member);
          while (caller.in_flight() > 0) caller.reap([](Nanos) {});
          tallies[i] = caller.tally();
          counts[i] = station.take_counts();
          result.issued = caller.tally().issued;
          return result;
        })));
    std::map<std::string, std::uint64_t> tally;
    for (std::size_t i = 0; i < threads; ++i) {
      tally["gets"] += tallies[i].gets;
      tally["not_found"] += tallies[i].not_found;
      tally["round_trips"] += counts[i].round_trips;
      tally["bytes"] += counts[i].bytes;
      for (std::size_t place = 0; place < kPlaceNames.size(); ++place)
        tally[std::string(kPlaceNames[place])] += tallies[i].ended[place];
    }
    reply["tally"] = tally;
    return reply;
  }

  /// It has not polled since the last request, and may have been given up meanwhile. Then every
  /// function is likely to be called, and so fetched.
  Station& warm_up(std::size_t thread) {
    Node& node = *nodes_[thread];
    for (const Nanos end = now() + Steering::kWindow; now() < end; sched_yield()) node.poll();
    node.connect();
    Caller caller(node, choosers_[thread], application_, kFlows, spins_, 1);
    for (std::uint64_t untimed = UINT64_MAX;
         caller.tally().issued < 16 * application_.functions || caller.in_flight() > 0;
         caller.reap([](Nanos) {})) {
      if (caller.tally().issued < 16 * application_.functions) caller.fill(untimed);
    }
    return Backstage::station_of(node);
  }

  json trouble(const json& request) {
    const Trouble trouble{request.at("rates_per_s"), request.at("has_hog"), request.at("stage_ns"),
                          request.at("bins")};
    const Timeline timeline = collect(launch(1, cpus_, [&](std::size_t) {
      warm_up(0);
      Caller caller(*nodes_[0], choosers_[0], application_, 3 * Links::kMostCalls, spins_, 1);
      return drive_through(trouble, *nodes_[0], caller);
    }))[0];
    json reply{{"bins", json::array()}};
    for (const Timeline::Bin& bin : timeline.bins) {
      reply["bins"].push_back(
          {{"latencies", describe_latencies(bin.latencies)}, {"on_host", bin.on_host}});
    }
    if (timeline.shift) reply["shift_ns"] = *timeline.shift;
    if (timeline.return_time) reply["return_ns"] = *timeline.return_time;
    return reply;
  }

  Application application_;
  std::vector<int> cpus_;
  bool spins_ = false;
  Registry registry_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Chooser> choosers_;
  std::optional<Pollers> pollers_;
};

}  // namespace

void serve_harness() {
  AgentCommands commands;
  control::serve(commands, OFFPATH_VERSION, [](json&) {});
}

}  // namespace offpath::active
