#pragma once

#include <memory>

#include "active/code.h"

struct rte_bpf;

namespace offpath::active {

/// A function that has passed both verifiers, in DPDK's engine. Any thread may run it.
class Program {
 public:
  /// Takes an `offpath_frame`, and returns an `offpath_order`.
  using Step = std::uint64_t (*)(void*);

  /// Throws `Rejection` or `Error`.
  explicit Program(Code code);

  [[nodiscard]] const Code& code() const noexcept { return code_; }
  [[nodiscard]] Step compiled() const noexcept { return compiled_; }
  [[nodiscard]] std::uint64_t interpret(offpath_frame* frame) const noexcept;

 private:
  Code code_;
  std::shared_ptr<rte_bpf> loaded_;
  Step compiled_ = nullptr;
};

}  // namespace offpath::active
