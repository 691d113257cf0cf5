#include "agent/commands.h"

#include <nlohmann/json.hpp>

#include "agent/card_keeping.h"
#include "agent/counters.h"
#include "agent/inquiries.h"
#include "control/fields.h"
#include "system/sockets.h"

namespace offpath::agent {
namespace {

using control::describe;
using control::parse_endpoint;
using control::parse_word;
using nlohmann::json;

Point parse_point(const json& fields) {
  const Point point{
      .op = parse_word<OpCode>(fields.at("op"), kOpNames),
      .mode = parse_word<Mode>(fields.at("mode"), kModeNames),
      .size = fields.at("size_bytes"),
      .reply_size = fields.value("reply_bytes", 0U),
      .depth = fields.at("depth"),
      .batch = fields.at("batch"),
      .signal_every = fields.value("signal_every", 1U),
      .range = fields.value("range_bytes", std::uint64_t{0}),
      .rate_per_s = fields.value("rate_per_s", 0.0) / fields.at("threads").get<double>(),
      .work = fields.value("work_ns", Nanos{0}),
      .warmup = fields.at("warmup_ns"),
      .duration = fields.at("duration_ns"),
      .patience = fields.at("patience_ns"),
      .spin = fields.at("spin"),
      .lossy = fields.at("lossy"),
      .seed = fields.at("seed")};
  const auto [shorter, longer] = std::minmax(point.batch, point.signal_every);
  if (point.size == 0 || shorter == 0 || longer % shorter != 0 || point.batch > point.depth ||
      (point.answered() && point.op != OpCode::send) ||
      (point.mode == Mode::load && !(point.rate_per_s > 0))) {
    fail("the point's parameters do not fit together");
  }
  return point;
}

LinkOptions parse_link(const json& fields) {
  LinkOptions options;
  options.transport = fields.at("transport");
  options.threads = fields.at("threads");
  options.receive_bytes = fields.at("receive_bytes");
  fields.at("cpus").get_to(options.cpus);
  options.endpoint = parse_endpoint(fields);
  options.endpoint.max_peers = fields.at("queue_pairs");
  options.endpoint.queue_depth = fields.at("queue_depth");
  options.endpoint.receive_depth = fields.at("receive_depth");
  if (fields.contains("impair")) {
    const json& impair = fields["impair"];
    options.impairment = {.delay = impair.value("delay", Nanos{0}),
                          .bytes_per_s = impair.value("bandwidth", 0.0),
                          .ops_per_s = impair.value("rate", 0.0),
                          .loss = impair.value("loss", 0.0),
                          .seed = impair.value("seed", std::uint64_t{1})};
  }
  return options;
}

json describe(const Capabilities& can) {
  return {{"one_sided", can.one_sided},
          {"sends", can.sends},
          {"atomics", can.atomics},
          {"lossy", can.lossy},
          {"target_must_poll", can.target_must_poll},
          {"work_requests", can.work_requests},
          {"max_op_bytes", can.max_op_bytes},
          {"inline_bytes", can.inline_bytes},
          {"device", can.device}};
}

json describe(const std::vector<Service>& services) {
  json threads = json::array();
  for (const Service& each : services) {
    threads.push_back(
        {{"received", each.received}, {"cpu_ns", each.cpu}, {"elapsed_ns", each.elapsed}});
  }
  return {{"threads", threads}};
}

}  // namespace

json Commands::run(const json& request) {
  const std::string verb = request.at("do");
  if (verb == "card") return keep_card(request);
  if (verb == "route") return {{"source", source_address_for(request.at("to"))}};
  if (verb == "locate") return locate_port(parse_endpoint(request));
  if (verb == "count") return count_queue_pairs(parse_endpoint(request), request.at("most"));
  if (verb == "counters") return read_counters(request);
  const int id = request.at("link");
  if (verb == "open") return open(id, request);
  const auto link = links_.find(id);
  if (link == links_.end()) fail("there is no link {}", id);
  if (verb != "close") return run_on(*link->second, verb, request);
  links_.erase(link);
  return json::object();
}

json Commands::open(int id, const json& request) {
  auto link = std::make_unique<Link>(parse_link(request));
  json result{{"capabilities", describe(link->capabilities())}};
  result["blobs"] = request.contains("offers") ? link->accept(request["offers"].get<Handshakes>())
                                               : link->offer();
  links_[id] = std::move(link);
  return result;
}

json Commands::run_on(Link& link, const std::string& verb, const json& request) {
  if (verb == "complete") {
    link.complete(request.at("answers").get<Handshakes>());
    return json::object();
  }
  if (verb == "serve") {
    ++points_under_way_;
    const std::vector<Blob> regions = link.start_serving(
        parse_point(request.at("point")), request.at("cpus").get<std::vector<int>>());
    return {{"regions", regions}, {"huge_pages", link.serves_from_huge_pages()}};
  }
  if (verb == "check") {
    link.check_serving();
    return json::object();
  }
  if (verb == "verify") {
    --points_under_way_;
    return describe(link.finish_serving(request.at("issued").get<std::vector<std::uint64_t>>()));
  }
  if (verb == "prepare") {
    ++points_under_way_;
    return {{"huge_pages", link.prepare(parse_point(request.at("point")),
                                        request.at("cpus").get<std::vector<int>>(),
                                        request.at("regions").get<std::vector<Blob>>())}};
  }
  if (verb == "start") {
    link.start_measuring(request.at("held"));
    return json::object();
  }
  if (verb == "warm") {
    link.team().await_warm();
    return json::object();
  }
  if (verb == "go") {
    link.team().open();
    return json::object();
  }
  if (verb == "measured") {
    link.team().await_measured();
    return json::object();
  }
  if (verb == "collect") {
    --points_under_way_;
    return describe(link.finish_measuring());
  }
  fail("\"{}\" is not a request that this agent knows", verb);
}

}  // namespace offpath::agent
