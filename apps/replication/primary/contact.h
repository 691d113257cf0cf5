#pragma once

#include "channel/joining.h"
#include "system/lease.h"
#include "wire/post.h"

namespace offpath::replication {

/// Time is counted in beats, so that a pause of the primary is not held against a server.
inline constexpr unsigned kBeatsPerPatience = 8;

/// The primary's connection to a replica or a lane, from dialling to silence.
class Contact {
 public:
  Contact(Post& post, const Server& server, const VolumeOptions& options)
      : post_(post),
        way_(way_to(server, options.secret, options.patience.count())),
        beats_(options.patience.count() / kBeatsPerPatience) {}
  Contact(const Contact&) = delete;
  Contact& operator=(const Contact&) = delete;
  ~Contact() {
    if (peer_) post_.close(*peer_);
  }

  [[nodiscard]] std::optional<PeerId> peer() const noexcept { return peer_; }

  /// Says whether it has just been connected. Throws `Error` once it is of no more use.
  bool tend(Nanos time) {
    const bool is_beat = beats_.beats(time);
    if (beats_.silent_beats() > kBeatsPerPatience) {
      fail("{}", peer_ ? "it has fallen silent" : "it does not answer");
    }
    if (peer_) {
      if (is_beat && post_.has_sent_all(*peer_)) post_.send(*peer_, Kind::ping);
      return false;
    }
    Joining& joining = joining_ ? *joining_ : joining_.emplace(post_.endpoint(), way_);
    peer_ = joining.advance();
    if (!peer_) return false;
    joining_.reset();
    post_.open(*peer_);
    beats_.hear();
    return true;
  }

  void send(Kind kind, Bytes first = {}, Bytes second = {}) {
    if (peer_) post_.send(*peer_, kind, first, second);
  }

  /// Throws `Error` for anything but a message that is no refusal.
  void hear(const Arrival& arrival) {
    if (arrival.what != Arrival::What::message) fail("the connection has ended");
    if (arrival.kind == Kind::refusal) fail("it refused: {}", reason_in(arrival.body));
    beats_.hear();
  }

 private:
  Post& post_;
  RendezvousOptions way_;
  Heartbeat beats_;
  std::optional<Joining> joining_;
  std::optional<PeerId> peer_;
};

/// Tells of a server's state when that changes.
class Bulletin {
 public:
  Bulletin(News news, std::string name) : news_(std::move(news)), name_(std::move(name)) {}

  void tell(const std::string& state) {
    if (std::exchange(state_, state) != state) news_(last());
  }
  [[nodiscard]] std::string last() const { return name_ + ": " + state_; }

 private:
  News news_;
  std::string name_;
  std::string state_ = "it has not answered";
};

}  // namespace offpath::replication
