#pragma once

#include "client/chooser.h"
#include "client/contended_keys.h"
#include "client/soc_access.h"

namespace offpath::kvs {

/// The client behind `connect`. It never waits, so it can share a thread with a server.
class StoreClient final : public Client {
 public:
  /// `plan` takes the place of `options.plan_file`. Throws `Error`.
  explicit StoreClient(const ClientOptions& options, const std::optional<Plan>& plan = {},
                       Wiring wiring = {});

  /// Comes before all else, until it returns true. Throws `Error`.
  bool advance_connecting();
  /// The same, for a thread with nothing else to do.
  void finish_connecting();

  bool start_get(std::string_view key, std::uint64_t tag) override;
  bool start_put(std::string_view key, std::string_view value, std::uint64_t tag) override;
  bool start_remove(std::string_view key, std::uint64_t tag) override;
  std::span<const Result> poll() override;
  [[nodiscard]] std::size_t under_way() const noexcept override {
    return requests_.size() - free_.size();
  }
  [[nodiscard]] bool is_connected() const noexcept override { return is_connected_; }

  [[nodiscard]] const Exchange& exchange() const noexcept { return exchange_; }
  /// Why it cannot use the SoC of every shard now, with DMA if that is asked for; empty if it can.
  [[nodiscard]] std::string soc_problem(bool with_dma) const;
  /// Gets whose keys seemed to be cached.
  [[nodiscard]] std::uint64_t hot_gets() const noexcept { return hot_gets_; }

 private:
  struct Shard {
    Shard(Exchange& exchange, const std::string& secret, const Wiring& wiring)
        : soc(exchange, host, secret, wiring) {}

    std::optional<PeerId> peer;
    View host;
    SocAccess soc;
  };

  enum class Stage : std::uint8_t { free, queued, reading, sent };

  struct Request {
    std::uint64_t tag = 0;
    std::uint64_t hash = 0;
    Shard* shard = nullptr;
    offpath_choice choice{};
    /// Its number, and above that a count of the messages that it has been sent in.
    std::uint32_t ticket = 0;
    std::uint32_t soc_losses = 0;
    /// Of `watch`, since it last set out.
    std::uint32_t age = 0;
    PeerId sent_to = 0;
    Stage stage = Stage::free;
    Kind kind = Kind::get;
    Alternative way = Alternative::host_send;
    bool is_too_long = false;
    bool first_way_failed = false;
    bool has_blamed_soc = false;
    std::uint8_t key_bytes = 0;
    std::array<std::byte, kMaxKeyBytes> key_text{};

    [[nodiscard]] std::string_view key() const noexcept {
      return text_of({key_text.data(), key_bytes});
    }
    [[nodiscard]] std::uint32_t number() const noexcept { return ticket % kMaxWindow; }
  };

  void take_host_welcome_for(Shard& shard, Bytes body);

  Request& begin(Kind kind, std::string_view key, std::uint64_t hash, std::uint64_t tag) noexcept;
  bool queue(Kind kind, std::string_view key, std::uint64_t tag);
  void dispatch_queued();
  void take_arrivals(std::span<const Arrival> arrivals);
  void dispatch(Request& request);
  void set_out(Request& request, Alternative way);
  void send(Request& request, PeerId peer, std::string_view value = {});
  void take_lookup(Request& request, Found found);
  void take_answer(const Arrival& answer);
  void take_other(const Arrival& arrival);
  [[nodiscard]] bool may_believe(const Request& request) const noexcept;
  void turn_to_index(Request& request);
  void turn_to_host(Request& request, bool failed);
  void finish(Request& request, Outcome outcome, std::string_view value = {});

  void read_clocks();
  void watch();
  void lose_host();

  ClientOptions options_;
  Wiring wiring_;
  Chooser chooser_;
  ContendedKeys contended_;
  Exchange exchange_;
  bool can_read_ = exchange_.can_read();
  TableReader reader_;
  std::deque<Shard> shards_;
  std::vector<Shard*> shard_by_number_;
  std::optional<Greeting> greeting_;
  HostWelcome first_welcome_{};
  Nanos connect_by_;

  std::vector<Request> requests_;
  std::vector<Request*> free_;
  std::vector<Request*> queued_;
  std::vector<Result> results_;
  /// Look-ups whose items are in `results_`.
  std::vector<std::uint32_t> lent_;
  Nanos watch_interval_;
  Heartbeat watches_;
  /// For leases, and for the router, which on an emulated card follows the model's.
  Nanos time_ = 0;
  Nanos router_time_ = 0;
  std::uint64_t hot_gets_ = 0;
  unsigned polls_ = 0;
  bool is_connected_ = false;
};

}  // namespace offpath::kvs
