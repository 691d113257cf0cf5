#pragma once

#include <map>

#include "system/lease.h"
#include "wire/post.h"

namespace offpath::replication {

/// Lets callers in to a server, and finds those that have gone without a word, as RDMA peers do.
class Porch {
 public:
  /// Listens. Throws `Error`.
  Porch(Post& post, const RendezvousOptions& options)
      : post_(post), rendezvous_(post.endpoint(), options) {}

  [[nodiscard]] std::uint16_t port() const noexcept { return rendezvous_.port(); }

  /// Says whether somebody came in. `drop` is called for each that has long been silent.
  template <class Drop>
  bool tend(Nanos time, Drop drop) {
    if (!looks_.beats(time)) return false;
    if (seconds_.beats(time)) {
      for (const auto& [peer, seconds] : std::map(silences_)) {
        const auto still = silences_.find(peer);
        if (still != silences_.end() && ++still->second > kMostSilentSeconds) drop(peer);
      }
    }
    const std::optional<PeerId> peer = rendezvous_.admit();
    if (!peer) return false;
    post_.open(*peer);
    silences_[*peer] = 0;
    return true;
  }

  void hear(PeerId peer) { silences_[peer] = 0; }
  [[nodiscard]] unsigned silent_seconds(PeerId peer) const { return silences_.at(peer); }

  void close(PeerId peer) {
    post_.close(peer);
    silences_.erase(peer);
  }

  /// The caller hangs up when it has read that.
  void refuse(PeerId peer, std::string_view why) {
    post_.send(peer, Kind::refusal, bytes_of(why.substr(0, kMessageBytes)));
  }

 private:
  /// A primary pings eight times within its patience, which is a minute at most.
  static constexpr unsigned kMostSilentSeconds = 60;

  Post& post_;
  Rendezvous rendezvous_;
  Heartbeat looks_{kMillisecond};
  Heartbeat seconds_{kSecond};
  std::map<PeerId, unsigned> silences_;
};

}  // namespace offpath::replication
