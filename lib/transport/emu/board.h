/// The memory through which endpoints talk to the card's process. All zeros is a valid start.
#pragma once

#include <limits>

#include "system/bell.h"
#include "system/shared_file.h"
#include "transport/blob.h"
#include "transport/emu/card_spec.h"
#include "transport/shm/ring.h"

namespace offpath::emu {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

/// How far a busy thread's clock may be ahead of the card's.
inline constexpr double kRunAhead = 20'000;

/// The card's own file. Its owner holds a lock on `life` for as long as it runs.
struct Board {
  static constexpr Stamp kStamp{"emu.b.1"};

  Stamp stamp;
  SharedLocation life;
  std::array<Cpu, kPlaceNames.size()> cpus;
  double dma_doorbell;

  /// A newcomer locks the file, fills in `applicant`, counts `asked` up and waits for `answered`.
  SharedLocation applicant;
  std::atomic<std::uint32_t> asked;
  std::atomic<std::uint32_t> answered;

  /// Every notice up to this time has been sent.
  alignas(kCacheLine) std::atomic<double> time;
  /// Threads that poll at each place. Beyond its cores, they slow each other down.
  std::array<std::atomic<std::uint32_t>, kPlaceNames.size()> pollers;
  alignas(kCacheLine) Bell bell;
};
static_assert(sizeof(Board) == 384 && std::atomic<double>::is_always_lock_free);

/// An endpoint's file, which it keeps locked.
struct Desk {
  Place place;
  Engine engine;
  /// Given by the card, and never reused. 0 if it was refused.
  std::uint32_t number;

  /// The thread has reacted to this many notices, and to all before its alarm.
  alignas(kCacheLine) std::atomic<std::uint64_t> seen;
  std::atomic<double> clock;
  std::atomic<double> alarm;
  std::atomic<bool> polling;
  std::atomic<bool> shares_core;
  alignas(kCacheLine) Bell bell;
  shm::Ring orders;
  shm::Ring notices;
};
static_assert(sizeof(Desk) == 4 * kCacheLine + 2 * sizeof(shm::Ring));

/// Tells one connection of an endpoint from every other, past ones too.
struct ConnectionName {
  std::uint32_t desk;
  std::uint16_t peer;
  std::uint16_t serial;

  bool operator==(const ConnectionName&) const = default;
};
static_assert(sizeof(ConnectionName) == 8);

/// From an endpoint to the card: an op has been posted.
struct Order {
  double time;
  std::uint64_t address;
  ConnectionName near;
  ConnectionName far;
  std::uint32_t bytes;
  std::uint16_t batch;
  std::uint16_t queue_pairs;
  OpCode op;
};
static_assert(sizeof(Order) == shm::kSlotPayload);

/// From the card to an endpoint: its oldest op has completed, or a message has arrived.
struct Notice {
  double time;
  ConnectionName connection;
  std::uint8_t arrival;
};
static_assert(sizeof(Notice) == 24);

template <class Message>
bool put(shm::RingWriter& ring, const Message& message) noexcept {
  std::byte* to = ring.claim(sizeof message);
  if (to == nullptr) return false;
  std::memcpy(to, &message, sizeof message);
  ring.publish({sizeof message, 0, sizeof message});
  return true;
}

template <class Message>
std::optional<Message> get(shm::RingReader& ring) noexcept {
  if (!ring.has_chunk()) return std::nullopt;
  Message message{};
  ring.take(reinterpret_cast<std::byte*>(&message), sizeof message);
  return message;
}

}  // namespace offpath::emu
