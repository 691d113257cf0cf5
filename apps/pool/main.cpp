/// offpath-pool: a node of a pool with the six applications, and their running as actors.

#include "as_actor.h"
#include "control/fields.h"
#include "pipelines.h"
#include "pool/commands.h"

namespace offpath::pool {
namespace {

using nlohmann::json;

actor::RuntimeOptions actor_options_in(const json& request) {
  const Link link = control::parse_link(request);
  actor::RuntimeOptions options{
      .place = request.at("is_soc") ? actor::Place::soc : actor::Place::host,
      .cpus = request.at("cpus"),
      .spin = request.at("spin"),
      .secret = request.at("secret"),
      .partner_transport = link.transport,
      .partner_endpoint = link.endpoint};
  if (request.at("on_soc")) options.partner = Address{request.at("address"), request.at("port")};
  return options;
}

json run_actor_command(const json& request, const Workshop& workshop) {
  static std::unique_ptr<PipelineActor> own;
  const std::string verb = request.at("do");
  if (verb == "spawn") {
    own.reset();
    Recipe recipe = recipe_in(request);
    recipe.salt = request.at("salt");
    own = std::make_unique<PipelineActor>(
        actor_options_in(request), workshop, recipe,
        request.at("on_soc") ? actor::Place::soc : actor::Place::host);
    return {{"port", own->partner_port()}};
  }
  if (verb == "retire") {
    own.reset();
    return json::object();
  }
  if (verb != "feed" || !own) fail("there is no command \"{}\"", verb);
  // A salt serves one run.
  const std::unique_ptr<PipelineActor> its = std::move(own);
  Conveyor conveyor(traffic_in(request));
  its->feed(conveyor);
  return describe(conveyor.tally(), its->blueprint(), true);
}

}  // namespace
}  // namespace offpath::pool

int main(int count, char** arguments) {
  using namespace offpath::pool;
  return serve_with({arguments, static_cast<std::size_t>(count)}, applications(),
                    run_actor_command);
}
