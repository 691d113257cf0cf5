#include "program/agent_commands.h"

#include "analytics/pipeline.h"
#include "control/fields.h"
#include "control/json_lines.h"
#include "control/scratch.h"
#include "driver/caller.h"
#include "experiments/scheduling.h"
#include "offpath/plan_actors.hpp"
#include "program/applications.h"

namespace offpath::actor {
namespace {

using control::json;

constexpr std::array<std::string_view, 3> kDisciplineNames{"hybrid", "fcfs", "drr"};
constexpr std::array<std::string_view, 2> kPlaceNames{"host", "soc"};
constexpr std::array<std::string_view, 7> kReportNames{
    "stopped", "moved", "not-moved", "restarted", "link-lost", "unreachable", "crowded"};
constexpr std::size_t kLongestReply = std::size_t{4} << 20U;

Address parse_address(const json& fields) {
  return {fields.at("address"), fields.value("port", std::uint16_t{0})};
}

RuntimeOptions parse_options(const json& request) {
  const Link link = control::parse_link(request);
  RuntimeOptions options{
      .group = request.at("group"),
      .place = control::parse_word<Place>(request.at("place"), kPlaceNames),
      .threads = request.at("threads"),
      .cpus = request.at("cpus"),
      .spin = request.at("spin"),
      .secret = request.at("secret"),
      .patience = std::chrono::nanoseconds(request.at("patience_ns").get<Nanos>()),
      .transport = link.transport,
      .endpoint = link.endpoint};
  options.endpoint.max_peers = request.at("links");
  if (request.contains("listen")) options.listen = parse_address(request["listen"]);
  if (request.contains("partner")) {
    const Link to_partner = control::parse_link(request["partner"]);
    options.partner = parse_address(request["partner"]);
    options.partner_transport = to_partner.transport;
    options.partner_endpoint = to_partner.endpoint;
  }
  return options;
}

json describe(const Histogram& latencies) {
  return control::describe({Measurement{latencies}}).value("latencies", json());
}

json run_scheduler(const json& request) {
  const json& times = request.at("service");
  const SchedulingTrial trial{
      {control::parse_word<Discipline>(request.at("discipline"), kDisciplineNames),
       std::chrono::nanoseconds(request.at("tail_threshold_ns").get<Nanos>())},
      request.at("cores"),
      {times.at("usual_ns"), times.at("long_ns"), times.at("long_share"),
       times.at("long_actor_share")},
      request.at("load"),
      request.at("warmup_ns"),
      request.at("duration_ns"),
      request.at("seed")};
  const SchedulingResult result = request.at("is_virtual")
                                      ? schedule_virtually(trial)
                                      : schedule_really(trial, request.at("cpus"));
  json reply = control::describe({result.all});
  reply["short_latencies"] = describe(result.short_actors);
  reply["drr_actors"] = result.drr_actors;
  reply["drr_cores"] = result.drr_cores;
  return reply;
}

json check_pattern(const json& request) try {
  analytics::require_pattern(request.at("pattern"));
  return json::object();
} catch (const Error& error) {
  return {{"problem", error.what()}};
}

class AgentCommands {
 public:
  [[nodiscard]] bool has_work() const noexcept { return runtime_.has_value(); }

  json run(const json& request) {
    const std::string verb = request.at("do");
    if (verb == "schedule") return run_scheduler(request);
    if (verb == "pattern") return check_pattern(request);
    if (verb == "open") return open(request);
    if (!runtime_) fail("\"{}\" must come after \"open\"", verb);
    if (verb == "start") return start(*runtime_, request);
    if (verb == "status") return status(*runtime_);
    if (!client_) fail("\"{}\" is for a client that has started", verb);
    if (verb == "meet") {
      client_->meet();
      return json::object();
    }
    if (verb == "surge") return surge(*client_);
    if (!script_) script_ = script_for(settings_);
    if (verb == "lines") return add_lines(request);
    if (verb == "ranks") return ranks_from(request.at("from"));
    if (verb == "run") return measure_run(*client_, request);
    if (verb != "load" && verb != "audit")
      fail("\"{}\" is not a request that offpath-actors knows", verb);
    Caller(*client_, *script_, request.at("depth"))
        .play(verb == "load" ? Script::Part::loading : Script::Part::audit);
    return json::object();
  }

