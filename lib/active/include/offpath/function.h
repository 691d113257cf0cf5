/// For the C source of an active message's function. See docs/active.md.
///
///     struct walk { uint64_t next; uint64_t value; };
///
///     OFFPATH_BEGIN(struct walk, m)
///       while (m->next != 0) OFFPATH_READ(*m, 1, m->next);
///       OFFPATH_REPLY(0, m->value);
///     OFFPATH_END
///
/// `m` points to the state: the caller's bytes, then zeros. A memory operation ends a step, and the
/// next may run on another machine. So only the state outlasts it, and no local variable does. It
/// must stand in this body, and not within a `switch`. A loop must contain one, or be unrolled.
#pragma once

#include <stdint.h>

#define OFFPATH_FUNCTION_FORMAT 1
#define OFFPATH_MAX_REGION 63
#define OFFPATH_MAX_STATE_BYTES 4352

#define OFFPATH_BEGIN(type, m)                                                                  \
  _Static_assert(sizeof(type) <= OFFPATH_MAX_STATE_BYTES, "the state is too large");            \
  __attribute__((section("offpath.about"), used))                                               \
  const uint32_t offpath_about[2] = {OFFPATH_FUNCTION_FORMAT, sizeof(type)};                    \
  __attribute__((always_inline, flatten)) static inline struct use_OFFPATH_RETURN offpath_body( \
      struct offpath_frame* offpath_frame) {                                                    \
    type* const m = (type*)(offpath_frame + 1); /* NOLINT(bugprone-macro-parentheses) */        \
    (void)(m);                                                                                  \
    switch (offpath_frame->order.resume) {                                                      \
      enum { offpath_in_switch = 0 };                                                           \
      default:                                                                                  \
        return (struct use_OFFPATH_RETURN){OFFPATH_OP_FAULT};                                   \
      case 0:;

/// Returns 0.
#define OFFPATH_END                                                                             \
  OFFPATH_RETURN(0);                                                                            \
  }                                                                                             \
  }                                                                                             \
  __attribute__((section("offpath.step"))) uint64_t offpath_step(struct offpath_frame* frame) { \
    return offpath_body(frame).order;                                                           \
  }

/// Each copies between a part of the state, such as `m->node`, and a region at that offset. If that
/// is out of bounds or not allowed, the call ends there.
#define OFFPATH_READ(part, region, offset) OFFPATH_READ_BYTES(part, region, offset, sizeof(part))
#define OFFPATH_WRITE(part, region, offset) OFFPATH_WRITE_BYTES(part, region, offset, sizeof(part))
#define OFFPATH_READ_BYTES(part, region, offset, length) \
  OFFPATH_AWAIT_(OFFPATH_OP_READ, part, region, offset, length, __COUNTER__ + 1)
#define OFFPATH_WRITE_BYTES(part, region, offset, length) \
  OFFPATH_AWAIT_(OFFPATH_OP_WRITE, part, region, offset, length, __COUNTER__ + 1)

/// On the 8 bytes at an offset that is a multiple of 8. `old`, in the state, gets what was there.
#define OFFPATH_CAS(old, region, offset, expected_value, new_value)          \
  do {                                                                       \
    _Static_assert(sizeof(old) == 8, "an atomic takes 8 bytes");             \
    offpath_frame->expected = (expected_value);                              \
    offpath_frame->operand = (new_value);                                    \
    OFFPATH_AWAIT_(OFFPATH_OP_CAS, old, region, offset, 8, __COUNTER__ + 1); \
  } while (0)
#define OFFPATH_FAA(old, region, offset, addend)                             \
  do {                                                                       \
    _Static_assert(sizeof(old) == 8, "an atomic takes 8 bytes");             \
    offpath_frame->operand = (addend);                                       \
    OFFPATH_AWAIT_(OFFPATH_OP_FAA, old, region, offset, 8, __COUNTER__ + 1); \
  } while (0)

