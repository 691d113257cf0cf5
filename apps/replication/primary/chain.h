#pragma once

#include "primary/contact.h"
#include "primary/copier.h"

namespace offpath::replication {

/// The primary's replicas: which are live, what they have, and the view that they are in.
class Chain {
 public:
  /// Where chunks go in a view.
  struct Entrance {
    View view;
    PeerId peer;
    std::size_t largest_chunk;
  };

  Chain(Post& post, Store& store, Quorum& quorum, Copier& copier, const VolumeOptions& options);

  /// Dials, watches, forms a view if one is due, and updates the quorum.
  void tend(Nanos time);
  /// False if it is not from a replica.
  bool take(Arrival& arrival);

  /// Empty until every live replica is ready in the current view. Its `next` is the first.
  [[nodiscard]] std::optional<Entrance> entrance() const;
  /// Chunks may have been lost.
  void renew_view() noexcept { is_view_due_ = true; }
  /// Of that view: how far all have room, and how many chunks the first and the last have had.
  [[nodiscard]] Position limit() const noexcept;
  [[nodiscard]] std::uint64_t chunks_at_first() const noexcept;
  [[nodiscard]] std::uint64_t chunks_at_last() const noexcept;
  /// Leaves out the first that has had fewer.
  void evict_short_of(std::uint64_t chunks);

  /// Those that are copying included.
  [[nodiscard]] std::size_t live_count() const noexcept { return live_.size(); }
  /// A sentence for each replica.
  [[nodiscard]] std::string states() const;
  /// Empty unless changes are banned for good.
  [[nodiscard]] const std::string& why_deposed() const noexcept { return why_deposed_; }

 private:
  struct Member {
    Member(const Server& where, const News& news)
        : server(where), bulletin(news, "replica " + name_of(where)) {}

    Server server;
    Bulletin bulletin;
    std::optional<Contact> contact;
    unsigned beats_until_dialling = 0;
    bool is_live = false;
    bool is_full = false;
    /// Until it has confirmed a view that begins its copy.
    bool needs_copy = false;
    std::size_t largest_chunk = 0;
    Progress progress{};
    /// The log is kept for it from here.
    Position held = 0;
    /// Since it last got further, while it has something to do.
    unsigned stuck_beats = 0;
  };

  void tend_contact(Member& member, Nanos time);
  void watch();
  void take_message(Member& member, Arrival& message);
  void admit(Member& member, const Standing& standing);
  bool can_catch_up(Member& member, const Standing& standing);
  void take_progress(Member& member, const Progress& progress);
  void evict(Member& member, const std::string& why, unsigned beats_out = 1);
  void depose(const std::string& why);
  void form_view();
  void list_live();
  bool hold_log();
  void update_quorum();
  void update_room();
  [[nodiscard]] bool is_ready(const Member& member) const noexcept;
  [[nodiscard]] Member* after(const Member& member) const noexcept;

  Post& post_;
  Store& store_;
  Quorum& quorum_;
  Copier& copier_;
  const VolumeOptions& options_;
  Claim claim_;
  Position head_at_opening_;
  Heartbeat beats_;
  std::deque<Member> members_;
  std::vector<Member*> live_;
  View view_{};
  bool is_view_due_ = false;
  bool has_told_of_failure_ = false;
  unsigned short_beats_ = 0;
  std::string why_deposed_;
};

}  // namespace offpath::replication
