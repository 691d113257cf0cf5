#include "active/functions.h"

#include <algorithm>
#include <utility>

namespace offpath::active {

const Loaded* Functions::find_retired(FunctionId id, std::uint32_t generation) const noexcept {
  const auto found = std::ranges::find_if(retired_, [&](const Retired& each) {
    return each.id == id && each.loaded->generation == generation;
  });
  return found != retired_.end() ? found->loaded.get() : nullptr;
}

void Functions::put(FunctionId id, std::shared_ptr<const Loaded> loaded, Nanos time) {
  if (latest_[id]) retired_.push_back({id, latest_[id], time + kGrace});
  latest_[id] = std::move(loaded);
}

void Functions::note_changes(const Changes& changes, const Shelf* shelf, Nanos time) {
  if (changes == Changes{}) return;
  for (FunctionId id = 0; id <= kMaxFunction; ++id) {
    if ((changes[id / 64] >> id % 64 & 1U) != 0)
      put(id, shelf != nullptr ? shelf->find(id) : nullptr, time);
  }
}

void Functions::forget_expired(Nanos time) {
  while (!retired_.empty() && retired_.front().until <= time) retired_.pop_front();
}

Bytes Functions::piece_of(const Loaded* loaded, Piece asked, bool is_for_client,
                          Draft& draft) noexcept {
  Piece piece;
  std::span<const Instruction> instructions;
  if (loaded != nullptr) piece = {loaded->rights, loaded->generation};
  if (loaded != nullptr && (loaded->rights.runs_on_clients != 0 || !is_for_client)) {
    instructions = loaded->program->code().instructions;
    piece.state_bytes = loaded->program->code().state_bytes;
    piece.total = instructions.size();
    piece.first = asked.generation == piece.generation ? std::min(asked.first, piece.total) : 0;
  }
  const std::size_t count = std::min<std::size_t>(piece.total - piece.first, Piece::kInstructions);
  return draft.of({.kind = Kind::fetch}, bytes_in(piece),
                  std::as_bytes(instructions.subspan(piece.first, count)));
}

std::optional<Piece> Functions::take_piece(FunctionId id, Bytes answer, Nanos time) {
  const std::optional<Piece> piece = take<Piece>(answer);
  if (piece && piece->first == 0) {
    instructions_.clear();
    generation_ = piece->generation;
  }
  if (!piece || piece->generation != generation_ || piece->first != instructions_.size() ||
      piece->total > Code::kMaxInstructions || piece->rights.steps > kMostSteps ||
      (answer.size() < sizeof(Instruction) && piece->total > 0)) {
    fail("it sent a function that is not whole");
  }
  while (const auto each = take<Instruction>(answer)) instructions_.push_back(*each);
  if (instructions_.size() < piece->total) {
    return Piece{.generation = generation_,
                 .first = static_cast<std::uint32_t>(instructions_.size())};
  }
  Loaded loaded{nullptr, piece->rights, generation_};
  try {
    if (piece->total > 0) {
      loaded.program =
          std::make_shared<Program>(Code{std::exchange(instructions_, {}), piece->state_bytes});
    }
  } catch (const Error&) {
    // Another release of DPDK may refuse what the host's took. Its calls then go to the host.
    loaded.program = nullptr;
  }
  put(id, generation_ != 0 ? std::make_shared<Loaded>(std::move(loaded)) : nullptr, time);
  return std::nullopt;
}

}  // namespace offpath::active