/// Each ends the call with a 64-bit value. The last two also give the caller a part of the state.
#define OFFPATH_RETURN(value) OFFPATH_REPLY_BYTES(value, *(char*)(offpath_frame + 1), 0)
#define OFFPATH_REPLY(value, part) OFFPATH_REPLY_BYTES(value, part, sizeof(part))
#define OFFPATH_REPLY_BYTES(value, part, length) \
  OFFPATH_ORDER_(OFFPATH_OP_RETURN, part, 0, value, length, 0)

/// Before a loop whose count is a constant.
#ifdef __bpf__
#define OFFPATH_UNROLLED _Pragma("clang loop unroll(full)")
#else
#define OFFPATH_UNROLLED
#endif

/// `index` modulo `count`, a power of two, in a way that shows the verifier that it is in bounds.
#define OFFPATH_INDEX(index, count)                                                  \
  __extension__({                                                                    \
    _Static_assert(((count) & ((count)-1)) == 0, "pad the array to a power of two"); \
    uint64_t offpath_index = (index);                                                \
    __asm__("" : "+r"(offpath_index));                                               \
    offpath_index&((uint64_t)(count)-1);                                             \
  })

// The rest is what the macros and the runtime agree on. Functions have no use for it.

enum offpath_op {
  /// It is 0 because a division by zero returns that.
  OFFPATH_OP_FAULT,
  OFFPATH_OP_READ,
  OFFPATH_OP_WRITE,
  OFFPATH_OP_CAS,
  OFFPATH_OP_FAA,
  OFFPATH_OP_RETURN
};

/// What a step returns, as one word. `at` and `length` are a part of the state.
struct offpath_order {
  uint8_t op;
  uint8_t region;
  uint16_t at;
  uint16_t length;
  uint16_t resume;
};

/// The state follows it.
struct offpath_frame {
  struct offpath_order order;
  /// With `OFFPATH_OP_RETURN`, the value.
  uint64_t offset;
  uint64_t operand;
  uint64_t expected;
};

/// A plain `return` would pass for an order. With this type it is an error, which names the cure.
struct use_OFFPATH_RETURN {
  uint64_t order;
};

#define OFFPATH_IF_CONSTANT_(value) \
  (uint64_t) __builtin_choose_expr(__builtin_constant_p(value), value, 0)

#define OFFPATH_ORDER_(op, part, region, offset_value, length, resume)                           \
  do {                                                                                           \
    _Static_assert(OFFPATH_IF_CONSTANT_(region) <= OFFPATH_MAX_REGION, "regions end at 63");     \
    _Static_assert(OFFPATH_IF_CONSTANT_(length) <= sizeof(part), "the length exceeds the part"); \
    const uint64_t offpath_region = (region);                                                    \
    const uint64_t offpath_length = (length);                                                    \
    const uint64_t offpath_at = (const char*)&(part) - (const char*)(offpath_frame + 1);         \
    if (offpath_region > OFFPATH_MAX_REGION || offpath_length > sizeof(part) ||                  \
        offpath_at > OFFPATH_MAX_STATE_BYTES) {                                                  \
      return (struct use_OFFPATH_RETURN){OFFPATH_OP_FAULT};                                      \
    }                                                                                            \
    offpath_frame->offset = (offset_value);                                                      \
    return (struct use_OFFPATH_RETURN){(op) | offpath_region << 8 | offpath_at << 16 |           \
                                       offpath_length << 32 | (uint64_t)(resume) << 48};         \
  } while (0)

#ifdef __bpf__
/// Another `switch` would take the `case` at which a step resumes for its own, so each is marked.
// clang-format off
#define switch(...) switch ((void)(enum { offpath_in_switch = 1 })0, (__VA_ARGS__))
// clang-format on
#endif

#define OFFPATH_AWAIT_(op, part, region, offset, length, resume)                         \
  do {                                                                                   \
    _Static_assert(!offpath_in_switch, "a memory operation is within a switch: use if"); \
    OFFPATH_ORDER_(op, part, region, offset, length, resume);                            \
    case resume:;                                                                        \
  } while (0)
