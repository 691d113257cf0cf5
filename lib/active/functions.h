#pragma once

#include "active/wire.h"
#include "system/clock.h"

namespace offpath::active {

/// The functions that one node has at hand, and their fetching from the host.
class Functions {
 public:
  /// For so long, calls that have begun can go on with a function that has been replaced.
  static constexpr Nanos kGrace = kSecond;

  /// Null if it is not here. Generation 0 is the latest. It is valid until the next change.
  [[nodiscard]] const Loaded* find(FunctionId id, std::uint32_t generation) const noexcept {
    const Loaded* latest = latest_[id].get();
    const bool will_do = generation == 0 || (latest != nullptr && latest->generation == generation);
    return will_do ? latest : find_retired(id, generation);
  }

  void put(FunctionId id, std::shared_ptr<const Loaded> loaded, Nanos time);
  /// Those must be fetched again. With a `shelf`, they are at once.
  void note_changes(const Changes& changes, const Shelf* shelf, Nanos time);
  void forget_expired(Nanos time);
  void forget_all() { *this = {}; }

  /// The host's answer to a `fetch`.
  static Bytes piece_of(const Loaded* loaded, Piece asked, bool is_for_client,
                        Draft& draft) noexcept;
  /// Takes such an answer, and returns what to ask for next, if anything. Throws `Error`.
  std::optional<Piece> take_piece(FunctionId id, Bytes answer, Nanos time);

 private:
  struct Retired {
    FunctionId id;
    std::shared_ptr<const Loaded> loaded;
    Nanos until;
  };

  [[nodiscard]] const Loaded* find_retired(FunctionId id, std::uint32_t generation) const noexcept;

  std::vector<std::shared_ptr<const Loaded>> latest_{kMaxFunction + 1};
  std::deque<Retired> retired_;
  /// Of the one that is being fetched.
  std::uint32_t generation_ = 0;
  std::vector<Instruction> instructions_;
};

}  // namespace offpath::active
