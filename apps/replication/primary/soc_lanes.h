#pragma once

#include "primary/contact.h"

namespace offpath::replication {

/// The primary's side of the SoC. It uses all of its lanes or none, and tries again after a loss.
class SocLanes {
 public:
  /// `log` is registered with `post`. Throws `Error`.
  SocLanes(Post& post, const Region& log, std::uint64_t volume, const VolumeOptions& options,
           const Wiring& wiring);

  /// `view` is the one whose chunks can be sent, if any. Its `next` is the first replica.
  void tend(Nanos time, const View* view);
  /// False if it is not from a lane.
  bool take(Arrival& arrival);
  void drop(const std::string& why, unsigned beats_out = 1);

  [[nodiscard]] bool is_ready() const noexcept;
  [[nodiscard]] bool has_dma() const noexcept { return has_dma_; }

  /// False if every lane is busy. It must be ready.
  bool order(const Order& order);
  /// Whether it has had an order in this view, and whether it was lost from one, said once.
  [[nodiscard]] bool has_carried() const noexcept { return has_carried_; }
  bool take_loss() noexcept { return std::exchange(was_lost_from_view_, false); }
  /// What it has sent, after compression.
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept { return bytes_sent_; }

 private:
  struct Remote {
    Remote(Post& post, const Server& server, const VolumeOptions& options)
        : contact(post, server, options) {}

    Contact contact;
    bool is_enlisted = false;
    std::optional<PeerId> dma_peer;
    std::uint64_t aimed_at = 0;
    std::uint64_t ready_for = 0;
    std::size_t orders = 0;
  };

  void tend_lane(Remote& lane, Nanos time, const View* view);
  void take_message(Remote& lane, Arrival& message);
  void take_lanes(Remote& lane, Arrival& message);
  void poll_dma();

  Post& post_;
  const VolumeOptions& options_;
  Server server_;
  Enlistment enlistment_;
  Blob descriptor_;
  std::optional<Post> dma_;
  Blob dma_descriptor_;
  Bulletin bulletin_;
  Heartbeat beats_;
  unsigned beats_until_dialling_ = 0;
  std::deque<Remote> lanes_;
  std::uint64_t view_ = 0;
  std::size_t last_lane_ = 0;
  bool has_dma_ = false;
  bool has_carried_ = false;
  bool was_lost_from_view_ = false;
  std::uint64_t bytes_sent_ = 0;
};

}  // namespace offpath::replication
