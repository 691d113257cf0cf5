#pragma once

#include "wire/post.h"

namespace offpath::replication {

/// How a command reaches replicas.
struct Reach {
  Link link{"tcp"};
  std::string secret{};
  Nanos timeout = 10 * kSecond;
  Wiring wiring{};
};

/// A connection on which a command asks a replica, and waits. Every call throws `Error`.
class Inquiry {
 public:
  Inquiry(const Server& replica, const Reach& reach);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// The answer's body is valid until the next question.
  Arrival ask(Kind kind, Bytes body = {});
  /// By `ask` or `fence`.
  Standing standing(Kind kind, const Claim& claim);

 private:
  void wait() const;

  Reach reach_;
  std::string name_;
  Post post_;
  PeerId peer_ = 0;
};

}  // namespace offpath::replication
