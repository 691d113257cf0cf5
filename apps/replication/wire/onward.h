#pragma once

#include "channel/joining.h"
#include "wire/post.h"

namespace offpath::replication {

/// A lane's or a replica's connection to the next replica. If it fails, the primary is told.
class Onward {
 public:
  Onward(Post& post, std::string secret) : post_(post), secret_(std::move(secret)) {}

  [[nodiscard]] std::optional<PeerId> peer() const noexcept { return peer_; }

  /// Throws `Error`.
  void dial(const View& view, PeerId primary) {
    hang_up();
    view_ = view.id;
    primary_ = primary;
    joining_.emplace(post_.endpoint(), way_to(view.next.server(), secret_, 2 * kSecond));
  }

  void hang_up() {
    joining_.reset();
    if (peer_) post_.close(*peer_);
    peer_.reset();
  }

  /// Says whether it has just been connected.
  bool tend() try {
    if (joining_) peer_ = joining_->advance();
    if (!joining_ || !peer_) return false;
    joining_.reset();
    post_.open(*peer_);
    post_.send(*peer_, Kind::attach, bytes_in(view_));
    return true;
  } catch (const Error& error) {
    give_up(error.what());
    return false;
  }

  /// The next replica says nothing here unless it refuses.
  void take(const Arrival& arrival) {
    give_up(arrival.kind == Kind::refusal ? reason_in(arrival.body) : "the connection has ended");
  }

 private:
  void give_up(const std::string& why) {
    hang_up();
    post_.send(primary_, Kind::trouble, bytes_in(view_), bytes_of(why));
  }

  Post& post_;
  std::string secret_;
  std::uint64_t view_ = 0;
  PeerId primary_ = 0;
  std::optional<Joining> joining_;
  std::optional<PeerId> peer_;
};

}  // namespace offpath::replication
