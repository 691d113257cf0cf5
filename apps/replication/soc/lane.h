#pragma once

#include "soc/compressor.h"
#include "soc/fetcher.h"
#include "wire/onward.h"
#include "wire/porch.h"

namespace offpath::replication {

struct SocOptions {
  Link link{"tcp"};
  std::optional<Link> dma{};
  /// Further lanes take the next ports, or any if this is 0.
  RendezvousOptions listen{};
  /// Compression engines to try, as `accel::open` takes them.
  std::vector<std::string> cards{};
  /// What a core deflates on an emulated card.
  double modelled_bytes_per_s = 0;
  News news{};
};

/// One thread of the SoC. On the primary's orders it fetches chunks of the log, compresses them and
/// sends them to the first replica, several at a time. It keeps nothing.
class Lane {
 public:
  /// Listens. Throws `Error`.
  Lane(const SocOptions& options, std::size_t number, const Wiring& wiring = {});

  [[nodiscard]] std::uint16_t port() const noexcept { return porch_.port(); }
  [[nodiscard]] const Post& post() const noexcept { return post_; }
  [[nodiscard]] const accel::Selected& engine() const noexcept { return compressor_.selected(); }
  /// Before the first step: the ports of all lanes.
  void introduce(std::span<const std::uint16_t> ports);

  /// Does what has come, and says whether there was anything.
  bool step();
  [[nodiscard]] bool is_reading_by_dma() const noexcept { return fetcher_.is_reading_by_dma(); }

 private:
  struct Slot {
    enum class Stage : std::uint8_t { free, fetching, fetched, sending } stage = Stage::free;
    Order order{};
    Delivery delivery{};
  };

  void take(Arrival& arrival);
  void take_from_primary(Arrival& message);
  void enlist(Arrival& message);
  void take_op(const Arrival& op);
  void drop(PeerId peer);
  void fetch_ordered();
  bool send_next();

  News news_;
  Clock clock_;
  /// For each slot the chunk, and then the same deflated.
  Memory memory_;
  Post post_;
  Region buffers_;
  Porch porch_;
  Onward onward_;
  Fetcher fetcher_;
  Compressor compressor_;
  Lanes lanes_{};

  std::optional<PeerId> primary_;
  std::uint64_t volume_ = 0;
  std::uint64_t view_ = 0;
  /// They wait while an earlier view's chunks still have the slots.
  std::deque<Order> orders_;
  std::array<Slot, kChunksPerLane> slots_{};
};

}  // namespace offpath::replication
