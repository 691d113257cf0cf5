#include "gateway/commands.h"

#include <fnmatch.h>

#include <array>
#include <utility>

#include "system/failure.h"

namespace offpath::kvs {
namespace {

/// Clients choose what to send by this.
constexpr std::string_view kRedisVersion = "7.0.0";
/// For commands that take a list of something other than keys, so that none is much work.
constexpr std::size_t kShortList = 64;
constexpr std::size_t kMaxNameBytes = 1024;
constexpr std::size_t kMaxQuotedBytes = 128;

struct Call {
  const Arguments& arguments;
  Session& session;
  const GatewayState& gateway;
  ReplyWriter& reply;
};

/// When a command is served, besides after AUTH and outside a transaction.
enum class Also : std::uint8_t { never, in_transaction, before_auth, always };

struct Command {
  std::string_view name;
  /// Both count the name.
  std::size_t min_arguments;
  std::size_t max_arguments;
  void (*run)(const Call&);
  std::string_view summary{};
  KeyAction action = KeyAction::none;
  Also also = Also::never;

  [[nodiscard]] bool takes(const Arguments& arguments) const noexcept {
    return arguments.size() >= min_arguments && arguments.size() <= max_arguments;
  }
};

std::span<const Command> all_commands() noexcept;

bool is_word(std::string_view given, std::string_view lower_case) noexcept {
  return std::ranges::equal(given, lower_case, [](char byte, char wanted) {
    return (byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte) == wanted;
  });
}

const Command* find(std::span<const Command> commands, std::string_view name) noexcept {
  for (const Command& command : commands) {
    if (is_word(name, command.name)) return &command;
  }
  return nullptr;
}

std::optional<std::int64_t> integer_in(std::string_view digits) noexcept {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  return number;
}

std::string_view shortened(std::string_view argument) noexcept {
  return argument.substr(0, kMaxQuotedBytes);
}

std::string unknown_command(const Arguments& arguments) {
  std::string quoted;
  for (std::size_t i = 1; i < arguments.size() && quoted.size() < kMaxQuotedBytes; ++i) {
    quoted += text("'{}' ", arguments[i].substr(0, kMaxQuotedBytes - quoted.size()));
  }
  return text("ERR unknown command '{}', with args beginning with: {}", shortened(arguments[0]),
              quoted);
}

std::string wrong_arity(std::string_view name) {
  return text("ERR wrong number of arguments for '{}' command", name);
}

void run_subcommand(const Call& call, std::string_view parent, std::span<const Command> choices) {
  const Command* chosen = find(choices, call.arguments[1]);
  if (chosen == nullptr) {
    call.reply.error(text("ERR unknown subcommand '{}'", shortened(call.arguments[1])));
  } else if (!chosen->takes(call.arguments)) {
    call.reply.error(wrong_arity(text("{}|{}", parent, chosen->name)));
  } else {
    chosen->run(call);
  }
}

/// Its time does not depend on where the two differ. `password` is not empty.
bool is_password(std::string_view given, std::string_view password) noexcept {
  volatile std::size_t difference = given.size() ^ password.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ password[i % password.size()]);
  }
  return difference == 0;
}

/// This and `check_name` reply only if they fail.
bool log_in(const Call& call, std::string_view user, std::string_view given) {
  const std::string& password = call.gateway.options.password;
  if ((password.empty() || is_password(given, password)) && user == "default") {
    call.session.is_authenticated = true;
    return true;
  }
  call.reply.error("WRONGPASS invalid username-password pair or user is disabled.");
  return false;
}

bool check_name(const Call& call, std::string_view name) {
  if (name.size() > kMaxNameBytes) {
    call.reply.error(text("ERR Client names cannot be longer than {} bytes.", kMaxNameBytes));
    return false;
  }
  if (std::ranges::all_of(name, [](char byte) { return byte >= '!' && byte <= '~'; })) return true;
  call.reply.error("ERR Client names cannot contain spaces, newlines or special characters.");
  return false;
}

void auth(const Call& call) {
  const std::size_t count = call.arguments.size();
  if (count > 3) return call.reply.error("ERR syntax error");
  if (count == 2 && call.gateway.options.password.empty()) {
    return call.reply.error(
        "ERR AUTH <password> called without any password configured for the default user. "
        "Are you sure your configuration is correct?");
  }
  const std::string_view user = count == 3 ? call.arguments[1] : "default";
  if (log_in(call, user, call.arguments[count - 1])) call.reply.ok();
}