 private:
  json open(const json& request) {
    if (runtime_) fail("it is a node already");
    RuntimeOptions options = parse_options(request);
    options.on_report = [this](const Report& report) {
      const std::scoped_lock lock(mutex_);
      reports_.push_back(report);
    };
    std::optional<Plan> plan;
    if (request.contains("plan")) {
      plan = Plan::parse(request["plan"].get<std::string>(), OFFPATH_CALLER_SHOWS_NOTICE);
      options = planned(*plan, options);
    }
    Runtime& runtime = runtime_.emplace(options);
    settings_ = request.at("settings");
    if (options.threads > 0) {
      const bool has_disk = options.place == Place::host && request.contains("directory");
      spawn_application(runtime, options, settings_,
                        has_disk ? scratch_.make_in(request["directory"].get<std::string>()) : "",
                        [&, moves = request.at("moves").get<bool>()](ActorOptions its) {
                          its.moves = moves;
                          return plan ? planned(*plan, its) : its;
                        });
    }
    const Port* gate = Backstage::node_of(runtime).gate().port();
    return {{"port", runtime.port()},
            {"partner_port", runtime.partner_port()},
            {"device", gate != nullptr ? gate->device() : ""},
            {"tail_threshold_ns", options.scheduler.tail_threshold.count()},
            {"mean_threshold_ns", options.scheduler.mean_threshold.count()}};
  }

  json start(Runtime& runtime, const json& request) {
    for (const json& group : request.at("groups")) {
      std::vector<Address> addresses;
      std::ranges::transform(group.at("addresses"), std::back_inserter(addresses), parse_address);
      runtime.connect(group.at("group"), addresses);
    }
    const RuntimeOptions& options = Backstage::node_of(runtime).options();
    if (options.threads > 0) {
      runtime.start();
    } else {
      if (!options.cpus.empty()) pin_to(options.cpus.front());
      client_.emplace(runtime);
    }
    return json::object();
  }

  json status(const Runtime& runtime) {
    const Nanos cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID) - Backstage::node_of(runtime).idle_cpu;
    json reply{{"work_ns", cpu}, {"actors", json::array()}, {"reports", json::array()}};
    reply["is_linked"] = Backstage::node_of(runtime).gate().is_linked();
    for (const ActorStatus& each : runtime.status()) {
      reply["actors"].push_back(
          {{"name", each.name},
           {"place", each.place ? json(kPlaceNames[*each.place == Place::soc]) : json()},
           {"messages", each.messages},
           {"busy_ns", each.busy.count()}});
    }
    const std::scoped_lock lock(mutex_);
    for (const Report& each : std::exchange(reports_, {})) {
      json& its = reply["reports"].emplace_back(
          json{{"kind", kReportNames[static_cast<std::size_t>(each.kind)]},
               {"text", each.text},
               {"bytes", each.bytes}});
      for (const auto phase : each.phases) its["phases_ns"].push_back(phase.count());
    }
    return reply;
  }

  json surge(Client& client) {
    json bins = json::array();
    for (const SurgeBin& bin : drive_surge(client, surge_for(settings_))) {
      bins.push_back({{"latencies", describe(bin.latencies)}, {"on_host", bin.on_host}});
    }
    return {{"bins", bins}};
  }

  json add_lines(const json& request) {
    const json& lines = request.at("lines");
    for (std::size_t i = 0; i < lines.size(); ++i) {
      dynamic_cast<TextScript&>(*script_).add_line(request.at("panes").at(i),
                                                   lines[i].get_ref<const std::string&>());
    }
    return json::object();
  }

  json ranks_from(std::size_t next) {
    const std::vector<TextScript::Rank>& ranks = dynamic_cast<TextScript&>(*script_).ranks();
    json some = json::array();
    for (std::size_t bytes = 0; next < ranks.size() && bytes < kLongestReply; ++next) {
      some.push_back(
          {{"pane", ranks[next].pane}, {"count", ranks[next].count}, {"word", ranks[next].word}});
      bytes += sizeof ranks[next] + ranks[next].word.size();
    }
    return {{"ranks", some}};
  }

  json measure_run(Client& client, const json& request) {
    script_->tally.clear();
    json reply = control::describe(
        {Caller(client, *script_, request.at("depth"))
             .measure_mix({.mode = control::parse_word<Mode>(request.at("mode"), kModeNames),
                           .warmup = request.at("warmup_ns"),
                           .duration = request.at("duration_ns"),
                           .rate_per_s = request.value("rate_per_s", 0.0),
                           .seed = request.at("seed")})});
    reply["tally"] = script_->tally;
    return reply;
  }

  control::Scratch scratch_;
  std::mutex mutex_;
  std::vector<Report> reports_;
  json settings_;
  std::optional<Runtime> runtime_;
  std::optional<Client> client_;
  std::unique_ptr<Script> script_;
};

}  // namespace

void serve_harness() {
  AgentCommands commands;
  control::serve(commands, OFFPATH_VERSION, [](json&) {});
}

}  // namespace offpath::actor
