#pragma once

#include "soc/hot_cache.h"
#include "soc/index_copy.h"
#include "wire/table_reader.h"

namespace offpath::kvs {

/// Answers the Gets that are sent to the SoC, and fills its cache, by reading the host's memory.
class GetService {
 public:
  GetService(Exchange& exchange, const IndexCopy& index, HotCache& cache, const Wiring& wiring);

  [[nodiscard]] const Region& buffers() const noexcept { return reader_.buffers(); }
  /// Before it is given any work.
  void reach_host(const View& host, bool by_dma) noexcept;

  void get(const Arrival& request);
  void touch(const Arrival& sample);
  /// Fetches the item for the cache, unless too many are being fetched.
  bool fill(std::uint64_t hash);

  void resume(const Arrival& read) { finish(read.header.ticket, reader_.resume(read)); }
  void resume_waiting();

  [[nodiscard]] bool is_reading_by_dma() const noexcept { return dma_fetches_ > 0; }

 private:
  struct Fetch {
    /// Empty if it is for the cache.
    std::optional<Caller> caller;
    Header request;
    std::uint64_t hash = 0;
    std::array<char, kMaxKeyBytes> key{};
  };

  [[nodiscard]] const View* view_for(Alternative alternative) const noexcept;
  void start(std::optional<Caller> caller, Header request, std::uint64_t hash,
             std::string_view key);
  void finish(std::uint32_t number, Found found);

  bool checks_fills_;
  Exchange& exchange_;
  const IndexCopy& index_;
  HotCache& cache_;
  TableReader reader_;
  /// From `soc_proxy` to `soc_index_proxy_dma`.
  std::array<View, 4> views_{};
  std::vector<Fetch> fetches_;
  std::vector<std::uint32_t> free_;
  /// Those that are being fetched for the cache.
  std::vector<std::uint64_t> filling_;
  std::size_t dma_fetches_ = 0;
};

}  // namespace offpath::kvs
