#pragma once

#include <map>

#include "accel/engine.h"
#include "store/store.h"
#include "wire/onward.h"

namespace offpath::replication {

/// A replica's part in a view: it passes chunks on, and puts them back in order in its log.
class Follower {
 public:
  /// Throws `Error`.
  Follower(Post& post, Store& store, const std::string& secret, std::size_t largest_chunk,
           const Wiring& wiring);

  /// 0 for none.
  [[nodiscard]] std::uint64_t view() const noexcept { return view_; }
  [[nodiscard]] Onward& onward() noexcept { return onward_; }
  [[nodiscard]] Progress progress() const;

  /// Throws `Error`.
  void enter(const View& view, PeerId primary);
  void leave();

  /// Sees to it that the buffer is given back, even if it throws `Error`.
  void take_chunk(const Arrival& chunk);

 private:
  Bytes contents_of(const Arrival& chunk);
  void place(Position position, Bytes bytes);

  Post& post_;
  Store& store_;
  bool acknowledges_only_synced_;
  Onward onward_;
  std::unique_ptr<accel::Engine> inflater_;
  std::vector<std::byte> inflated_;

  std::uint64_t view_ = 0;
  bool is_last_ = true;
  std::uint64_t chunks_ = 0;
  /// How far the view's chunks have no gap, and the runs beyond that, from start to end.
  Position arrived_ = 0;
  std::map<Position, Position> early_;
};

}  // namespace offpath::replication
