/// The client of offpath's key-value store. Every Get, Put and Delete takes effect at one moment
/// between its start and its result, whichever alternative serves it.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "offpath/rendezvous.h"

namespace offpath::kvs {

/// Keys and values are any bytes. A value may be empty, and so may a key.
inline constexpr std::size_t kMaxKeyBytes = 250;
inline constexpr std::size_t kMaxValueBytes = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxWindow = 256;

/// The ways to serve a Get. Puts and Deletes always go to the host.
enum class Alternative : std::uint8_t {
  host_read,
  host_send,
  soc_proxy,
  soc_proxy_dma,
  soc_index_proxy,
  soc_index_proxy_dma,
  soc_index_read,
  soc_cache_send,
  soc_cache_read,
};

/// Its name in plans and results, such as "soc-index-read".
const char* name_of(Alternative alternative) noexcept;

struct ClientOptions {
  /// Where the host server listens, and its secret. The host tells the client of the SoC.
  RendezvousOptions host{};
  /// The same as the servers'. On one that cannot read, the host's CPU serves every Get.
  std::string transport = "shm";
  /// Its `max_peers` and its two depths are set by the client.
  EndpointOptions endpoint{};
  /// A `plan.json` for the workload `kvs`. The router then chooses for each Get.
  std::string plan_file{};
  /// This client's part of the traffic that was planned for: 1.0 / 8 in each of 8 threads.
  double traffic_share = 1;
  /// For every Get, if there is no plan. The host serves what the SoC cannot.
  Alternative alternative = Alternative::host_read;
  /// Requests under way at once, up to `kMaxWindow`.
  std::size_t window = 64;
  /// A host that leaves a request unanswered for this much polling is lost. A Put or a Delete has
  /// two of the host's leases more.
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
};

enum class Outcome : std::uint8_t {
  ok,
  /// Of a Get or a Delete.
  not_found,
  /// The store has no room for a Put, and the key keeps its old value.
  full,
  /// The key or the value is over its limit.
  too_long,
  /// The host was lost. A Put or Delete may or may not have taken effect.
  unavailable,
};

/// A phrase for error messages.
const char* describe(Outcome outcome) noexcept;

struct Result {
  std::uint64_t tag = 0;
  /// Of a Get. Valid until the next `poll`.
  std::string_view value{};
  Outcome outcome = Outcome::ok;
  /// What served it in the end.
  Alternative served_by = Alternative::host_send;
};

/// One thread's connections to a store. Only one thread at a time may call it.
class Client {
 public:
  Client() = default;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  /// These four wait for their results. They throw `Error` for any outcome but `ok` and
  /// `not_found`, and if requests from `start_` are under way. `multi_get` is not atomic.
  std::optional<std::string> get(std::string_view key);
  std::vector<std::optional<std::string>> multi_get(std::span<const std::string_view> keys);
  void put(std::string_view key, std::string_view value);
  /// Whether the key was there.
  bool remove(std::string_view key);

  /// Pipelining. Each copies its arguments, and returns false if it must wait: poll, and try again.
  /// Requests leave at the next `poll`. Those under way together take effect in any order.
  [[nodiscard]] virtual bool start_get(std::string_view key, std::uint64_t tag) = 0;
  [[nodiscard]] virtual bool start_put(std::string_view key, std::string_view value,
                                       std::uint64_t tag) = 0;
  [[nodiscard]] virtual bool start_remove(std::string_view key, std::uint64_t tag) = 0;

  /// Makes progress without waiting, and returns what has finished, until the next `poll`. It also
  /// renews leases and finds a SoC that has come back, so the first Gets after a pause use the
  /// host.
  virtual std::span<const Result> poll() = 0;

  /// Requests whose results `poll` has not returned.
  [[nodiscard]] virtual std::size_t under_way() const noexcept = 0;

  /// False for good once the host is lost. A new host is an empty store: connect again.
  [[nodiscard]] virtual bool is_connected() const noexcept = 0;
};

/// Waits up to `options.host.timeout` for the host. Throws `Error`, also for an unsuitable plan.
std::unique_ptr<Client> connect(const ClientOptions& options);

}  // namespace offpath::kvs
