#pragma once

#include "wire/post.h"

namespace offpath::replication {

/// A lane's two ways to read the primary's log: over its connection, and by DMA.
class Fetcher {
 public:
  /// Chunks land in `buffers`, which `post` knows by `key`. Throws `Error`.
  Fetcher(Post& post, const Region& buffers, const std::optional<Link>& dma, const Wiring& wiring);

  /// Returns an offer for DMA, if both ends can. These three throw `Error`.
  Blob connect(PeerId primary, const Enlistment& enlistment, Bytes descriptor);
  void complete_dma(Bytes answer, Bytes descriptor);
  /// It ends as an op of `post`, or of `poll_dma`.
  void start(const Order& order, std::size_t buffer_offset, std::uint64_t tag);
  void disconnect();

  std::span<Arrival> poll_dma();
  /// Whether to poll on: no message would wake the thread for a copy's end.
  [[nodiscard]] bool is_reading_by_dma() const noexcept { return dma_reads_ > 0; }

 private:
  struct Source {
    PeerId peer;
    RemoteRegion log;
  };

  [[nodiscard]] Source import(Post& post, PeerId peer, Bytes descriptor) const;

  Post& post_;
  Region buffers_;
  std::optional<Post> dma_;
  Region dma_buffers_;
  std::uint64_t capacity_ = 0;
  std::optional<Source> by_connection_;
  std::optional<PeerId> dma_offered_;
  std::optional<Source> by_dma_;
  std::size_t dma_reads_ = 0;
};

}  // namespace offpath::replication
