#pragma once

#include "active/datagrams.h"
#include "active/stepping.h"
#include "system/alignment.h"

namespace offpath::active {

/// Who waits for a call's end.
struct Origin {
  enum Kind : std::uint8_t { own, peer, datagram };

  Kind kind = own;
  /// Of an own call, where it was sent. Else what the caller is.
  Place place = Place::client;
  /// It came suspended.
  bool has_begun = false;
  PeerId peer_id = 0;
  /// Tells the peer from a later one with its id.
  std::uint32_t epoch = 0;
  std::uint64_t tag = 0;
  std::uint32_t delay = 0;
};

/// A call, while it is this node's to run or to wait for.
struct Invocation {
  static constexpr std::uint32_t kNoLimit = UINT32_MAX;

  /// With room for any state.
  offpath_frame* frame = nullptr;
  /// So much of the state is set; the rest counts as zeros.
  std::size_t state_bytes = 0;
  FunctionId function = 0;
  /// Its generation is 0 until it has begun.
  Progress progress{};
  /// The steps after which it goes back to its origin.
  std::uint32_t stay = kNoLimit;
  Origin origin{};
  Datagrams::Sender sender{};

  void start(FunctionId id, Bytes state) noexcept {
    function = id;
    progress = {};
    *frame = {{kNothingPending, 0, 0, 0, 0}, 0, 0, 0};
    copy_mostly_short(state_of(*frame), state.data(), state_bytes = state.size());
  }

  /// From a `call` or a `suspended`. False if it is neither, or is damaged.
  bool read(const Header& header, Bytes body) noexcept {
    const bool has_begun = header.kind == Kind::suspended;
    const std::optional<Progress> its_progress = has_begun ? take<Progress>(body) : Progress{};
    const std::optional<offpath_frame> its_frame =
        has_begun ? take<offpath_frame>(body) : offpath_frame{};
    if (!its_progress || !its_frame || body.size() > OFFPATH_MAX_STATE_BYTES ||
        (has_begun ? its_progress->generation == 0 : header.kind != Kind::call)) {
      return false;
    }
    start(header.number, body);
    progress = *its_progress;
    if (has_begun) *frame = *its_frame;
    return true;
  }

  Bytes write(Draft& draft, std::uint32_t amount) const noexcept {
    Bytes state(state_of(*frame), state_bytes);
    if (progress.generation == 0)
      return draft.of({.kind = Kind::call, .number = function, .amount = amount}, state);
    for (constexpr std::uint64_t kZero = 0;
         state.size() >= 8 && std::memcmp(&state.end()[-8], &kZero, 8) == 0;) {
      state = state.first(state.size() - 8);
    }
    return draft.of({.kind = Kind::suspended, .number = function, .amount = amount},
                    bytes_in(progress), bytes_in(*frame), state);
  }
};

/// All that one node has room for. Their frames lie in one piece of memory, for a NIC to reach.
class Invocations {
 public:
  explicit Invocations(std::size_t count) : frames_(count * kStride), all_(count) {
    for (std::size_t i = count; i-- > 0;) {
      all_[i].frame = reinterpret_cast<offpath_frame*>(&frames_.bytes()[i * kStride]);
      free_.push_back(&all_[i]);
    }
  }

  [[nodiscard]] std::span<std::byte> frames() const noexcept { return frames_.bytes(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return all_.size(); }
  [[nodiscard]] std::size_t room() const noexcept { return free_.size(); }
  [[nodiscard]] std::uint64_t number_of(const Invocation& its) const noexcept {
    return &its - all_.data();
  }
  Invocation& operator[](std::uint64_t number) noexcept { return all_[number]; }

  /// There must be room. It is the one that was last used, which is still in the cache.
  Invocation& take() noexcept {
    Invocation& its = *free_.back();
    free_.pop_back();
    return its;
  }
  void give_back(Invocation& its) noexcept { free_.push_back(&its); }

 private:
  static constexpr std::size_t kStride = round_up(kMaxFrameBytes, kCacheLine);

  Memory frames_;
  std::vector<Invocation> all_;
  std::vector<Invocation*> free_;
};

}  // namespace offpath::active