void greet(const Call& call) {
  ReplyWriter& reply = call.reply;
  reply.map(7);
  for (const auto* word : {"server", "offpath", "version"}) reply.bulk(word);
  reply.bulk(kRedisVersion);
  reply.bulk("proto");
  reply.integer(static_cast<int>(reply.protocol));
  reply.bulk("id");
  reply.integer(call.session.id);
  for (const auto* word : {"mode", "standalone", "role", "master", "modules"}) reply.bulk(word);
  reply.array(0);
}

void hello(const Call& call) {
  const auto& [arguments, session, gateway, reply] = call;
  const std::optional<std::int64_t> version =
      arguments.size() > 1 ? integer_in(arguments[1]) : static_cast<int>(reply.protocol);
  if (!version) return reply.error("ERR Protocol version is not an integer or out of range");
  if (*version < 2 || *version > 3) return reply.error("NOPROTO unsupported protocol version");
  std::size_t user_at = 0;
  std::size_t name_at = 0;
  for (std::size_t i = 2; i < arguments.size(); i += 2) {
    if (is_word(arguments[i], "auth") && i + 2 < arguments.size()) {
      user_at = ++i;
    } else if (is_word(arguments[i], "setname") && i + 1 < arguments.size()) {
      name_at = i + 1;
    } else {
      return reply.error(text("ERR Syntax error in HELLO option '{}'", shortened(arguments[i])));
    }
  }
  if (name_at != 0 && !check_name(call, arguments[name_at])) return;
  if (user_at != 0 && !log_in(call, arguments[user_at], arguments[user_at + 1])) return;
  if (!session.is_authenticated) {
    return reply.error("NOAUTH HELLO must be called after AUTH, or with AUTH <user> <pass>");
  }
  if (name_at != 0) session.name = arguments[name_at];
  reply.protocol = static_cast<Protocol>(*version);
  greet(call);
}

void echo(const Call& call) { call.reply.bulk(call.arguments[1]); }

void ping(const Call& call) { call.arguments.size() == 1 ? call.reply.status("PONG") : echo(call); }

void quit(const Call& call) {
  call.session.is_leaving = true;
  call.reply.ok();
}

void select_database(const Call& call) {
  const std::optional<std::int64_t> number = integer_in(call.arguments[1]);
  if (!number) return call.reply.error("ERR value is not an integer or out of range");
  number == 0 ? call.reply.ok() : call.reply.error("ERR DB index is out of range");
}

void client_id(const Call& call) { call.reply.integer(call.session.id); }

void client_getname(const Call& call) {
  call.session.name.empty() ? call.reply.null() : call.reply.bulk(call.session.name);
}

void client_setname(const Call& call) {
  if (!check_name(call, call.arguments[2])) return;
  call.session.name = call.arguments[2];
  call.reply.ok();
}

/// No command shows these, so they are not kept.
void client_setinfo(const Call& call) {
  const std::string_view option = call.arguments[2];
  if (is_word(option, "lib-name") || is_word(option, "lib-ver")) return call.reply.ok();
  call.reply.error(text("ERR Unrecognized option '{}'", shortened(option)));
}

void client(const Call& call) {
  static constexpr std::array kChoices{
      Command{"id", 2, 2, client_id}, Command{"getname", 2, 2, client_getname},
      Command{"setname", 3, 3, client_setname}, Command{"setinfo", 4, 4, client_setinfo}};
  run_subcommand(call, "client", kChoices);
}

bool matches(std::string_view pattern, const char* name) {
  return pattern.size() <= kMaxQuotedBytes && pattern.find('\0') == std::string_view::npos &&
         fnmatch(std::string(pattern).c_str(), name, FNM_CASEFOLD) == 0;
}

void config_get(const Call& call) {
  std::vector<std::pair<const char*, std::string>> settings{
      {"appendonly", "no"},
      {"databases", "1"},
      {"maxclients", std::to_string(call.gateway.options.max_connections)},
      {"maxmemory-policy", "noeviction"},
      {"save", ""},
      {"timeout", "0"}};
  std::erase_if(settings, [&](const auto& setting) {
    for (std::size_t i = 2; i < call.arguments.size(); ++i) {
      if (matches(call.arguments[i], setting.first)) return false;
    }
    return true;
  });
  call.reply.map(settings.size());
  for (const auto& [name, value] : settings) {
    call.reply.bulk(name);
    call.reply.bulk(value);
  }
}

void config(const Call& call) {
  static constexpr std::array kChoices{Command{"get", 3, kShortList, config_get}};
  run_subcommand(call, "config", kChoices);
}

