#pragma once

#include "replica/follower.h"
#include "store/listing.h"
#include "wire/porch.h"

namespace offpath::replication {

struct ReplicaOptions {
  std::filesystem::path directory{};
  std::size_t log_bytes = std::size_t{64} << 20U;
  Link link{"tcp"};
  RendezvousOptions listen{};
  /// It has 64 buffers of this size.
  std::size_t largest_chunk = kMostChunkBytes;
  News news{};
};

/// A replica's server, for one thread. Its store must be stepped too, or have its threads.
class Replica {
 public:
  /// Recovers, and listens. Throws `Error`.
  explicit Replica(const ReplicaOptions& options, const Wiring& wiring = {});

  [[nodiscard]] std::uint16_t port() const noexcept { return porch_.port(); }
  [[nodiscard]] Store& store() noexcept { return store_; }
  [[nodiscard]] const Post& post() const noexcept { return post_; }

  /// Does what has come, and says whether there was anything. Throws `Error` if the store fails.
  bool step();
  /// Whether its primary has not been told of something.
  [[nodiscard]] bool has_news() const;

 private:
  /// A caller that is being given a listing.
  struct Reader {
    Listing listing;
    std::vector<std::byte> unsent{};
    /// When it is to be answered, even with nothing.
    std::optional<Nanos> due{};
  };

  void take(Arrival& arrival);
  void take_message(Arrival& message);
  void take_chunk(const Arrival& chunk);
  void take_claim(Arrival& message);
  void take_view(Arrival& message);
  void leave_view();
  void lose_primary();
  void drop(PeerId peer);
  [[nodiscard]] Standing standing();
  [[nodiscard]] std::uint64_t seconds_spared(PeerId caller) const;
  void report();
  bool serve_readers();
  bool serve_reader(PeerId peer, Reader& reader);

  ReplicaOptions options_;
  Clock clock_;
  Store store_;
  Post post_;
  Porch porch_;
  Follower follower_;
  std::optional<PeerId> primary_;
  std::optional<Progress> reported_;
  /// The view that each sender of chunks is in.
  std::map<PeerId, std::uint64_t> feeders_;
  std::map<PeerId, Reader> readers_;
  bool was_whole_;
};

}  // namespace offpath::replication
