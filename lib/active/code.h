/// A function's eBPF instructions (RFC 9669), and their refusal.
#pragma once

#include <cstdint>
#include <vector>

#include "offpath/function.h"
#include "system/failure.h"

namespace offpath::active {

enum class Alu : std::uint8_t {
  add,
  sub,
  mul,
  div,
  bit_or,
  bit_and,
  lsh,
  rsh,
  neg,
  mod,
  bit_xor,
  mov,
  arsh,
  swap
};
enum class Jump : std::uint8_t {
  always,
  eq,
  gt,
  ge,
  set,
  ne,
  sgt,
  sge,
  call,
  exit,
  lt,
  le,
  slt,
  sle
};

struct Instruction {
  enum Class : std::uint8_t { ld, ldx, st, stx, alu32, jump, jump32, alu64 };

  /// It takes the next instruction's place too, for the upper half of its constant.
  static constexpr std::uint8_t kLoadConstant = 0x18;

  std::uint8_t code = 0;
  std::uint8_t target : 4 = 0;
  std::uint8_t source : 4 = 0;
  std::int16_t offset = 0;
  std::int32_t immediate = 0;

  [[nodiscard]] Class its_class() const noexcept { return static_cast<Class>(code & 7U); }
  [[nodiscard]] Alu alu() const noexcept { return static_cast<Alu>(code >> 4U); }
  [[nodiscard]] Jump condition() const noexcept { return static_cast<Jump>(code >> 4U); }
  [[nodiscard]] bool uses_source() const noexcept { return (code & 8U) != 0; }
  /// These two are of a load or a store.
  [[nodiscard]] bool is_plain_access() const noexcept { return (code & 0xe0U) == 0x60; }
  [[nodiscard]] std::int64_t width() const noexcept {
    return 0x8124U >> (code >> 3U & 3U) * 4 & 15U;
  }
};
static_assert(sizeof(Instruction) == 8);

struct Code {
  static constexpr std::size_t kMaxInstructions = 4096;

  std::vector<Instruction> instructions;
  std::uint32_t state_bytes = 0;

  [[nodiscard]] std::size_t frame_bytes() const noexcept {
    return sizeof(offpath_frame) + state_bytes;
  }
};

class Rejection : public Error {
 public:
  Rejection(std::size_t its_instruction, const std::string& why)
      : Error(why), instruction(its_instruction) {}

  std::size_t instruction;
};

}  // namespace offpath::active