bool asks_for_section(const Arguments& arguments, std::string_view section) noexcept {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    for (const std::string_view word : {section, {"default"}, {"all"}, {"everything"}}) {
      if (is_word(arguments[i], word)) return true;
    }
  }
  return arguments.size() == 1;
}

void info(const Call& call) {
  std::vector<std::string> sections;
  const auto offer = [&](std::string_view name, std::string lines) {
    if (asks_for_section(call.arguments, name)) sections.push_back(std::move(lines));
  };
  offer("server",
        text("# Server\r\nredis_version:{}\r\nserver_name:offpath\r\n"
             "redis_mode:standalone\r\ntcp_port:{}\r\nstore_connected:{:d}\r\n",
             kRedisVersion, call.gateway.options.port, call.gateway.client.is_connected()));
  offer("clients", text("# Clients\r\nconnected_clients:{}\r\nmaxclients:{}\r\n",
                        call.gateway.connections, call.gateway.options.max_connections));
  offer("persistence", "# Persistence\r\nloading:0\r\naof_enabled:0\r\n");
  offer("replication", "# Replication\r\nrole:master\r\nconnected_slaves:0\r\n");
  offer("cluster", "# Cluster\r\ncluster_enabled:0\r\n");
  call.reply.verbatim(joined(sections, "\r\n"));
}

/// Those that COMMAND INFO or COMMAND DOCS names, with null for unknown ones; by default all.
std::vector<const Command*> commands_named(const Arguments& arguments) {
  std::vector<const Command*> named;
  for (std::size_t i = 2; i < arguments.size(); ++i) {
    named.push_back(find(all_commands(), arguments[i]));
  }
  if (named.empty()) {
    for (const Command& command : all_commands()) named.push_back(&command);
  }
  return named;
}

void write_info(const Command& command, ReplyWriter& reply) {
  const bool has_keys = command.action != KeyAction::none;
  const bool has_one_key = command.action == KeyAction::get || command.action == KeyAction::set;
  const bool writes = command.action == KeyAction::set || command.action == KeyAction::del;
  const auto arity = static_cast<std::int64_t>(command.min_arguments);
  reply.array(10);
  reply.bulk(command.name);
  reply.integer(command.min_arguments == command.max_arguments ? arity : -arity);
  reply.set(has_keys ? 1 : 0);
  if (has_keys) reply.status(writes ? "write" : "readonly");
  // The first key, the last, and the step between them.
  for (const int place : {1, has_one_key ? 1 : -1, 1}) reply.integer(has_keys ? place : 0);
  // No ACL categories, tips, key specifications or subcommands.
  for (int i = 0; i < 4; ++i) reply.set(0);
}

void command_info(const Call& call) {
  const std::vector<const Command*> named = commands_named(call.arguments);
  call.reply.array(named.size());
  for (const Command* command : named) {
    command == nullptr ? call.reply.null() : write_info(*command, call.reply);
  }
}

void command_docs(const Call& call) {
  std::vector<const Command*> named = commands_named(call.arguments);
  std::erase(named, nullptr);
  call.reply.map(named.size());
  for (const Command* command : named) {
    call.reply.bulk(command->name);
    call.reply.map(2);
    call.reply.bulk("summary");
    call.reply.bulk(command->summary);
    call.reply.bulk("group");
    call.reply.bulk(command->action == KeyAction::none ? "connection" : "string");
  }
}

void command_count(const Call& call) { call.reply.integer(all_commands().size()); }

void command(const Call& call) {
  static constexpr std::array kChoices{Command{"count", 2, 2, command_count},
                                       Command{"docs", 2, kShortList, command_docs},
                                       Command{"info", 2, kShortList, command_info}};
  call.arguments.size() == 1 ? command_info(call) : run_subcommand(call, "command", kChoices);
}

/// If MULTI itself were refused, the commands pipelined behind it would run one by one.
void multi(const Call& call) {
  if (call.session.is_in_transaction) return call.reply.error("ERR MULTI calls can not be nested");
  call.session.is_in_transaction = true;
  call.reply.ok();
}

void exec(const Call& call) {
  call.reply.error(std::exchange(call.session.is_in_transaction, false)
                       ? "EXECABORT Transaction discarded because of previous errors."
                       : "ERR EXEC without MULTI");
}

void discard(const Call& call) {
  if (std::exchange(call.session.is_in_transaction, false)) return call.reply.ok();
  call.reply.error("ERR DISCARD without MULTI");
}

bool has_set_options(const Command& command, const Arguments& arguments) noexcept {
  return command.action == KeyAction::set && arguments.size() > 3;
}

void report_lost_host(const Call& call) { call.reply.error(error_for(Outcome::unavailable)); }

