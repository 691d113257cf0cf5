#include "program/applications.h"

#include <nlohmann/json.hpp>

#include "analytics/pipeline.h"
#include "paxos/replica.h"
#include "transactions/messages.h"

namespace offpath::actor {

void spawn_application(Runtime& runtime, const RuntimeOptions& options,
                       const nlohmann::json& settings, const std::filesystem::path& directory,
                       const Placing& placing) {
  const std::string app = settings.at("app");
  if (app == "paxos-kv") {
    paxos::spawn_replica(runtime, options.place,
                         {.replicas = settings.at("groups"),
                          .directory = directory,
                          .memtable_bytes = settings.at("memtable_bytes"),
                          .tick = std::chrono::nanoseconds(settings.at("tick_ns").get<Nanos>())},
                         placing);
  } else if (app == "transactions") {
    transactions::spawn_group(
        runtime, options.group, options.place,
        {.participants = settings.at("groups"),
         .directory = directory,
         .log_bytes = settings.at("log_bytes"),
         .tick = std::chrono::nanoseconds(settings.at("tick_ns").get<Nanos>())},
        placing);
  } else if (app == "analytics") {
    analytics::spawn_pipeline(
        runtime, {settings.at("pattern"), settings.at("panes"), settings.at("top")}, placing);
  } else {
    spawn_surge(runtime, surge_for(settings), placing);
  }
}

std::unique_ptr<Script> script_for(const nlohmann::json& settings) {
  const std::string app = settings.at("app");
  if (app == "analytics") return std::make_unique<TextScript>(settings.at("size_bytes"));
  const KeyMix mix{settings.at("keys"), settings.at("size_bytes"), settings.at("skew"),
                   settings.value("write_share", 0.0), settings.at("seed")};
  return app == "paxos-kv" ? paxos_script(mix, settings.at("groups")) : transfer_script(mix);
}

Surge surge_for(const nlohmann::json& settings) {
  return {settings.at("actors"), settings.at("memory_bytes"), settings.at("work_ns"),
          settings.at("rates"),  settings.at("stage_ns"),     settings.at("bins")};
}

}  // namespace offpath::actor
