#include "program/agent_commands.h"

#include "control/fields.h"
#include "control/json_lines.h"
#include "control/scratch.h"
#include "driver/writes.h"
#include "packet/hash.h"
#include "program/servers.h"

namespace offpath::replication {
namespace {

using control::json;

void ignore(const std::string& /*news*/) {}

RendezvousOptions parse_listen(const json& fields) {
  return {fields.at("listen"), 0, fields.at("secret")};
}

Server parse_address(const json& fields) { return {fields.at("address"), fields.at("port")}; }

VolumeOptions parse_volume(const json& fields) {
  const Link link = control::parse_link(fields);
  const Link dma = control::parse_dma(fields).value_or(Link{""});
  VolumeOptions options{
      .secret = fields.at("secret"),
      .transport = link.transport,
      .endpoint = link.endpoint,
      .dma_transport = dma.transport,
      .dma_endpoint = dma.endpoint,
      .log_bytes = fields.at("log_bytes"),
      .patience = std::chrono::nanoseconds(fields.at("patience_ns").get<Nanos>())};
  for (const json& each : fields.at("replicas")) options.replicas.push_back(parse_address(each));
  options.min_replicas = options.replicas.size();
  options.chunk_bytes = fields.value("chunk_bytes", options.chunk_bytes);
  if (fields.contains("soc")) options.soc = parse_address(fields["soc"]);
  if (fields.contains("alternative")) {
    const std::vector<std::string_view> names(kAlternativeNames.begin(), kAlternativeNames.end());
    options.alternative = control::parse_word<Alternative>(fields["alternative"], names);
  }
  return options;
}

json describe_server(const Post& post, std::uint16_t port) {
  return {{"device", post.endpoint().capabilities().device}, {"port", port}};
}

std::uint64_t digest_of(const std::filesystem::path& files) {
  std::uint64_t digest = 0;
  for (Listing listing(files); !listing.is_done();) {
    if (const std::optional<Entry> entry = listing.advance()) {
      digest = packet::hash_of(entry->path, packet::hash_bytes(bytes_in(entry->summary), digest));
    }
  }
  return digest;
}

class AgentCommands {
 public:
  [[nodiscard]] static bool has_work() noexcept { return false; }

  json run(const json& request) {
    const std::string verb = request.at("do");
    if (verb == "replica") return start_replica(request);
    if (verb == "soc") return start_soc(request);
    if (verb == "run") return measure_run(request);
    if (verb == "digest") return digest();
    fail("\"{}\" is not a request that offpath-replication knows", verb);
  }

 private:
  json start_replica(const json& request) {
    if (replica_) fail("a replica is running");
    directory_ = scratch_.make_in(request.at("directory").get<std::string>());
    Replica& replica = replica_.emplace(ReplicaOptions{.directory = directory_,
                                                       .log_bytes = request.at("log_bytes"),
                                                       .link = control::parse_link(request),
                                                       .listen = parse_listen(request),
                                                       .news = ignore});
    json result = describe_server(replica.post(), replica.port());
    serving_ =
        std::async(std::launch::async, [&replica] { serve(replica, false, [] { return true; }); });
    return result;
  }

  json start_soc(const json& request) {
    const SocOptions options{.link = control::parse_link(request),
                             .dma = control::parse_dma(request),
                             .listen = parse_listen(request),
                             .modelled_bytes_per_s = request.value("modelled_bytes_per_s", 0.0),
                             .news = ignore};
    const Lane& first =
        soc_.emplace(options, request.at("threads"), std::vector<int>(), false).first_lane();
    json result = describe_server(first.post(), first.port());
    result["engine"] = first.engine().name;
    return result;
  }

  json measure_run(const json& request) {
    if (directory_.empty())
      directory_ = scratch_.make_in(request.at("directory").get<std::string>());
    VolumeOptions options = parse_volume(request);
    options.directory = directory_;
    std::mutex mutex;
    std::string loss;
    options.news = [&](const std::string& news) {
      const std::scoped_lock lock(mutex);
      if (loss.empty() && news.find("left out") != std::string::npos) loss = news;
    };
    std::optional<Plan> plan;
    if (request.contains("plan")) {
      plan = Plan::parse(request["plan"].get<std::string>(), OFFPATH_CALLER_SHOWS_NOTICE);
    }
    std::optional<Primary> primary;
    Wiring wiring;
    if (options.transport.starts_with("emu-")) {
      wiring.pump = [&primary] {
        if (primary) step_alone(*primary);
      };
    }
    json result = measure_on(primary.emplace(options, plan, wiring), request);
    // The figures would be those of another way, or of a shorter chain.
    if (!loss.empty()) fail("{}", loss);
    return result;
  }

  /// A model waits for one thread only, so there the disk takes no time.
  static void step_alone(Primary& primary) {
    while (primary.store().step()) {
    }
    if (!primary.dispatcher().step()) primary.dispatcher().post().clock().model()->pause();
  }

  static json measure_on(Primary& primary, const json& request) {
    const WriteLoad load{request.at("size_bytes"), request.at("compression_ratio"),
                         request.at("file_bytes"), request.at("seed")};
    require_range("the size of a write", load.write_bytes, 1, std::size_t{64} << 20U);
    if (!(load.compression_ratio >= 1)) fail("the compression ratio must be at least 1");
    primary.connect();
    const Measurement measurement =
        measure_writes(primary, load,
                       {.mode = control::parse_word<Mode>(request.at("mode"), kModeNames),
                        .warmup = request.at("warmup_ns"),
                        .duration = request.at("duration_ns"),
                        .longest_extension = 2 * 60 * kSecond});
    if (const std::error_code error = primary.close()) fail("{}", error.message());
    const Dispatcher& dispatcher = primary.dispatcher();
    if (ModelClock* model = dispatcher.post().clock().model()) model->rest();
    json result = control::describe({measurement});
    const Carried carried = dispatcher.carried();
    for (std::size_t i = 0; i < carried.bytes.size(); ++i) {
      result["carried"][kAlternativeNames[i]] = carried.bytes[i];
    }
    result["soc_bytes_sent"] = carried.soc_bytes_sent;
    result["chunk_bytes"] = dispatcher.routing().chunk_bytes();
    result["device"] = dispatcher.post().endpoint().capabilities().device;
    return result;
  }

  json digest() {
    if (serving_.valid() &&
        serving_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      serving_.get();
    }
    if (replica_) replica_->store().drain();
    return {{"digest", text("{:016x}", digest_of(directory_ / "files"))}};
  }

  control::Scratch scratch_;
  std::filesystem::path directory_;
  std::optional<Replica> replica_;
  std::future<void> serving_;
  std::optional<SocServer> soc_;
};

}  // namespace

void serve_harness() {
  AgentCommands commands;
  control::serve(commands, OFFPATH_VERSION, [](json&) {});
}

}  // namespace offpath::replication
