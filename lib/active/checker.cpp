#include "active/checker.h"

#include <array>
#include <map>

#include "active/control_flow.h"
#include "active/range.h"

namespace offpath::active {
namespace {

constexpr std::size_t kStackPointer = 10;
constexpr std::uint64_t kStackBytes = 512;
/// An address is kept as this plus its offset, so that one a little below its base has a range.
constexpr std::uint64_t kBase = std::uint64_t{1} << 32U;

struct Value {
  enum Kind : std::uint8_t { unset, number, in_frame, in_stack };

  Kind kind = unset;
  Range range{};

  [[nodiscard]] Value joined(const Value& other) const noexcept {
    return kind == other.kind ? Value{kind, range.joined(other.range)} : Value{};
  }
};

/// 8 bytes of the stack, with a bit for each that has been written.
struct StackWord {
  Value value;
  std::uint8_t written = 0;
};

/// What holds before an instruction, on every path to it.
struct Facts {
  std::array<Value, kStackPointer + 1> registers;
  std::array<StackWord, kStackBytes / 8> stack;

  void join(const Facts& other) noexcept {
    for (std::size_t i = 0; i < registers.size(); ++i)
      registers[i] = registers[i].joined(other.registers[i]);
    for (std::size_t i = 0; i < stack.size(); ++i) {
      stack[i].value = stack[i].value.joined(other.stack[i].value);
      stack[i].written &= stack[i].value.kind == Value::unset ? 0 : other.stack[i].written;
    }
  }
};

/// What DPDK's two engines do differently. clang makes none of it from ordinary C.
bool is_mistranslated(const Instruction& its) noexcept {
  const Alu op = its.alu();
  const bool shifts = op == Alu::lsh || op == Alu::rsh || op == Alu::arsh;
  // The interpreter does not cut a number down on the way to little-endian.
  if (op == Alu::swap) return !its.uses_source();
  if (!its.uses_source()) return shifts && static_cast<std::uint32_t>(its.immediate) >= 64;
  // The JIT for x86 then shifts another register, which may hold an address, or divides by one
  // that it has not set.
  return its.target == its.source && (shifts || op == Alu::div || op == Alu::mod);
}

class Checker {
 public:
  explicit Checker(const Code& code) : code_(code) {
    Facts& first = waiting_[0];
    first.registers[1] = {Value::in_frame, Range::exactly(kBase)};
    first.registers[kStackPointer] = {Value::in_stack, Range::exactly(kBase + kStackBytes)};
  }

