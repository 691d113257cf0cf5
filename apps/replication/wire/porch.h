#pragma once

#include "system/lease.h"
#include "wire/post.h"

namespace offpath::replication {

/// Lets callers in to a server, and finds those that have gone without a word, as RDMA peers do.
class Porch {
 public:
  /// A primary pings eight times within its patience, which is a minute at most.
  static constexpr std::uint64_t kSilentSeconds = 60;

  /// Listens. Throws `Error`.
  Porch(Post& post, const RendezvousOptions& options)
      : post_(post), rendezvous_(post.endpoint(), options) {}

  [[nodiscard]] std::uint16_t port() const noexcept { return rendezvous_.port(); }

  /// Says whether somebody came in. Callers that have long been silent are given to `drop`, and so
  /// is the quietest if there are too many. For each, `needs` says for how many silent seconds it
  /// is spared; 0 if it is not needed.
  template <class Needs, class Drop>
  bool tend(Nanos time, Needs needs, Drop drop) {
    if (!looks_.beats(time)) return false;
    seconds_ += second_beats_.beats(time) ? 1 : 0;
    const bool is_crowded = callers_.size() + kSpareIds > post_.most_peers();
    const auto is_dispensable = [&](const Caller& caller) {
      const std::uint64_t spared = needs(caller.peer);
      return spared > 0 ? seconds_ - caller.heard > spared
                        : is_crowded || seconds_ - caller.heard > kSilentSeconds;
    };
    if (const auto found = std::ranges::find_if(callers_, is_dispensable);
        found != callers_.end()) {
      drop(PeerId{found->peer});
    }
    const std::optional<PeerId> peer = rendezvous_.admit();
    if (!peer) return false;
    post_.open(*peer);
    hear(*peer);
    return true;
  }

  void hear(PeerId peer) {
    forget(peer);
    callers_.push_back({peer, seconds_});
  }

  [[nodiscard]] std::uint64_t silent_seconds(PeerId peer) const {
    return seconds_ - std::ranges::find(callers_, peer, &Caller::peer)->heard;
  }

  void close(PeerId peer) {
    post_.close(peer);
    forget(peer);
  }

  /// The caller hangs up when it has read that.
  void refuse(PeerId peer, std::string_view why) {
    post_.send(peer, Kind::refusal, bytes_of(why.substr(0, kMessageBytes)));
  }

 private:
  struct Caller {
    PeerId peer;
    std::uint64_t heard;
  };

  /// For callers that are connecting, the next replica, and connections that are closing.
  static constexpr std::size_t kSpareIds = 4;

  void forget(PeerId peer) {
    std::erase_if(callers_, [peer](const Caller& caller) { return caller.peer == peer; });
  }

  Post& post_;
  Rendezvous rendezvous_;
  Heartbeat looks_{kMillisecond};
  Heartbeat second_beats_{kSecond};
  std::uint64_t seconds_ = 0;
  /// The one that was heard last is last.
  std::vector<Caller> callers_;
};

}  // namespace offpath::replication
