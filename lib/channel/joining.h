#pragma once

#include "offpath/rendezvous.h"

namespace offpath {

/// `join` for a thread that has other work. Destroying it before the end frees the peer's id.
class Joining {
 public:
  /// What to do while nothing listens there.
  enum class Absence : std::uint8_t { is_awaited, fails };

  /// `connector` must outlive it. Throws `Error`.
  Joining(Connector& connector, const RendezvousOptions& options,
          Absence absence = Absence::is_awaited);
  ~Joining();

  /// Does what it can without waiting, and returns the peer once it is connected. Throws `Error`.
  std::optional<PeerId> advance();

  /// Sleeps until `advance` may get further.
  void wait() const;

 private:
  class Call;
  std::unique_ptr<Call> call_;
};

}  // namespace offpath
