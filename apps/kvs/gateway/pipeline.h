#pragma once

#include "gateway/commands.h"
#include "system/fifo.h"

namespace offpath::kvs {

/// One connection's requests to the store, a key each. It says which may be under way together,
/// and turns their results, which come in any order, into replies in the order of the commands.
class Pipeline {
 public:
  static constexpr std::size_t kDepth = 32;

  /// A command's request for one of its keys.
  struct Request {
    KeyAction action = KeyAction::none;
    std::uint32_t key_hash = 0;
    std::uint32_t key_number = 0;
    std::uint32_t key_count = 0;
  };

  [[nodiscard]] bool empty() const noexcept { return slots_.empty(); }

  /// Whether `request` may start now. The store orders nothing that is under way together, so it
  /// waits for an earlier one with the same key.
  [[nodiscard]] bool admits(const Request& request) noexcept;

  /// Below `kDepth`: how `finish` will know the request that is added next.
  [[nodiscard]] std::size_t next_place() const noexcept { return slots_.pushed() % kDepth; }
  void add(const Request& request) noexcept;

  /// Writes the replies that `result` makes ready, or keeps it until its turn.
  void finish(std::size_t place, const Result& result, ReplyWriter& reply);

  [[nodiscard]] std::size_t memory_bytes() const noexcept { return kept_bytes_; }

 private:
  struct Slot {
    Request request{};
    std::optional<Outcome> outcome{};
    std::string value{};
  };

  void write(const Request& request, Outcome outcome, std::string_view value, ReplyWriter& reply);
  void count(const Request& request, Outcome outcome, ReplyWriter& reply);

  Fifo<Slot> slots_{kDepth};
  std::size_t kept_bytes_ = 0;
  /// Large values are asked for a few at a time. The last one is the guess at the next.
  std::size_t last_value_bytes_ = kMaxValueBytes / 8;
  /// Of the DEL or EXISTS at the front.
  std::uint32_t keys_found_ = 0;
  bool has_lost_host_ = false;
};

}  // namespace offpath::kvs