/// The commonest come first. A command with an action is `run` only if the host is lost.
constexpr std::array kCommands{
    Command{"get", 2, 2, report_lost_host, "Get a key's value", KeyAction::get},
    Command{"set", 3, kMaxArguments, report_lost_host, "Set a key; takes no options",
            KeyAction::set},
    Command{"mget", 2, kMaxArguments, report_lost_host, "Get values, not atomically",
            KeyAction::mget},
    Command{"del", 2, kMaxArguments, report_lost_host, "Delete keys, not atomically",
            KeyAction::del},
    Command{"exists", 2, kMaxArguments, report_lost_host, "Count keys that exist",
            KeyAction::exists},
    Command{"ping", 1, 2, ping, "Test the connection"},
    Command{"echo", 2, 2, echo, "Return the argument"},
    Command{"auth", 2, kShortList, auth, "Give the password", KeyAction::none, Also::before_auth},
    Command{"hello", 1, kShortList, hello, "Choose a protocol", KeyAction::none, Also::before_auth},
    Command{"quit", 1, kShortList, quit, "Close the connection", KeyAction::none, Also::always},
    Command{"select", 2, 2, select_database, "Choose database 0, the only one"},
    Command{"client", 2, kShortList, client, "ID, GETNAME, SETNAME or SETINFO"},
    Command{"command", 1, kShortList, command, "COUNT, DOCS or INFO"},
    Command{"config", 2, kShortList, config, "GET settings"},
    Command{"info", 1, kShortList, info, "Describe the gateway"},
    Command{"multi", 1, 1, multi, "Refuse commands until EXEC", KeyAction::none,
            Also::in_transaction},
    Command{"exec", 1, 1, exec, "End a MULTI, and fail", KeyAction::none, Also::in_transaction},
    Command{"discard", 1, 1, discard, "End a MULTI", KeyAction::none, Also::in_transaction},
};

std::span<const Command> all_commands() noexcept { return kCommands; }

enum class Refusal : std::uint8_t { none, unknown, arity, no_auth, transaction, set_options };

Refusal refusal_of(const Command* command, const Arguments& arguments, const Session& session) {
  if (command == nullptr) return Refusal::unknown;
  if (!command->takes(arguments)) return Refusal::arity;
  const auto lacks = [&](Also leave) {
    return command->also != leave && command->also != Also::always;
  };
  if (!session.is_authenticated && lacks(Also::before_auth)) return Refusal::no_auth;
  if (session.is_in_transaction && lacks(Also::in_transaction)) return Refusal::transaction;
  return has_set_options(*command, arguments) ? Refusal::set_options : Refusal::none;
}

}  // namespace

KeyAction action_for(const Arguments& arguments, const Session& session,
                     const GatewayState& gateway) {
  if (arguments.size() == 0 || !gateway.client.is_connected()) return KeyAction::none;
  const Command* command = find(kCommands, arguments[0]);
  return refusal_of(command, arguments, session) == Refusal::none ? command->action
                                                                  : KeyAction::none;
}

void answer(const Arguments& arguments, Session& session, const GatewayState& gateway,
            ReplyWriter& reply) {
  if (arguments.size() == 0) return;
  // A web page can make a browser send HTTP here, with commands as its body.
  if (is_word(arguments[0], "post") || is_word(arguments[0], "host:")) {
    session.is_leaving = true;
    return reply.output().pop(reply.output().size());
  }
  const Command* command = find(kCommands, arguments[0]);
  switch (refusal_of(command, arguments, session)) {
    case Refusal::none:
      return command->run({arguments, session, gateway, reply});
    case Refusal::unknown:
      return reply.error(unknown_command(arguments));
    case Refusal::arity:
      return reply.error(wrong_arity(command->name));
    case Refusal::no_auth:
      return reply.error("NOAUTH Authentication required.");
    case Refusal::transaction:
      return reply.error(
          "ERR this store has no transactions, so nothing after MULTI is run. "
          "Pipeline without it: in redis-py, pipeline(transaction=False)");
    case Refusal::set_options:
      return reply.error("ERR syntax error: this store's SET takes no options, and no key expires");
  }
}

std::string error_for(Outcome outcome) {
  if (outcome == Outcome::full) {
    return "OOM the store is full. Start the host with more --memory, or more --keys if items are "
           "small.";
  }
  if (outcome == Outcome::too_long) {
    return text("ERR a key may have up to {} bytes, and a value up to {}", kMaxKeyBytes,
                kMaxValueBytes);
  }
  return "ERR the store's host is lost";
}

}  // namespace offpath::kvs
