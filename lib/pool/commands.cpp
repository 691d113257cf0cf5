#include "pool/commands.h"

#include <openssl/crypto.h>
#include <sys/prctl.h>

#include <csignal>

#include "control/fields.h"
#include "control/json_lines.h"
#include "pool/profile.h"
#include "system/sockets.h"

namespace offpath::pool {
namespace {

using nlohmann::json;

/// To go through a full table and hand its states on.
constexpr Nanos kWalkPerEntry = 500;

Address address_in(const json& fields) {
  Address address{fields.at("address"), fields.at("port")};
  require_numeric_address(address.address);
  return address;
}

std::string in_hexadecimal(const std::string& frame) {
  std::string digits(2 * frame.size(), '\0');
  OPENSSL_buf2hexstr_ex(digits.data(), digits.size() + 1, nullptr,
                        reinterpret_cast<const unsigned char*>(frame.data()), frame.size(), '\0');
  return digits;
}

Frames frames_in(const json& all) {
  Frames frames;
  for (const std::string& digits : all.get<Frames>()) {
    std::string& frame = frames.emplace_back(digits.size() / 2, '\0');
    if (OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(frame.data()), frame.size(), nullptr,
                              digits.c_str(), '\0') != 1) {
      fail("a frame is not in hexadecimal");
    }
  }
  return frames;
}

Placement placement_in(const json& request) {
  Placement placement;
  for (const json& stage : request.at("replicas")) {
    placement.emplace_back();
    for (const json& each : stage) placement.back().push_back(address_in(each));
  }
  return placement;
}

Frames generated_in(const json& input) {
  const Generated usual;
  return generate({input.value("size_bytes", usual.frame_bytes), input.value("flows", usual.flows),
                   input.value("skew", usual.skew)},
                  input.at("kind") == "socket");
}

json describe(const Lane& lane) {
  json replicas = json::array();
  for (const auto& each : lane.delegates()) {
    replicas.push_back({{"address", each->address().address},
                        {"port", each->address().port},
                        {"is_active", std::ranges::count(lane.active(), each.get()) > 0},
                        {"packets", each->packets()},
                        {"problem", each->problem()},
                        {"failing_for_ns", each->failing_for()}});
  }
  return {{"replicas", replicas},
          {"spilled", lane.spilled()},
          {"on_gateway", lane.run_here()},
          {"fewest_replicas", lane.fewest()}};
}

class Commands {
 public:
  Commands(const Catalogue& catalogue, MoreCommands more)
      : workshop_{catalogue}, more_(std::move(more)) {}

  static bool has_work() noexcept { return false; }

  json run(const json& request) {
    const std::string verb = request.at("do");
    if (verb == "open") return open(request);
    if (verb == "sample") return sample(request.at("input"));
    if (verb == "profile") return measure_stages(request);
    if (verb == "probe") {
      const PathCost cost = probe(options_, address_in(request), frames_in(request.at("frames")));
      return {{"hop_ns", cost.hop_ns}, {"round_trip_ns", cost.round_trip_ns}};
    }
    if (verb == "run") return start(request);
    if (verb == "status") return status(request);
    if (verb == "stop") return stop(request);
    if (verb == "place") {
      const Placement placement = placement_in(request);
      with_gateway(request, [&](Gateway& its) { its.place(placement); });
    } else if (verb == "ping") {
      if (inspections_.beats(now())) {
        for (const auto& each : cores_) each->with([](Core&) {});
      }
    } else {
      if (!more_) fail("there is no command \"{}\"", verb);
      return more_(request, workshop_);
    }
    return json::object();
  }

 private:
  json open(const json& request) {
    cores_.clear();
    const Link link = control::parse_link(request);
    options_ = {link.transport, link.endpoint, request.at("address"), request.at("secret"),
                request.at("patience_ns")};
    options_.endpoint.max_peers = request.at("peers");
    workshop_.cards = request.value("cards", workshop_.cards);
    const std::vector<int> cpus = request.at("cpus");
    const std::size_t count = request.at("cores");
    require_range("the number of cores", count, 1, 256);
    json ports = json::array();
    // One more, which is nobody's, answers probes.
    for (std::size_t i = 0; i <= count; ++i) {
      CoreOptions its = options_;
      if (i == count) its = patient(its);
      const auto cpu =
          i < count && !cpus.empty() ? std::optional(cpus[i % cpus.size()]) : std::nullopt;
      cores_.push_back(std::make_unique<RunningCore>(its, workshop_, cpu, request.at("spin")));
      ports.push_back(cores_.back()->port().number());
    }
    json pipelines = json::array();
    for (const auto& each : workshop_.catalogue) pipelines.push_back(each.first);
    return {{"device", cores_[0]->port().device()}, {"ports", ports}, {"pipelines", pipelines}};
  }

  static json sample(const json& input) {
    Frames frames = input.at("kind") == "file" ? sample_of(input.at("name")) : generated_in(input);
    frames.resize(std::min(frames.size(), kSampledPackets));
    for (std::string& each : frames) each = in_hexadecimal(each);
    return {{"frames", frames}};
  }

  /// A core sends no heartbeat while it goes through its table.
  void require_patience_for(const Store& store) const {
    const auto needed =
        static_cast<Nanos>(store.has_tables() ? store.capacity() : 0) * kWalkPerEntry;
    if (needed > options_.patience) {
      fail("room for {} states needs a --patience of {}ms or more", store.capacity(),
           needed / kMillisecond + 1);
    }
  }

