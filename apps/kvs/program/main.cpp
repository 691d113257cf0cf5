/// offpath-kvs: the command line of the key-value store.

#include <sys/prctl.h>

#include <csignal>

#include "control/command_line.h"
#include "program/agent_commands.h"
#include "program/history_json.h"
#include "program/standalone.h"
#include "system/threads.h"

namespace offpath::kvs {
namespace {

using control::kBadInput;
using control::kFailed;

constexpr std::uint16_t kDefaultPort = 7480;

struct Flags {
  Link link;
  Link dma{""};
  RendezvousOptions host{.port = kDefaultPort};
  RendezvousOptions soc;
  std::size_t memory_bytes = 256U << 20U;
  std::size_t threads = 1;
  std::size_t keys = 0;
  Nanos lease_ms = 200;
  Pace pace;
  GatewayOptions gateway;
  std::string alternative = "host-read";
  std::string plan_file;
  std::string history_file;
  bool dies_with_parent = false;

  [[nodiscard]] GatewaySetUp gateway_set_up() const {
    return {gateway,
            {host, link.transport, link.endpoint, plan_file, 1, alternative_named(alternative),
             kMaxWindow}};
  }
};

void add_link_flags(CLI::App& command, Flags& flags) {
  control::add_link_flags(command, flags.link);
  command.add_option("--cpus", flags.pace.cpus, "Pin the threads to these, as in 2,3, and spin")
      ->delimiter(',')
      ->default_str("");
}

void add_server_flags(CLI::App& command, Flags& flags, RendezvousOptions& listen) {
  add_link_flags(command, flags);
  command.add_option("--listen", listen.address, "The address on which clients call");
  control::add_size_flag(command, "--memory", flags.memory_bytes, "For the index and the items",
                         "256MiB");
  control::add_dma_flags(command, flags.dma);
}

void add_host_flags(CLI::App& command, Flags& flags) {
  command.add_option("--host", flags.host.address, "The address on which the host listens");
  command.add_option("--port", flags.host.port, "The host's port");
}

/// Returns the flag of its port.
CLI::Option* add_gateway_flags(CLI::App& command, Flags& flags) {
  command.add_option("--gateway-listen", flags.gateway.address, "The address for Redis clients");
  CLI::Option* port = command.add_option("--gateway-port", flags.gateway.port, "Their port");
  CLI::Option* plan =
      command.add_option("--plan", flags.plan_file, "A plan for the gateway's Gets");
  command.add_option("--alternative", flags.alternative, "Or one way for all of them")
      ->check(CLI::IsMember(
          std::vector<std::string>(kAlternativeNames.begin(), kAlternativeNames.end())))
      ->excludes(plan);
  return port;
}

int check(const std::string& file) {
  const std::vector<Operation> history = read_history(file);
  const std::optional<std::string> violation = find_violation(history);
  std::cout << violation.value_or(text("{} operations are linearizable", history.size())) << '\n';
  return violation ? kFailed : 0;
}

/// `status` is for an exception: bad input until all of it has been checked.
int run(std::span<char*> arguments, int& status) {
  Flags flags;
  CLI::App program(
      "A key-value store in memory, whose Gets a SmartNIC can serve. Servers and clients share "
      "the secret in OFFPATH_KVS_SECRET.",
      "offpath-kvs");
  program.set_version_flag("--version", "offpath-kvs " OFFPATH_VERSION);
  program.option_defaults()->always_capture_default();
  program.require_subcommand(1);

  CLI::App& host = *program.add_subcommand("host", "Keep the store");
  add_server_flags(host, flags, flags.host);
  host.add_option("--port", flags.host.port, "Further threads take the next ones; 0 means any");
  host.add_option("--threads", flags.threads, "Each keeps a part of the keys and the memory");
  host.add_option("--keys", flags.keys, "The index has room for so many; 0 means one per 128 B");
  host.add_option("--lease-ms", flags.lease_ms, "A SoC that hangs delays writes by twice this")
      ->check(CLI::Range(1, 60'000));
  const CLI::Option* has_gateway = add_gateway_flags(host, flags)
                                       ->description("Also serve Redis clients, on this port")
                                       ->default_str("");

  CLI::App& soc = *program.add_subcommand("soc", "Serve Gets from the SoC");
  add_host_flags(soc, flags);
  add_server_flags(soc, flags, flags.soc);
  soc.add_option("--listen-port", flags.soc.port, "Further threads take the next; 0 means any");

  CLI::App& gateway = *program.add_subcommand("gateway", "Serve Redis clients");
  add_host_flags(gateway, flags);
  add_link_flags(gateway, flags);
  add_gateway_flags(gateway, flags);

  CLI::App& checker = *program.add_subcommand("check", "Say whether a history is linearizable");
  checker.add_option("file", flags.history_file, "JSON lines")->required();

  CLI::App& agent = *program.add_subcommand("agent", "Take the orders of \"offpath app kvs\"");
  agent.add_flag("--die-with-parent", flags.dies_with_parent, "End when the caller does");

  try {
    program.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : kBadInput;
  }
  if (checker) return check(flags.history_file);
  if (flags.dies_with_parent) prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (agent) serve_harness();

  flags.host.secret = flags.soc.secret = control::secret_from("OFFPATH_KVS_SECRET");
  flags.gateway.password = control::from_environment("OFFPATH_KVS_PASSWORD");
  const std::optional<Link> dma = control::dma_if_given(flags.dma);
  raise_soft_limits();
  flags.pace.spin = !flags.pace.cpus.empty();
  const HostOptions options{flags.link,
                            dma,
                            flags.host,
                            flags.threads,
                            flags.memory_bytes,
                            flags.keys,
                            flags.lease_ms * kMillisecond};
  if (host) geometry_for(options, 0);
  for (const char* flag : {"--plan", "--alternative", "--gateway-listen"}) {
    if (host && !*has_gateway && host.count(flag) > 0) fail("{} needs --gateway-port", flag);
  }
  if (!flags.plan_file.empty()) {
    Chooser({}, Plan::load(flags.plan_file, OFFPATH_CALLER_SHOWS_NOTICE));
  }
  status = kFailed;
  if (gateway) run_gateway(flags.gateway_set_up(), flags.pace);
  if (host) {
    run_host(options, flags.pace,
             *has_gateway ? std::optional(flags.gateway_set_up()) : std::nullopt);
  }
  run_soc({flags.link, dma, flags.host, flags.soc, flags.memory_bytes}, flags.pace);
  return 0;
}

}  // namespace
}  // namespace offpath::kvs

int main(int count, char** arguments) {
  return offpath::control::exit_status_of("offpath-kvs", count, arguments, offpath::kvs::run);
}
