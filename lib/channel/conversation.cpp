#include "channel/conversation.h"

#include <utility>

#include "system/alignment.h"

namespace offpath::channel {
namespace {

// An immediate is 2 bits of kind, 10 of slot and 20 of number.
constexpr unsigned kKindShift = 30;
constexpr unsigned kSlotShift = 20;
constexpr std::uint32_t kSlotMask = 0x3ff;
constexpr std::uint32_t kNumberMask = 0xfffff;
constexpr unsigned kMaxDoublings = 6;
constexpr Nanos kPingsPerTimeout = 8;

std::size_t stride(const Terms& terms) noexcept {
  return round_up(terms.max_message_bytes, kCacheLine);
}

}  // namespace

Conversation::Conversation(const Terms& terms, PeerId peer, PeerId wire, std::uint32_t generation,
                           Segment buffers)
    : terms_(terms),
      peer_(peer),
      wire_(wire),
      generation_(std::uint64_t{generation} << 32U),
      slots_(2 * terms.window + 1) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].op = {
        .peer = wire, .tag = i, .local = {buffers.data + i * stride(terms), 0, buffers.key}};
  }
  fill(slots_.back(), Kind::ping, 0, {});
  for (auto i = static_cast<std::uint32_t>(terms.window); i-- > 0;) free_slots_.push_back(i);
  outbox_.reserve(slots_.size());
}

std::size_t Conversation::buffer_bytes(const Terms& terms) noexcept {
  return 2 * terms.window * stride(terms);
}

Sent Conversation::request(std::span<const std::byte> bytes, std::uint64_t tag) noexcept {
  if (bytes.size() > terms_.max_message_bytes) return Sent::too_long;
  if (free_slots_.empty()) return Sent::busy;
  const std::size_t index = free_slots_.back();
  free_slots_.pop_back();
  Slot& slot = slots_[index];
  slot.number = (slot.number + 1) & kNumberMask;
  slot.open = true;
  slot.tag = tag;
  slot.waited = slot.resends = 0;
  fill(slot, Kind::request, index, bytes);
  send(slot);
  return Sent::yes;
}

Sent Conversation::reply(std::uint64_t request_tag, std::span<const std::byte> bytes) noexcept {
  const std::size_t index = (request_tag >> kSlotShift) & kSlotMask;
  if ((request_tag ^ generation_) >> 32U != 0 || index >= terms_.window) return Sent::no;
  Slot& slot = slots_[terms_.window + index];
  if (!slot.open || slot.sending || slot.number != (request_tag & kNumberMask)) return Sent::no;
  if (bytes.size() > terms_.max_message_bytes) return Sent::too_long;
  slot.open = false;
  fill(slot, Kind::reply, index, bytes);
  send(slot);
  return Sent::yes;
}

void Conversation::fill(Slot& slot, Kind kind, std::size_t index,
                        std::span<const std::byte> bytes) noexcept {
  std::copy(bytes.begin(), bytes.end(), slot.op.local.data);
  slot.op.local.length = static_cast<std::uint32_t>(bytes.size());
  slot.op.immediate = (static_cast<std::uint32_t>(kind) << kKindShift) |
                      static_cast<std::uint32_t>(index << kSlotShift) | slot.number;
}

void Conversation::send(Slot& slot) noexcept {
  if (std::exchange(slot.sending, true)) return;
  if (!outbox_.empty()) outbox_.back().lazy = true;
  outbox_.push_back(slot.op);
  own_silence_ = 0;
}

void Conversation::post(Endpoint& endpoint) noexcept {
  const auto posted = static_cast<std::ptrdiff_t>(endpoint.post(outbox_));
  outbox_.erase(outbox_.begin(), outbox_.begin() + posted);
}

void Conversation::on_sent(std::uint64_t op_tag, Fifo<Arrival>& arrivals) noexcept {
  Slot& slot = slots_[op_tag];
  slot.sending = false;
  if (op_tag < terms_.window && !slot.open) free_slots_.push_back(op_tag);
  if (slot.early) arrivals.push(*std::exchange(slot.early, std::nullopt));
}

bool Conversation::on_received(const Completion& received, std::span<const std::byte> bytes,
                               Fifo<Arrival>& arrivals) noexcept {
  silence_ = 0;
  const auto kind = static_cast<Kind>(received.immediate >> kKindShift);
  const std::size_t index = (received.immediate >> kSlotShift) & kSlotMask;
  const std::uint32_t number = received.immediate & kNumberMask;
  if (index >= terms_.window) return false;
  Arrival arrival{{.peer = peer_, .tag = generation_ | received.immediate, .bytes = bytes},
                  received.tag};
  if (kind == Kind::request) return take_request(index, number, arrival, arrivals);
  Slot& slot = slots_[index];
  if (kind != Kind::reply || !slot.open || number != slot.number) return false;
  slot.open = false;
  if (!slot.sending) free_slots_.push_back(index);
  arrival.message.kind = Message::Kind::reply;
  arrival.message.tag = slot.tag;
  arrivals.push(arrival);
  return true;
}

bool Conversation::take_request(std::size_t index, std::uint32_t number, Arrival arrival,
                                Fifo<Arrival>& arrivals) noexcept {
  Slot& slot = slots_[terms_.window + index];
  if (slot.open) return false;
  if (number == slot.number && slot.op.immediate != 0) send(slot);
  if (number != ((slot.number + 1) & kNumberMask)) return false;
  slot.number = number;
  slot.open = true;
  if (slot.sending) {
    slot.early = arrival;
  } else {
    arrivals.push(arrival);
  }
  return true;
}

void Conversation::on_ended(Status cause, Fifo<Arrival>& arrivals) noexcept {
  cause = verdict.value_or(cause);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.early) arrivals.push(*slot.early);
    if (i < terms_.window && slot.open) {
      arrivals.push({{Message::Kind::failed, cause, peer_, slot.tag}, {}});
    }
  }
  arrivals.push({{Message::Kind::disconnect, cause, peer_}, {}});
}

void Conversation::tick(Nanos elapsed, Nanos listened, Nanos resend_after) noexcept {
  silence_ += listened;
  own_silence_ += elapsed;
  if (peer_timeout > 0 && own_silence_ >= peer_timeout / kPingsPerTimeout) send(slots_.back());
  if (resend_after == 0) return;
  for (Slot& slot : std::span(slots_).first(terms_.window)) {
    if (!slot.open || slot.sending) continue;
    slot.waited += std::min(listened, resend_after);
    if (slot.waited <= resend_after << std::min(slot.resends, kMaxDoublings)) continue;
    slot.waited = 0;
    ++slot.resends;
    send(slot);
  }
}

}  // namespace offpath::channel