  [[nodiscard]] json measure_stages(const json& request) const {
    Blueprint blueprint(workshop_, recipe_in(request));
    require_patience_for(blueprint.store());
    const Profile found = profile(blueprint, frames_in(request.at("frames")));
    json stages = json::array();
    for (const Blueprint::Stage& each : blueprint.stages()) {
      stages.push_back({{"name", each.name},
                        {"ns", found.stages_ns[stages.size()]},
                        {"engine", each.accelerator.name}});
    }
    return {{"intake_ns", found.intake_ns}, {"stages", stages}, {"warnings", blueprint.warnings()}};
  }

  RunningCore& core_in(const json& request) {
    const std::size_t number = request.at("core");
    if (number + 1 >= cores_.size()) fail("there is no core {}", number);
    return *cores_[number];
  }

  void with_gateway(const json& request, const std::function<void(Gateway&)>& task) {
    core_in(request).with([&](Core& core) {
      if (!core.gateway) fail("that core is no gateway");
      task(*core.gateway);
    });
  }

  json start(const json& request) {
    RunningCore& running = core_in(request);
    const Placement placement = placement_in(request);
    auto gateway = std::make_unique<Gateway>(running.port(), workshop_, recipe_in(request),
                                             traffic_in(request));
    const std::uint16_t port = gateway->conveyor().source().port();
    running.with([&](Core& core) {
      if (core.gateway) fail("that core is a gateway already");
      gateway->place(placement);
      core.gateway = std::move(gateway);
    });
    return {{"port", port}};
  }

  json status(const json& request) {
    json said;
    with_gateway(request, [&](Gateway& its) {
      const Store& store = its.blueprint().store();
      said =
          pool::describe(its.conveyor().tally(), its.blueprint(), request.value("in_full", false));
      said.update({{"is_settled", its.is_settled()},
                   {"has_ended", its.has_ended()},
                   {"failure", its.failure()},
                   {"entries", store.size()},
                   {"overflows", store.overflows()},
                   {"stages", json::array()}});
      for (const Lane& lane : its.lanes()) said["stages"].push_back(describe(lane));
      if (request.value("with_figures", false)) said["figures"] = its.blueprint().figures();
    });
    return said;
  }

  /// The packets that are inside still go out.
  json stop(const json& request) {
    bool has_ended = false;
    for (const Nanos end = now() + 5 * kSecond + 2 * options_.patience;
         !has_ended && now() < end;) {
      with_gateway(request, [&](Gateway& its) {
        its.conveyor().close();
        has_ended = its.has_ended();
      });
    }
    std::unique_ptr<Gateway> gone;
    const auto remove = [&](Core& core) {
      core.gateway->leave();
      gone = std::move(core.gateway);
    };
    json last;
    try {
      last = status(request);
    } catch (const std::exception&) {
      core_in(request).with(remove);
      throw;
    }
    core_in(request).with(remove);
    return last;
  }

  Workshop workshop_;
  MoreCommands more_;
  CoreOptions options_;
  Heartbeat inspections_{kSecond};
  std::vector<std::unique_ptr<RunningCore>> cores_;
};

}  // namespace

Recipe recipe_in(const json& request) {
  return {request.at("pipeline"), request.at("settings"), secret<std::uint64_t>()};
}

TrafficOptions traffic_in(const json& request) {
  constexpr std::array<std::string_view, 4> kInputs{"generated", "file", "port", "socket"};
  constexpr std::array<std::string_view, 3> kOutputs{"none", "file", "port"};
  const json& input = request.at("input");
  const json& output = request.at("output");
  TrafficOptions its{
      {control::parse_word<Input::Kind>(input.at("kind"), kInputs), input.value("name", ""),
       input.value<std::uint16_t>("port", 0)},
      {control::parse_word<Output::Kind>(output.at("kind"), kOutputs), output.value("name", "")},
      input.value("packets_per_s", 0.0),
      input.value("packets", std::uint64_t{0}),
      input.value("duration_ns", Nanos{0}),
      input.value("span_ns", Nanos{0})};
  if (its.input.kind == Input::Kind::frames) its.input.frames = generated_in(input);
  return its;
}

json describe(const Tally& tally, const Blueprint& blueprint, bool in_full) {
  const auto by_reason = [&](const auto& counts) {
    json named = json::object();
    for (std::size_t i = 0; i < counts.size(); ++i) {
      const auto& names = blueprint.reasons();
      if (counts[i] > 0) named[i < names.size() ? names[i] : text("reason {}", i)] = counts[i];
    }
    return named;
  };
  json said{{"received", tally.received},    {"bytes", tally.bytes},
            {"missed", tally.missed},        {"elapsed_ns", tally.elapsed},
            {"sent", by_reason(tally.sent)}, {"dropped", by_reason(tally.dropped)}};
  if (!in_full) return said;
  std::vector<Measurement> one(1);
  one[0].latencies = tally.latencies;
  said["latencies"] = control::describe(one).value("latencies", json());
  said["timeline"] = json::array();
  for (const Tally::Span& each : tally.timeline)
    said["timeline"].push_back({each.packets, each.lost, each.worst, each.cores});
  return said;
}

int serve_with(std::span<char*> arguments, const Catalogue& catalogue, const MoreCommands& more) {
  using Words = std::vector<std::string_view>;
  const Words words(arguments.begin() + 1, arguments.end());
  if (words == Words{"--version"}) return std::puts("offpath-pool " OFFPATH_VERSION) < 0 ? 1 : 0;
  if (words == Words{"agent", "--die-with-parent"}) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  } else if (words != Words{"agent"}) {
    std::cerr << "This is a node of a pool, and is started by \"offpath pool up --program\".\n";
    return 2;
  }
  Commands commands(catalogue, more);
  control::serve(commands, OFFPATH_VERSION, [](json&) {});
}

int serve(int count, char** arguments, const Catalogue& catalogue) {
  return serve_with({arguments, static_cast<std::size_t>(count)}, catalogue, nullptr);
}

}  // namespace offpath::pool
