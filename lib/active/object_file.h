#pragma once

#include <map>
#include <optional>

#include "active/code.h"
#include "system/bytes.h"

namespace offpath::active {

/// What clang makes of a function's source.
struct ObjectFile {
  static constexpr std::size_t kMaxBytes = std::size_t{16} << 20U;

  /// Throws `Error`.
  explicit ObjectFile(Bytes bytes);

  /// "FILE:LINE: " and the reason, then that line. Without debug information it names the
  /// instruction.
  [[nodiscard]] std::string explain(const Rejection& rejection) const;

  struct Line {
    std::string file;
    std::uint32_t number;
    std::string source;
  };

  Code code;
  /// The first instruction that refers to something outside the code.
  std::optional<std::size_t> first_relocated;
  /// By their first instructions.
  std::map<std::size_t, Line> lines;
};

}  // namespace offpath::active
