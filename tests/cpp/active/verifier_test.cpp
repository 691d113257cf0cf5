#include <gmock/gmock.h>
#include <rte_bpf.h>

#include <cstring>

#include "active/checker.h"
#include "active/range.h"
#include "active/trio.h"

namespace offpath::active {
namespace {

using testing::HasSubstr;

constexpr Instruction kExit{0x95};
constexpr Instruction kZeroResult{0xb7};
constexpr std::uint32_t kStateBytes = 96;

Instruction alu(Alu op, std::uint8_t target, std::int32_t constant) {
  return {static_cast<std::uint8_t>(static_cast<unsigned>(op) << 4U | 7U), target, 0, 0, constant};
}
Instruction alu_of(Alu op, std::uint8_t target, std::uint8_t source) {
  return {static_cast<std::uint8_t>(static_cast<unsigned>(op) << 4U | 15U), target, source};
}
Instruction load(std::uint8_t target, std::uint8_t base, std::int16_t offset) {
  return {0x79, target, base, offset};
}
Instruction store(std::uint8_t base, std::int16_t offset, std::uint8_t source) {
  return {0x7b, base, source, offset};
}

bool dpdk_accepts(const Code& code) {
  rte_bpf_prm parameters{};
  parameters.ins = reinterpret_cast<const ebpf_insn*>(code.instructions.data());
  parameters.nb_ins = code.instructions.size();
  parameters.prog_arg = {RTE_BPF_ARG_PTR, code.frame_bytes(), 0};
  return Handle<rte_bpf, rte_bpf_destroy>(rte_bpf_load(&parameters)) != nullptr;
}

std::string objection_to(const Code& code) try {
  const Program program(code);
  return "";
} catch (const Error& error) {
  return error.what();
}

TEST(Verifier, RefusesFaultyCode) {
  const Instruction store_byte{0x72, 10, 0, -8};
  const Instruction load_byte{0x71, 0, 10, -7};
  const std::vector<std::pair<std::vector<Instruction>, const char*>> faulty{
      {{alu_of(Alu::mov, 0, 1)}, "address as a number"},
      {{store(1, 32, 10), kZeroResult}, "address as a number"},
      {{kZeroResult, {0x25, 1, 0, 1, 4096}, alu(Alu::mov, 0, 1)}, "address as a number"},
      {{store(10, -8, 1), {0x61, 0, 10, -8}}, "address as a number"},
      {{store(10, -8, 1), store_byte, load_byte}, "has not set"},
      {{store_byte, load_byte}, "has not set"},
      {{load(0, 10, -16)}, "has not set"},
      {{alu_of(Alu::mov, 0, 6)}, "has not set"},
      {{load(0, 1, 32 + kStateBytes - 7)}, "outside its state"},
      {{load(0, 1, -1)}, "outside its state"},
      {{load(2, 1, 32), alu_of(Alu::add, 1, 2), load(0, 1, 0)}, "OFFPATH_INDEX"},
      {{load(2, 1, 32), {0x65, 2, 0, 2, 8}, alu_of(Alu::add, 1, 2), load(2, 1, 0), kZeroResult},
       "OFFPATH_INDEX"},
      {{load(2, 1, 32), load(0, 2, 0)}, "number as an address"},
      {{kZeroResult, {0x15, 0, 0, -2}}, "this loop"},
      {{{0x05, 0, 0, 9}}, "out of the code"},
      {{{Instruction::kLoadConstant}, kZeroResult}, "out of the code"},
      {{kZeroResult, kExit}, "nothing leads here"},
      {{{0x85, 0, 0, 0, 1}}, "calls a function"},
      {{kZeroResult, alu(Alu::add, 10, 8)}, "not among those allowed"},
      {{kZeroResult, {0xdb, 1, 0, 32}}, "not among those allowed"},
      {{load(0, 1, 32), alu_of(Alu::div, 0, 0)}, "not among those allowed"},
      {{load(0, 1, 32), alu_of(Alu::rsh, 0, 0)}, "not among those allowed"},
      {{kZeroResult, alu(Alu::div, 0, 0)}, "DPDK's verifier refuses it: invalid imm"},
      {std::vector<Instruction>(4096, kZeroResult), "must be 1 to 4096"}};
  std::size_t only_by_ours = 0;
  for (const auto& [instructions, reason] : faulty) {
    Code code{instructions, kStateBytes};
    code.instructions.push_back(kExit);
    EXPECT_THAT(objection_to(code), HasSubstr(reason));
    only_by_ours += dpdk_accepts(code) ? 1 : 0;
  }
  EXPECT_GT(only_by_ours, 0);
}

TEST(Programs, GoRoundTheFaultsOfDpdk) {
  const auto result_of_step = [](std::vector<Instruction> instructions) {
    instructions.push_back(kExit);
    offpath_frame frame{{}, 0x0102030405060708, 0, 0};
    return Program({std::move(instructions), 0}).compiled()(&frame);
  };
  EXPECT_EQ(result_of_step({load(0, 1, 8), {0xdc, 0, 0, 0, 32}}), 0x08070605);
  EXPECT_EQ(
      result_of_step({{Instruction::kLoadConstant}, {0, 0, 0, 0, INT32_MIN}, alu(Alu::mod, 0, -1)}),
      std::uint64_t{1} << 63U);
  EXPECT_EQ(result_of_step({load(0, 1, 8),
                            load(2, 1, 16),
                            {0x15, 2, 0, 1},
                            kExit,
                            alu_of(Alu::div, 0, 2),
                            alu(Alu::add, 0, 1)}),
            OFFPATH_OP_FAULT);
}

TEST(Programs, JumpBackByAnyDistance) {
  for (std::int16_t count = 0; count < 80; ++count) {
    Code code{{kZeroResult, {0x05, 0, 0, static_cast<std::int16_t>(count + 1)}}, 0};
    for (int i = 0; i < count; ++i) code.instructions.push_back(alu_of(Alu::mov, 2, 0));
    code.instructions.insert(
        code.instructions.end(),
        {kExit, alu(Alu::add, 0, 7), {0x05, 0, 0, static_cast<std::int16_t>(-count - 3)}});
    offpath_frame frame{};
    EXPECT_EQ(Program(code).compiled()(&frame), 7) << count;
  }
}

TEST(Verifier, RefusesTooManyPathsAtOnce) {
  Code code{{load(0, 1, 32)}, kStateBytes};
  for (int i = 0; i < 200; ++i)
    code.instructions.insert(code.instructions.end(), {{0x15, 0, 0, 1, i}, alu(Alu::add, 0, i)});
  code.instructions.push_back(kExit);
  EXPECT_THAT(objection_to(code), HasSubstr("too many paths"));
}

std::uint64_t edgy(SeededRandom& random) {
  const std::uint64_t near = random.next() % 70 - 35;
  const std::array choices{near, near + (std::uint64_t{1} << random.next() % 64), random.next(),
                           random.next() % 70};
  return choices[random.next() % choices.size()];
}

TEST(Ranges, HoldEveryResult) {
  SeededRandom random(1);
  for (int round = 0; round < 40'000; ++round) {
    std::array<std::uint64_t, 2> values{};
    std::array<Range, 2> ranges{};
    for (const int i : {0, 1}) {
      values[i] = edgy(random);
      ranges[i] = Range::exactly(values[i]);
      for (auto more = random.next() % 3; more > 0; --more)
        ranges[i] = ranges[i].joined(Range::exactly(edgy(random)));
    }
    const auto [a, b] = values;
    const auto signed_a = static_cast<std::int64_t>(a);
    const auto signed_b = static_cast<std::int64_t>(b);
    const std::array results{a + b,
                             a - b,
                             a * b,
                             b != 0 ? a / b : 0,
                             a | b,
                             a & b,
                             a << b % 64,
                             a >> b % 64,
                             -a,
                             b != 0 ? a % b : a,
                             a ^ b,
                             b,
                             static_cast<std::uint64_t>(signed_a >> b % 64)};
    const auto op = random.next() % results.size();
    const Range out = result_of(static_cast<Alu>(op), ranges[0], ranges[1]);
    ASSERT_TRUE(out.low <= results[op] && results[op] <= out.high) << op << ' ' << a << ' ' << b;
    const std::array<std::pair<Jump, bool>, 10> jumps{{{Jump::eq, a == b},
                                                       {Jump::ne, a != b},
                                                       {Jump::gt, a > b},
                                                       {Jump::ge, a >= b},
                                                       {Jump::lt, a < b},
                                                       {Jump::le, a <= b},
                                                       {Jump::sgt, signed_a > signed_b},
                                                       {Jump::sge, signed_a >= signed_b},
                                                       {Jump::slt, signed_a < signed_b},
                                                       {Jump::sle, signed_a <= signed_b}}};
    const auto [condition, is_taken] = jumps[random.next() % jumps.size()];
    narrow(condition, is_taken, ranges[0], ranges[1]);
    for (const int i : {0, 1})
      ASSERT_TRUE(ranges[i].low <= values[i] && values[i] <= ranges[i].high) << round;
  }
}

/// Mostly sound. Registers 6 and 7 tend to hold addresses.
Code random_code(SeededRandom& random) {
  Code code{{alu_of(Alu::mov, 6, 1), alu_of(Alu::mov, 7, 1), store(10, -8, 1)}, kStateBytes};
  constexpr std::array<std::uint8_t, 8> kNumbers{0, 1, 2, 3, 4, 5, 8, 9};
  for (const std::uint8_t each : kNumbers)
    code.instructions.push_back(load(each, 6, static_cast<std::int16_t>(8 * each)));
  const auto any = [&](std::uint64_t count) {
    return static_cast<std::uint8_t>(random.next() % count);
  };
  const auto number = [&] { return any(60) == 0 ? any(11) : kNumbers[any(8)]; };
  for (std::int16_t left = 1 + any(16); left > 0; --left) {
    const auto constant = static_cast<std::int32_t>(edgy(random));
    const auto width = static_cast<std::uint8_t>(any(4) << 3U | 0x60U);
    const std::uint8_t base = std::array<std::uint8_t, 4>{6, 7, 7, 10}[any(4)];
    const auto offset = static_cast<std::int16_t>(base == 10 ? -4 * (1 + any(4)) : any(130) - 2);
    const std::uint8_t index = number();
    if (any(16) == 0) {
      const std::uint64_t wide = edgy(random);
      code.instructions.push_back(
          {Instruction::kLoadConstant, number(), 0, 0, static_cast<std::int32_t>(wide)});
      code.instructions.push_back({0, 0, 0, 0, static_cast<std::int32_t>(wide >> 32U)});
    }
    if (any(16) == 0)
      code.instructions.insert(code.instructions.end(),
                               {alu_of(Alu::mov, index, 7), load(index, index, 0)});
    const std::array choices{
        alu(static_cast<Alu>(any(13)), number(), constant),
        alu_of(static_cast<Alu>(any(13)), number(), number()),
        Instruction{static_cast<std::uint8_t>(any(28) << 3U | 5U), number(), 0, any(left),
                    constant},
        Instruction{static_cast<std::uint8_t>(any(14) << 4U | 13U), number(), number(), any(left)},
        Instruction{static_cast<std::uint8_t>(0xd4 + 8 * any(2)), number(), 0, 0, 16 << any(3)},
        Instruction{static_cast<std::uint8_t>(width | 1U), number(), base, offset},
        Instruction{static_cast<std::uint8_t>(width | 2U), base, 0, offset, constant},
        Instruction{static_cast<std::uint8_t>(width | 3U), base, number(), offset}};
    code.instructions.push_back(choices[any(choices.size())]);
    if (any(16) == 0)
      code.instructions.insert(code.instructions.end(), {{0x55, number(), 0, 1}, kExit});
    if (any(8) != 0) continue;
    code.instructions.push_back(alu(any(2) == 0 ? Alu::bit_and : Alu::mod, index, any(100)));
    code.instructions.push_back(alu_of(Alu::add, 7, index));
  }
  for (const std::uint8_t each : kNumbers)
    code.instructions.push_back(store(6, static_cast<std::int16_t>(8 * each), each));
  code.instructions.push_back(kExit);
  return code;
}

std::string listing_of(const Code& code) {
  std::string listing;
  for (const Instruction& its : code.instructions) {
    listing += text("{:#04x} r{} r{} {} {}; ", its.code, +its.target, +its.source, its.offset,
                    its.immediate);
  }
  return listing;
}

/// What lies on the stack below differs with the `filling`.
[[gnu::noinline]] void soil_stack(int filling) {
  std::array<char, 4096> junk{};
  std::memset(junk.data(), filling, junk.size());
  asm volatile("" : : "r"(junk.data()) : "memory");
}

/// A sanitizer sees into neither engine, so each frame touches a page that cannot be reached.
TEST(Verifier, WhatItAcceptsStaysInItsFrameAndSeesNeitherAddressesNorTheStack) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const Mapping pages(3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  const std::span<std::byte> room = pages.bytes().subspan(page, page);
  ASSERT_EQ(mprotect(room.data(), page, PROT_READ | PROT_WRITE), 0);
  const char* wanted = secure_getenv("OFFPATH_TEST_PROGRAMS");
  const std::size_t count = wanted != nullptr ? std::stoul(wanted) : 8000;
  SeededRandom random(1);
  std::size_t accepted = 0;
  for (std::size_t round = 0; round < count; ++round) {
    std::optional<Program> program;
    try {
      program.emplace(random_code(random));
    } catch (const Error&) {
      continue;
    }
    ++accepted;
    std::array<std::uint64_t, 4 + kStateBytes / 8> input{};
    std::ranges::generate(input, [&] { return edgy(random); });
    const auto run = [&](std::span<std::byte> frame, bool interprets, int filling) {
      copy_to(bytes_in(input), frame.data());
      soil_stack(filling);
      const std::uint64_t result =
          interprets ? program->interpret(reinterpret_cast<offpath_frame*>(frame.data()))
                     : program->compiled()(frame.data());
      Bytes after = frame;
      return std::pair(result, take<decltype(input)>(after).value_or(input));
    };
    const auto first = run(room.first(sizeof input), false, 1);
    ASSERT_EQ(run(room.last(sizeof input), false, 2), first) << listing_of(program->code());
    ASSERT_EQ(run(room.last(sizeof input), true, 3), first) << listing_of(program->code());
  }
  std::cout << accepted << " of " << count << " accepted\n";
  EXPECT_GT(accepted, count / 20);
}

TEST(ObjectFiles, ThatAreDamagedAreLoadedOrRefused) {
  const Blob whole = object_named("errand");
  SeededRandom random(1);
  std::size_t refused = 0;
  for (int round = 0; round < 1000; ++round) {
    Blob damaged = whole;
    if (round % 10 == 0) damaged.resize(1 + random.next() % whole.size());
    for (int i = 0; i < 8; ++i)
      damaged[random.next() % damaged.size()] = static_cast<std::byte>(random.next());
    try {
      const Function function(damaged);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(200), testing::Lt(1000)));
  EXPECT_THAT([] { Function(Bytes{}); },
              testing::ThrowsMessage<Error>(HasSubstr("no eBPF object file")));
}

}  // namespace
}  // namespace offpath::active
