/// What clients, the host and the SoC say to each other. A message is a header and a body.
#pragma once

#include "store/alternatives.h"
#include "store/layout.h"
#include "system/bytes.h"
#include "system/clock.h"

namespace offpath::kvs {

/// Of the messages and of the layout. Both ends must have the same.
inline constexpr std::uint32_t kWireVersion = 1;
inline constexpr std::size_t kMaxShards = 32;
/// Of a shard.
inline constexpr std::size_t kMaxClients = 250;
inline constexpr Nanos kLongestTerm = 60 * kSecond;
inline constexpr Nanos kBeatsPerTerm = 4;

enum class Kind : std::uint8_t {
  /// To a message that is malformed or out of place. The body says why.
  refusal,
  /// Needs no answer. See `Exchange::probe`.
  probe,

  /// Opens every connection, with `kWireVersion` as its ticket. Answered by a `HostWelcome` or a
  /// `SocWelcome`, and the descriptor of the region.
  hello,
  welcome,
  soc_welcome,
  /// The body is the key and the value. The reply has the same ticket.
  get,
  put,
  remove,
  reply,
  /// In place of a reply, while earlier ones take up too much memory: ask again.
  busy,
  /// In place of the SoC's reply, if the key is being written.
  ask_host,
  /// To the host, which answers with a `Grant`.
  lease,
  grant,
  /// To the SoC: the hashes of a sample of Gets. The answer lists those that it caches; its
  /// `detail` is 1 while there is room for more.
  touch,
  cached,

  /// From the SoC: its `SocAddress`, and an offer if it has DMA. The answer is an `Enrolment`, the
  /// answer to that offer, and the descriptor of the region for DMA; or `busy`.
  enrol,
  enrolled,
  /// To the SoC: buckets, from the one that the ticket names.
  images,
  /// To the SoC, before a write: the key's hash. After it: the hash, then as `images`.
  lock,
  unlock,
  /// To the SoC. Its `detail` is 1 once the host gives leases on its data.
  ping,
  /// From the SoC. The ticket counts the locks and pings that it has acted on.
  ack,
};

struct Header {
  Kind kind = Kind::refusal;
  /// In a request the length of the key, in a reply the `Outcome`.
  std::uint8_t detail = 0;
  /// What a Get asks of the SoC, and what has served it.
  Alternative alternative = Alternative::host_send;
  std::uint8_t reserved = 0;
  std::uint32_t ticket = 0;
};
static_assert(sizeof(Header) == 8);

inline constexpr std::size_t kMaxBodyBytes = kMaxKeyBytes + kMaxValueBytes;
inline constexpr std::size_t kTouchesPerMessage = 32;

struct HostWelcome {
  Geometry geometry;
  /// In nanoseconds.
  std::int64_t lease_term;
  /// 0 if it is empty.
  std::uint32_t mean_item_bytes;
  std::uint16_t shard;
  std::uint16_t shards;
  std::array<std::uint16_t, kMaxShards> ports;
};
static_assert(sizeof(HostWelcome) == 104);

/// The SoC's region is a copy of the host's index, then a table of its own: the cache.
struct SocWelcome {
  Geometry cache;
  std::uint64_t session;
  std::uint32_t has_dma;
  std::uint32_t reserved;
};
static_assert(sizeof(SocWelcome) == 40);

struct SocAddress {
  /// Numeric, and filled up with zeros.
  std::array<char, 62> address;
  std::uint16_t port;
};

/// A session is one enrolment of a SoC. Its data may be used only under a lease of that session.
struct Enrolment {
  std::uint64_t session;
  std::uint64_t dma_answer_bytes;
};

struct Grant {
  /// 0 if no SoC is serving.
  std::uint64_t session;
  /// In nanoseconds. 0 is a refusal.
  std::int64_t term;
  std::int64_t ask_again_after;
  SocAddress soc;
};
static_assert(sizeof(Grant) == 88);

/// The key and the value of a Get, Put or Delete, if they are within their limits.
inline std::optional<Item> parse_request(Header header, Bytes body) noexcept {
  if (header.detail > kMaxKeyBytes || header.detail > body.size()) return std::nullopt;
  const Item item{text_of(body.first(header.detail)), text_of(body.subspan(header.detail))};
  const std::size_t longest = header.kind == Kind::put ? kMaxValueBytes : 0;
  return item.value.size() <= longest ? std::optional(item) : std::nullopt;
}

}  // namespace offpath::kvs
