#include "active/control_flow.h"

#include <algorithm>

namespace offpath::active {
namespace {

/// Instructions, each counted once for every path to it.
constexpr std::uint64_t kMostPathSteps = 1'000'000;

std::vector<std::size_t> successors_of(const Code& code, std::size_t at) {
  const Instruction& its = code.instructions[at];
  std::vector<std::size_t> next{at + (its.code == Instruction::kLoadConstant ? 2 : 1)};
  if (its.its_class() == Instruction::jump && its.condition() != Jump::call) {
    if (its.condition() == Jump::exit) return {};
    if (its.condition() == Jump::always) next.clear();
    // First, so that in the order the next instruction follows where it can.
    next.insert(next.begin(), at + 1 + its.offset);
  }
  for (const std::size_t each : next) {
    // The second half of a constant has the code 0.
    if (each >= code.instructions.size() || code.instructions[each].code == 0 ||
        (its.code == Instruction::kLoadConstant && code.instructions[at + 1].code != 0)) {
      throw Rejection(at, "it leads out of the code. Its behaviour in C may be undefined");
    }
  }
  return next;
}

}  // namespace

std::vector<std::size_t> order_of(const Code& code) {
  enum class Mark : std::uint8_t { unseen, open, done };
  std::vector<Mark> marks(code.instructions.size());
  std::vector<std::size_t> order;
  for (std::vector<std::size_t> path{0}; !path.empty();) {
    const std::size_t at = path.back();
    marks[at] = Mark::open;
    const std::vector<std::size_t> next = successors_of(code, at);
    const auto due =
        std::ranges::find_if(next, [&](std::size_t it) { return marks[it] != Mark::done; });
    if (due == next.end()) {
      marks[at] = Mark::done;
      order.push_back(at);
      path.pop_back();
    } else if (marks[*due] == Mark::open) {
      throw Rejection(at,
                      "this loop can go round without a memory operation. Put one on every way "
                      "through it, or give it a constant count and OFFPATH_UNROLLED");
    } else {
      path.push_back(*due);
    }
  }
  for (std::size_t at = 0; at < marks.size(); ++at) {
    if (marks[at] != Mark::done) throw Rejection(at, "nothing leads here");
    if (code.instructions[at].code == Instruction::kLoadConstant) ++at;
  }
  std::ranges::reverse(order);
  std::vector<std::uint64_t> paths(marks.size());
  paths[0] = 1;
  std::uint64_t steps = 0;
  for (const std::size_t at : order) {
    if ((steps += paths[at]) > kMostPathSteps) {
      throw Rejection(at,
                      "too many paths lead here to verify them all. Each `if` or comparison in a "
                      "row doubles them: use arithmetic on bits, or leave early");
    }
    for (const std::size_t next : successors_of(code, at)) paths[next] += paths[at];
  }
  return order;
}

}  // namespace offpath::active
