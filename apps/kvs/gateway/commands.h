/// The commands that the gateway knows, and its answers to those that need no store.
#pragma once

#include "gateway/gateway.h"
#include "gateway/reply_writer.h"
#include "gateway/request_parser.h"

namespace offpath::kvs {

/// What a command asks of the store.
enum class KeyAction : std::uint8_t { none, get, mget, exists, set, del };

/// What all connections share.
struct GatewayState {
  Client& client;
  GatewayOptions options;
  std::size_t connections = 0;
};

/// What commands know and change of their connection.
struct Session {
  std::uint64_t id = 0;
  std::string name{};
  bool is_authenticated = false;
  /// Between MULTI and EXEC, where every command is refused.
  bool is_in_transaction = false;
  /// Nothing more is read, and the connection ends when its replies have left.
  bool is_leaving = false;
};

/// `none` unless the request is one for the store, well formed and allowed.
KeyAction action_for(const Arguments& arguments, const Session& session,
                     const GatewayState& gateway);

/// Carries out or refuses a request whose action is `none`.
void answer(const Arguments& arguments, Session& session, const GatewayState& gateway,
            ReplyWriter& reply);

/// The error for any outcome but `ok` and `not_found`.
std::string error_for(Outcome outcome);

}  // namespace offpath::kvs
