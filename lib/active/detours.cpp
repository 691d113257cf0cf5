#include "active/detours.h"

#include <algorithm>

#include "active/control_flow.h"

namespace offpath::active {
namespace {

constexpr std::uint8_t kToBigEndian = 0xdc;
constexpr std::uint8_t kShiftLeft = 0x67;
constexpr std::uint8_t kShiftRight = 0x77;
constexpr std::uint8_t kJump = 0x05;
constexpr std::uint8_t kExit = 0x95;

std::vector<Instruction> replacement_of(const Instruction& its) {
  // The JIT for arm64 would keep the upper half.
  if (its.code == kToBigEndian && its.immediate == 32) {
    return {its, {kShiftLeft, its.target, 0, 0, 32}, {kShiftRight, its.target, 0, 0, 32}};
  }
  // DPDK's verifier divides constants with their signs, and INT64_MIN / -1 would kill the process.
  // After two swaps it no longer knows the dividend.
  if (its.its_class() == Instruction::alu64 && (its.alu() == Alu::div || its.alu() == Alu::mod) &&
      (its.uses_source() || its.immediate == -1)) {
    const Instruction swap{kToBigEndian, its.target, 0, 0, 64};
    return {swap, swap, its};
  }
  return {its};
}

}  // namespace

// The JIT for x86 gets a jump back by 127 or 128 bytes wrong, and every exit but the first is such
// a jump. That for arm64 finds the way out of a division by zero only if the one exit comes last.
// So all jumps lead forwards, and to one exit.
Detoured::Detoured(const Code& code) {
  const std::size_t exit = code.instructions.size();
  std::vector<std::size_t> order = order_of(code);
  order.push_back(exit);
  std::vector<std::size_t> places(exit + 1);
  std::vector<std::pair<std::size_t, std::size_t>> jumps;
  const auto jump = [&](Instruction its, std::size_t target) {
    jumps.emplace_back(instructions.size(), target);
    instructions.push_back(its);
  };
  for (std::size_t i = 0; order[i] != exit; ++i) {
    const std::size_t at = order[i];
    const Instruction& its = code.instructions[at];
    std::size_t next = at + 1;
    places[at] = instructions.size();
    if (its.code == kExit || its.code == kJump) {
      next = its.code == kExit ? exit : next + its.offset;
    } else if (its.its_class() == Instruction::jump) {
      jump(its, next + its.offset);
    } else {
      std::ranges::copy(replacement_of(its), std::back_inserter(instructions));
      if (its.code == Instruction::kLoadConstant) instructions.push_back(code.instructions[next++]);
    }
    if (next != order[i + 1]) jump({kJump}, next);
    origins.resize(instructions.size(), at);
  }
  places[exit] = instructions.size();
  instructions.push_back({kExit});
  origins.push_back(order.end()[-2]);
  for (const auto& [from, target] : jumps)
    instructions[from].offset = static_cast<std::int16_t>(places[target] - from - 1);
}

}  // namespace offpath::active
