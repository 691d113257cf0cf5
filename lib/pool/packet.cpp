#include <arpa/inet.h>

#include "packet/frame.h"
#include "pool/burst.h"
#include "pool/traffic/verdict.h"
#include "system/failure.h"

namespace offpath::pool {

static_assert(static_cast<Reason>(Flaw::fragment) == Reason::fragment);

Burst::Burst()
    : arena_(kPackets * kMostRoom, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1) {
  static_assert(kMostRoom % kCacheLine == 0);
  if (!arena_) fail("no memory for packets: {}", error_text(errno));
}

bool Packet::resize(std::size_t size) noexcept {
  if (size > shape_.room) return false;
  if (size > shape_.size) std::memset(data_ + shape_.size, 0, size - shape_.size);
  if (size < std::size_t{shape_.payload} + shape_.payload_size) {
    shape_ = {
        .room = shape_.room, .flaw = Flaw::truncated, .fate = shape_.fate, .reason = shape_.reason};
  }
  shape_.size = size;
  shape_.is_edited = 1;
  return true;
}

void Packet::parse() noexcept {
  const packet::Parsed parsed = packet::parse(frame());
  flow = parsed.flow;
  shape_.flaw = parsed.flaw;
  shape_.network = parsed.network_offset;
  shape_.transport = parsed.transport_offset;
  shape_.payload = parsed.flaw == Flaw::none ? parsed.payload.data() - data_ : 0;
  shape_.payload_size = parsed.payload.size();
}

std::string_view Connection::received() const noexcept { return text_of(packet_.frame()); }

void Connection::forward(const Address& server, Reason why) {
  in_addr address{};
  if (inet_pton(AF_INET, server.address.c_str(), &address) != 1)
    fail("\"{}\" is no IPv4 address", server.address);
  packet_.note =
      std::bit_cast<std::uint64_t>(Verdict{address.s_addr, server.port, Verdict::forward});
  packet_.pass(why);
}

void Connection::answer(std::string_view text, Reason why) {
  if (text.size() > kMaxGrowthBytes || !packet_.resize(text.size()))
    fail("an answer has at most {} bytes", kMaxGrowthBytes);
  copy_to(bytes_of(text), packet_.edit().data());
  packet_.note = std::bit_cast<std::uint64_t>(Verdict{.action = Verdict::answer});
  packet_.pass(why);
}

}  // namespace offpath::pool
