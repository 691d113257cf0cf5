#pragma once

#include <map>

#include "functions/hash_table.h"
#include "load/keys.h"
#include "offpath/active.h"
#include "system/bytes.h"

namespace offpath::active {

/// One of the benchmarks: its regions and functions, its requests, and the check of their answers.
struct Application {
  enum Kind : std::uint8_t { hash_table, btree, surge };

  /// Copies of the function that reads have the ids from here on.
  static constexpr FunctionId kFirstReader = 1;
  static constexpr FunctionId kWriter = 0;

  Kind kind = hash_table;
  std::uint64_t keys = 1;
  double skew = 0;
  /// These two are the hash table's.
  double write_share = 0;
  std::uint64_t log_items = 1;
  /// Each is verified and compiled by itself, and requests are spread evenly over them.
  std::size_t functions = 1;

  /// On the host. `objects` are by the names of their sources. It returns the last region, and
  /// throws `Error`.
  std::span<std::byte> install(Registry& registry,
                               const std::map<std::string, Blob>& objects) const;
  /// Then, with a node of that registry.
  void fill(Node& node) const;
};

/// One thread's requests.
class Requests {
 public:
  struct Request {
    FunctionId function = 0;
    std::uint64_t record = 0;
    hash_call state{};
    std::size_t length = 0;

    [[nodiscard]] Bytes bytes() const noexcept { return bytes_in(state).first(length); }
  };

  Requests(const Application& application, std::uint64_t seed);

  void compose(Request& request) noexcept;
  void compose(Request& request, std::uint64_t record, bool writes) noexcept;
  /// False if the key was not found, which a cache may do. Throws `Error` if the answer is wrong.
  [[nodiscard]] bool judge(const Request& request, const Result& result) const;

 private:
  Application application_;
  Zipf zipf_;
  SeededRandom random_;
};

}  // namespace offpath::active
