/// What `tcp` puts on a connection: a secret, then frames in both directions.
#pragma once

#include <array>
#include <cstdint>

#include "transport/blob.h"

namespace offpath::tcp {

using Secret = std::array<std::uint64_t, 2>;

/// The offer. Its stamp versions everything in this file.
struct Address {
  static constexpr Stamp kStamp{"tcp.a.1"};
  static constexpr std::string_view kWhat = "a tcp offer";
  /// The first bytes that the accepting side sends.
  Secret secret;
  /// Numeric, and ends in NUL.
  std::array<char, 64> host;
  std::uint32_t port;
  std::uint32_t queue_depth;
};
static_assert(sizeof(Address) == 88);

struct Answer {
  static constexpr Stamp kStamp{"tcp.b.1"};
  static constexpr std::string_view kWhat = "a tcp answer";
  std::uint32_t queue_depth;
};
static_assert(sizeof(Answer) == 4);

/// Requests have the values of `OpCode`. All but sends are answered, in order.
enum class FrameType : std::uint32_t {
  read,
  write,
  send,
  cas,
  faa,
  read_data,
  atomic_result,
  writes_done,
  access_denied,
};

/// `write`, `send` and `read_data` are followed by `value` bytes.
struct Header {
  FrameType type;
  /// The remote key, or a send's immediate.
  std::uint32_t key;
  std::uint64_t address;
  /// A length, an atomic's operand or result, or how many writes are done.
  std::uint64_t value;
  std::uint64_t expected;
};
static_assert(sizeof(Header) == 32);

}  // namespace offpath::tcp