  void check(std::size_t at) {
    at_ = at;
    facts_ = waiting_.extract(at).mapped();
    const Instruction& its = code_.instructions[at];
    const Instruction::Class kind = its.its_class();
    if (its.target > kStackPointer || its.source > kStackPointer) refuse_instruction();
    if (kind == Instruction::jump) return jump(its);
    if (its.code == Instruction::kLoadConstant && its.source == 0) {
      const std::uint64_t upper = static_cast<std::uint32_t>(code_.instructions[at + 1].immediate);
      set(its, {Value::number,
                Range::exactly(upper << 32U | static_cast<std::uint32_t>(its.immediate))});
      return go_to(at + 2);
    }
    if (kind == Instruction::alu64 || kind == Instruction::alu32) {
      compute(its);
    } else if (kind == Instruction::ld || kind == Instruction::jump32 || !its.is_plain_access()) {
      refuse_instruction();
    } else if (kind == Instruction::ldx) {
      load(its);
    } else {
      store(its, kind == Instruction::stx ? get(its.source) : constant_of(its));
    }
    go_to(at + 1);
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const { throw Rejection(at_, why); }
  [[noreturn]] void refuse_instruction() const {
    refuse(
        text("the instruction {:#04x} is not among those allowed. Build with \"offpath compile\", "
             "and use the OFFPATH_ macros for atomics",
             code_.instructions[at_].code));
  }

  void go_to(std::size_t next) {
    if (const auto [its, is_new] = waiting_.try_emplace(next, facts_); !is_new)
      its->second.join(facts_);
  }

  static Value constant_of(const Instruction& its) noexcept {
    return {Value::number, Range::exactly(its.immediate)};
  }
  [[nodiscard]] Value get(std::size_t number) const {
    if (facts_.registers[number].kind == Value::unset) refuse_unset();
    return facts_.registers[number];
  }
  [[noreturn]] void refuse_unset() const {
    refuse(
        "it uses a value that it has not set in this step. Only the state outlasts a memory "
        "operation");
  }
  [[nodiscard]] Range number_in(const Value& value) const {
    if (value.kind != Value::number) {
      refuse(
          "it uses an address as a number, or keeps one. Use indexes, and give the OFFPATH_ macros "
          "parts of the state");
    }
    return value.range;
  }
  void set(const Instruction& its, const Value& value) {
    if (its.target == kStackPointer) refuse_instruction();
    facts_.registers[its.target] = value;
  }

  void compute(const Instruction& its) {
    const Alu op = its.alu();
    // Of the 32-bit instructions, only byte swaps. An offset would ask for a signed variant.
    if ((its.its_class() == Instruction::alu32) != (op == Alu::swap) || op > Alu::swap ||
        its.offset != 0) {
      refuse_instruction();
    }
    const Value other = its.uses_source() && op != Alu::swap ? get(its.source) : constant_of(its);
    if (op == Alu::mov) return set(its, other);
    if (is_mistranslated(its)) refuse_instruction();
    const Value own = get(its.target);
    if (op == Alu::add && own.kind == Value::number) {
      return set(its, {other.kind, result_of(op, own.range, other.range)});
    }
    const bool moves_address = op == Alu::add || op == Alu::sub;
    set(its,
        {own.kind, result_of(op, moves_address ? own.range : number_in(own), number_in(other))});
  }

  /// Null if it is in the frame. Else `bytes` gets a bit for each byte of the word that it touches.
  StackWord* reach(const Value& base, const Instruction& its, std::uint8_t& bytes) {
    if (base.kind == Value::number) {
      refuse(
          "it uses a number as an address. Memory outside the state is reached with OFFPATH_READ");
    }
    const Range at = result_of(Alu::add, base.range, Range::exactly(its.offset));
    const std::uint64_t size = base.kind == Value::in_frame ? code_.frame_bytes() : kStackBytes;
    if (at.low < kBase || at.high > kBase + size - its.width()) {
      refuse(at.is_exact() ? "it reaches outside its state and its local variables"
                           : "this index is not known to be in bounds. Use OFFPATH_INDEX");
    }
    if (base.kind == Value::in_frame) return nullptr;
    if (!at.is_exact() || at.low % its.width() != 0) {
      refuse("a local array takes only constant, aligned indexes. Put it in the state");
    }
    bytes = ((1U << its.width()) - 1) << at.low % 8;
    return &facts_.stack[(at.low - kBase) / 8];
  }

  void load(const Instruction& its) {
    std::uint8_t bytes = 0;
    const StackWord* word = reach(get(its.source), its, bytes);
    if (word != nullptr && (word->written & bytes) != bytes) refuse_unset();
    if (word != nullptr && its.width() == 8) return set(its, word->value);
    if (word != nullptr) std::ignore = number_in(word->value);
    set(its, {Value::number, Range::of_width(its.width())});
  }

  void store(const Instruction& its, const Value& value) {
    std::uint8_t bytes = 0;
    StackWord* word = reach(get(its.target), its, bytes);
    if (word != nullptr && its.width() == 8) {
      *word = {value, bytes};
      return;
    }
    std::ignore = number_in(value);
    if (word == nullptr) return;
    // What is left of an address counts as never written.
    if (word->value.kind == Value::number) bytes |= word->written;
    *word = {{Value::number}, bytes};
  }

  void jump(const Instruction& its) {
    const Jump condition = its.condition();
    if (condition == Jump::call) refuse("it calls a function. All must be inlined: make it static");
    // clang makes no tests of bits, so those need not be trusted.
    if (condition == Jump::set || condition > Jump::sle) refuse_instruction();
    if (condition == Jump::exit) return void(number_in(get(0)));
    if (condition == Jump::always) return go_to(at_ + 1 + its.offset);
    const Range own = number_in(get(its.target));
    const Range other = number_in(its.uses_source() ? get(its.source) : constant_of(its));
    for (const bool is_taken : {true, false}) {
      std::array both{own, other};
      narrow(condition, is_taken, both[0], both[1]);
      if (its.uses_source()) facts_.registers[its.source].range = both[1];
      facts_.registers[its.target].range = both[0];
      go_to(at_ + 1 + (is_taken ? its.offset : 0));
    }
  }

  const Code& code_;
  std::map<std::size_t, Facts> waiting_;
  std::size_t at_ = 0;
  Facts facts_;
};

}  // namespace

void require_safe(const Code& code) {
  require_range("the number of its instructions", code.instructions.size(), 1,
                Code::kMaxInstructions);
  require_range("the size of its state", code.state_bytes, 0, OFFPATH_MAX_STATE_BYTES);
  Checker checker(code);
  for (const std::size_t at : order_of(code)) checker.check(at);
}

}  // namespace offpath::active
