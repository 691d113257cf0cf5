#pragma once

#include <memory>

#include "active/code.h"

struct rte_bpf;

namespace offpath::active {

/// A function that has passed both verifiers, in DPDK's engine. Any thread may run it.
class Program {
 public:
  /// Machine code that takes an `offpath_frame`, and returns an `offpath_order`.
  struct Step {
    std::uint64_t (*code)(void*) = nullptr;

    std::uint64_t operator()(void* frame) const noexcept {
#ifdef __aarch64__
      // DPDK's JIT overwrites the frame pointer, which is the caller's. It leaves x16 alone.
      register std::uint64_t inout asm("x0") = reinterpret_cast<std::uint64_t>(frame);
      asm volatile("mov x16, x29; blr %1; mov x29, x16"
                   : "+r"(inout)
                   : "r"(code)
                   : "x1", "x2", "x3", "x4", "x7", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
                     "x16", "x30", "cc", "memory");
      return inout;
#else
      return code(frame);
#endif
    }
  };

  /// Throws `Rejection` or `Error`.
  explicit Program(Code code);

  [[nodiscard]] const Code& code() const noexcept { return code_; }
  [[nodiscard]] Step compiled() const noexcept { return compiled_; }
  [[nodiscard]] std::uint64_t interpret(offpath_frame* frame) const noexcept;

 private:
  Code code_;
  std::shared_ptr<rte_bpf> loaded_;
  Step compiled_;
};

}  // namespace offpath::active
