#pragma once

#include <span>
#include <string>
#include <vector>

#include "packet/hash.h"

namespace offpath::packet {

/// The load balancer kernel: Maglev's consistent hashing. Threads may share one.
///
/// Backends get equal shares of the table, to within a slot. Tables made from the same names and
/// seed agree on every machine, in whatever order the names come, and removing a backend moves few
/// of the others' keys.
class Maglev {
 public:
  /// `slots` is a prime, and should be over 100 times the number of backends. Throws `Error` if it
  /// is no prime, or if the names are none, too many or not distinct.
  Maglev(std::span<const std::string> backends, std::uint64_t seed, std::uint32_t slots = 65537);

  /// A place in `backends`.
  [[nodiscard]] std::size_t backend(const auto& key) const noexcept {
    return table_[scaled(hash_of(key, seed_), table_.size())];
  }

  [[nodiscard]] std::span<const std::uint16_t> table() const noexcept { return table_; }

 private:
  std::vector<std::uint16_t> table_;
  std::uint64_t seed_;
};

}  // namespace offpath::packet
