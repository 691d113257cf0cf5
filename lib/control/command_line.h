/// What the applications' command lines have in common.
#pragma once

#include <CLI/CLI.hpp>

#include "system/failure.h"
#include "transport/link.h"

namespace offpath::control {

inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;

/// Secrets come from there, since anyone can see a command line.
inline std::string from_environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

/// Throws `Error`.
inline std::string secret_from(const char* variable) {
  std::string secret = from_environment(variable);
  if (secret.size() < 8 || secret.size() > 256) {
    fail("set {} to 8 to 256 characters, the same on every machine", variable);
  }
  return secret;
}

inline void add_link_flags(CLI::App& command, Link& link) {
  EndpointOptions& endpoint = link.endpoint;
  command.add_option("--transport", link.transport, "The same on every machine")
      ->check(CLI::IsMember(transports()));
  command.add_option("--address", endpoint.address, "This machine's address on the data path");
  command.add_option("--device", endpoint.device, "The RDMA device, if the address does not tell");
  command.add_option("--gid-index", endpoint.gid_index, "Likewise")->type_name("INT");
}

/// The transport stays empty unless it is given.
inline void add_dma_flags(CLI::App& command, Link& dma) {
  command.add_option("--dma", dma.transport, "Let the SoC read by this too: doca-dma");
  command.add_option("--dma-device", dma.endpoint.device, "Its device, if there are several");
}

/// Throws `Error`.
inline std::optional<Link> dma_if_given(const Link& dma) {
  if (dma.transport.empty()) return std::nullopt;
  if (std::ranges::count(transports(), dma.transport) == 0) {
    fail("--dma: this build has no {}. doca-dma needs a build where DOCA is installed.",
         dma.transport);
  }
  return dma;
}

inline CLI::Option* add_size_flag(CLI::App& command, const std::string& name, std::size_t& bytes,
                                  const std::string& help, const std::string& usual) {
  return command.add_option(name, bytes, help)
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE")
      ->default_str(usual);
}

/// A program's `main`. `run` sets its second argument to `kFailed` once it has checked its input.
template <class Run>
int exit_status_of(const char* program, int count, char** arguments, Run run) {
  int status = kBadInput;
  try {
    return run({arguments, static_cast<std::size_t>(count)}, status);
  } catch (const std::exception& error) {
    std::cerr << program << ": " << error.what() << '\n';
    return status;
  }
}

}  // namespace offpath::control
