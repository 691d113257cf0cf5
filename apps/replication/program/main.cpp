/// offpath-replication: the command line of file replication.

#include <sys/prctl.h>

#include <charconv>
#include <csignal>

#include "control/command_line.h"
#include "mount/mount.h"
#include "primary/primary.h"
#include "program/agent_commands.h"
#include "program/standalone.h"
#include "program/verify.h"
#include "system/sockets.h"
#include "system/threads.h"

namespace offpath::replication {
namespace {

constexpr std::uint16_t kReplicaPort = 7580;
constexpr std::uint16_t kSocPort = 7600;

struct Flags {
  std::string directory;
  std::string mount_point;
  Link link{"tcp"};
  Link dma{""};
  RendezvousOptions replica_listen{.port = kReplicaPort};
  RendezvousOptions soc_listen{.port = kSocPort};
  VolumeOptions volume;
  std::vector<std::string> replicas;
  std::string soc;
  std::string alternative;
  std::int64_t patience_ms = 2000;
  std::size_t threads = 1;
  std::vector<int> cpus;
  std::vector<std::string> cards;
  std::vector<std::string> copies;
  bool allows_others = false;
  bool force = false;
  bool dies_with_parent = false;
};

/// ADDRESS or ADDRESS:PORT, with an IPv6 address in brackets if a port follows.
Server parse_server(const std::string& name, std::uint16_t usual_port) {
  Server server{name, usual_port};
  const std::size_t colon = name.rfind(':');
  if (colon != std::string::npos && (name.find(':') == colon || name[colon - 1] == ']')) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(&name[colon + 1], end, server.port);
    if (parsed.ec != std::errc() || parsed.ptr != end || server.port == 0) {
      fail("the port in \"{}\" is not 1 to 65535", name);
    }
    server.address.resize(colon);
  }
  if (server.address.starts_with('[') && server.address.ends_with(']')) {
    server.address = server.address.substr(1, server.address.size() - 2);
  }
  require_numeric_address(server.address);
  return server;
}

Copy parse_copy(const std::string& name) try {
  if (std::filesystem::is_directory(name)) return std::filesystem::path(name);
  // Without a port, a mistyped directory such as "1" would pass for an address.
  const Server server = parse_server(name, 0);
  if (server.port == 0) fail("it has no port");
  return server;
} catch (const Error&) {
  fail("\"{}\" is neither a directory nor a replica's ADDRESS:PORT", name);
}

News news_of(const char* who) {
  return [who](const std::string& news) { std::cerr << text("{}: {}\n", who, news); };
}

void add_listen_flags(CLI::App& command, Flags& flags, RendezvousOptions& listen) {
  command.add_option("--listen", listen.address, "The address on which the others call");
  command.add_option("--port", listen.port, "Its port; 0 means any");
  control::add_link_flags(command, flags.link);
  command.add_flag("--spin", flags.volume.spin, "Poll without sleeping, on cores of its own");
}

void add_log_flag(CLI::App& command, Flags& flags) {
  control::add_size_flag(command, "--log-size", flags.volume.log_bytes,
                         "Of a new directory's log, on disk and in memory", "64MiB");
}

void add_primary_flags(CLI::App& command, Flags& flags) {
  VolumeOptions& volume = flags.volume;
  command.add_option("--replica", flags.replicas, "ADDRESS[:PORT]; up to three, in order")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->default_str("");
  command.add_option("--min-replicas", volume.min_replicas, "fsync fails with fewer than these");
  control::add_link_flags(command, flags.link);
  command.add_option("--soc", flags.soc, "ADDRESS[:PORT] of the SoC");
  control::add_dma_flags(command, flags.dma);
  CLI::Option* plan = command.add_option("--plan", volume.plan_file, "A plan for the chunks");
  command.add_option("--alternative", flags.alternative, "Or one way for all of them")
      ->check(CLI::IsMember(
          std::vector<std::string>(kAlternativeNames.begin(), kAlternativeNames.end())))
      ->excludes(plan);
  control::add_size_flag(command, "--chunk-size", volume.chunk_bytes, "And their size", "256KiB")
      ->excludes(plan);
  command.add_option("--patience-ms", flags.patience_ms, "A server is left out after such silence")
      ->check(CLI::Range(10, 60'000));
  command.add_flag("--spin", volume.spin, "Poll without sleeping, on a core of its own");
  command.add_flag("--allow-other", flags.allows_others,
                   "Let other users in; what they make is not theirs");
}

VolumeOptions volume_options(const Flags& flags, const std::string& secret) {
  VolumeOptions options = flags.volume;
  options.directory = flags.directory;
  for (const std::string& name : flags.replicas) {
    options.replicas.push_back(parse_server(name, kReplicaPort));
  }
  if (std::filesystem::is_directory(options.plan_file)) options.plan_file += "/plan.json";
  options.secret = secret;
  options.transport = flags.link.transport;
  options.endpoint = flags.link.endpoint;
  if (!flags.soc.empty()) options.soc = parse_server(flags.soc, kSocPort);
  options.dma_transport = flags.dma.transport;
  options.dma_endpoint = flags.dma.endpoint;
  const auto way = std::ranges::find(kAlternativeNames, flags.alternative);
  if (way != kAlternativeNames.end())
    options.alternative = Alternative(way - kAlternativeNames.begin());
  options.patience = std::chrono::milliseconds(flags.patience_ms);
  options.news = news_of("primary");
  return options;
}

std::string shared_secret() { return control::secret_from("OFFPATH_REPLICATION_SECRET"); }

/// As with "diff", 1 is for differences only.
int compare_copies(const Flags& flags) {
  std::vector<Copy> copies;
  std::ranges::transform(flags.copies, std::back_inserter(copies), parse_copy);
  const bool are_local = std::ranges::none_of(
      copies, [](const Copy& copy) { return std::holds_alternative<Server>(copy); });
  const Reach reach{flags.link, are_local ? "" : shared_secret()};
  return verify(copies, reach, std::cout) ? 0 : control::kFailed;
}

/// `status` is for an exception: bad input until all of it has been checked.
int run(std::span<char*> arguments, int& status) {
  Flags flags;
  CLI::App program(
      "Replicates files down a chain of machines, with a SmartNIC's help. All share the secret in "
      "OFFPATH_REPLICATION_SECRET.",
      "offpath-replication");
  program.set_version_flag("--version", "offpath-replication " OFFPATH_VERSION);
  program.option_defaults()->always_capture_default();
  program.require_subcommand(1);

  CLI::App& replica = *program.add_subcommand("replica", "Keep a copy of the files");
  replica.add_option("directory", flags.directory, "For the log and the files")->required();
  add_listen_flags(replica, flags, flags.replica_listen);
  add_log_flag(replica, flags);

  CLI::App& soc = *program.add_subcommand("soc", "Fetch, compress and forward the primary's log");
  add_listen_flags(soc, flags, flags.soc_listen);
  control::add_dma_flags(soc, flags.dma);
  soc.add_option("--threads", flags.threads, "Each takes the next port")
      ->check(CLI::Range(std::size_t{1}, kMaxLanes));
  soc.add_option("--cpus", flags.cpus, "Pin the threads to these, as in 2,3")
      ->delimiter(',')
      ->default_str("");
  soc.add_option("--card", flags.cards, "Try its compression engine, as in 0000:03:00.0")
      ->default_str("");

  CLI::App& mount = *program.add_subcommand("mount", "Be the primary, and serve the files");
  mount.add_option("directory", flags.directory, "For the log and the files")->required();
  mount.add_option("mount-point", flags.mount_point, "Where programs use them")->required();
  add_primary_flags(mount, flags);
  add_log_flag(mount, flags);

  CLI::App& promoter = *program.add_subcommand("promote", "Make a replica the primary");
  promoter.add_option("directory", flags.directory, "The replica's")->required();
  promoter.add_option("mount-point", flags.mount_point, "Go on as \"mount\" does, here");
  add_primary_flags(promoter, flags);
  promoter.add_flag("--force", flags.force, "Although another replica is further, or not reached");

  CLI::App& verifier = *program.add_subcommand("verify", "Compare copies of the files");
  verifier.add_option("copies", flags.copies, "Two or more directories, or replicas' ADDRESS:PORT")
      ->required()
      ->expected(2, -1)
      ->default_str("");
  control::add_link_flags(verifier, flags.link);

  CLI::App& agent =
      *program.add_subcommand("agent", "Take the orders of \"offpath app replication\"");
  agent.add_flag("--die-with-parent", flags.dies_with_parent, "End when the caller does");

  try {
    program.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : control::kBadInput;
  }
  if (flags.dies_with_parent) prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (agent) serve_harness();
  raise_soft_limits();
  if (verifier) return compare_copies(flags);

  const std::string secret = flags.replica_listen.secret = flags.soc_listen.secret =
      shared_secret();
  const std::optional<Link> dma = control::dma_if_given(flags.dma);
  const VolumeOptions volume = volume_options(flags, secret);
  const bool mounts = mount || !flags.mount_point.empty();
  DurableLog::require_possible(volume.log_bytes);
  if (mounts) {
    require_valid(volume);
    require_mount_point(flags.mount_point, flags.directory);
  }
  status = control::kFailed;
  if (replica) {
    run_replica({.directory = flags.directory,
                 .log_bytes = volume.log_bytes,
                 .link = flags.link,
                 .listen = flags.replica_listen,
                 .news = news_of("replica")},
                volume.spin);
  }
  if (soc) {
    run_soc({flags.link, dma, flags.soc_listen, flags.cards, 0, news_of("soc")}, flags.threads,
            flags.cpus, volume.spin);
  }
  if (promoter) {
    run_promotion(flags.directory, {volume.replicas,
                                    {flags.link, secret, 2 * volume.patience.count()},
                                    flags.force,
                                    news_of("promote")});
  }
  if (mounts) run_mount(volume, flags.mount_point, flags.allows_others);
  return 0;
}

}  // namespace
}  // namespace offpath::replication

int main(int count, char** arguments) {
  return offpath::control::exit_status_of("offpath-replication", count, arguments,
                                          offpath::replication::run);
}
