/// What nodes tell each other. All is little-endian.
#pragma once

#include "active/shelf.h"
#include "system/bytes.h"

namespace offpath::active {

inline constexpr std::uint8_t kWireFormat = 1;

enum class Kind : std::uint8_t {
  /// The start of the state follows. The answer is `result` or, never to a datagram, `suspended`.
  call,
  /// The function's 64-bit value follows, and its reply.
  result,
  /// A `Progress` follows, then the frame, and the state without its last zeros.
  suspended,

  // The rest make and keep a link. Each is answered with its own kind, or with a `refusal` as text.
  /// A `Hello`, and a SoC's secret. The answer is the offer of the endpoint for one-sided ops.
  hello,
  /// The answer to that offer.
  attach,
  /// The answer is the `RegionNote` of the first from `Header::number` on, and its descriptor.
  region,
  /// A `Piece`; the answer is another, and its instructions.
  fetch,
  /// The registry's version, as last heard. The answer has the present one, and the `Changes`.
  status,
  refusal,
};

struct Header {
  std::uint8_t format = kWireFormat;
  Kind kind = Kind::call;
  /// A function's id. Of a result: its `Outcome`, and above that its `Place`.
  std::uint16_t number = 0;
  /// Of an answer: how long the request has waited, in nanoseconds. Of a request, if not 0: after
  /// so many steps it is to come back, suspended.
  std::uint32_t amount = 0;
};
static_assert(sizeof(Header) == 8);

struct Progress {
  std::uint32_t generation = 0;
  std::uint32_t steps_taken = 0;
};

struct Hello {
  Place caller = Place::client;
  Place called = Place::host;
  std::uint8_t uses_dma = 0;
};

struct RegionNote {
  /// 0 if there is no such region.
  std::uint64_t size = 0;
  std::uint32_t id = 0;
  std::uint32_t may_write = 0;
};

struct Piece {
  static constexpr std::size_t kInstructions = 512;

  Rights rights{};
  /// 0 if there is no such function.
  std::uint32_t generation = 0;
  std::uint32_t state_bytes = 0;
  std::uint32_t total = 0;
  std::uint32_t first = 0;
};
static_assert(sizeof(Piece) == 48);

inline constexpr std::size_t kMaxFrameBytes = sizeof(offpath_frame) + OFFPATH_MAX_STATE_BYTES;
inline constexpr std::size_t kMaxMessageBytes = sizeof(Header) + sizeof(Progress) + kMaxFrameBytes;

/// Room for one message.
class Draft {
 public:
  /// Valid until the next call. What does not fit is cut off.
  template <class... Parts>
  Bytes of(const Header& header, const Parts&... parts) noexcept {
    std::byte* end = copy_to(bytes_in(header), bytes_.data());
    [[maybe_unused]] const auto add = [&](Bytes part) {
      end = copy_to(part.first(std::min<std::size_t>(part.size(), bytes_.end() - end)), end);
    };
    (add(parts), ...);
    return {bytes_.data(), end};
  }

 private:
  std::array<std::byte, kMaxMessageBytes> bytes_{};
};

}  // namespace offpath::active
