#pragma once

#include <memory>
#include <string>

#include "transport/emu/card_spec.h"

namespace offpath::emu {

/// An emulated card: a thread that runs the model for the endpoints of any process of this user.
class Card {
 public:
  /// Throws `Error` if there is no shared memory.
  explicit Card(const CardSpec& spec);
  ~Card();

  /// An endpoint's `device` is a place, "@" and this, as in `soc@123/4/567`.
  [[nodiscard]] std::string locator() const;

  /// How often it has gone on without a thread that did not react. Timing was wrong then.
  [[nodiscard]] std::uint64_t threads_left_behind() const noexcept;

 private:
  class Keeper;
  std::unique_ptr<Keeper> keeper_;
};

}  // namespace offpath::emu
