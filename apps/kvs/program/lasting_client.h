#pragma once

#include <iostream>

#include "client/store_client.h"

namespace offpath::kvs {

/// A gateway's client, which connects again when it has lost the host.
class LastingClient final : public Client {
 public:
  /// `first` is connected.
  LastingClient(ClientOptions options, std::unique_ptr<StoreClient> first)
      : options_(std::move(options)), current_(std::move(first)) {}

  bool start_get(std::string_view key, std::uint64_t tag) override {
    return current_->start_get(key, tag);
  }
  bool start_put(std::string_view key, std::string_view value, std::uint64_t tag) override {
    return current_->start_put(key, value, tag);
  }
  bool start_remove(std::string_view key, std::uint64_t tag) override {
    return current_->start_remove(key, tag);
  }
  std::span<const Result> poll() override {
    if (!is_connected() && under_way() == 0) go_on_connecting();
    if (needs_soc(options_.alternative) || !options_.plan_file.empty()) watch_soc();
    return current_->poll();
  }
  [[nodiscard]] std::size_t under_way() const noexcept override { return current_->under_way(); }
  [[nodiscard]] bool is_connected() const noexcept override { return current_->is_connected(); }

  /// Until the next `poll`.
  [[nodiscard]] const Exchange& exchange() const noexcept { return current_->exchange(); }

 private:
  void go_on_connecting() try {
    if (told_.empty()) tell(describe(Outcome::unavailable));
    if (!next_ && tries_.beats(now())) next_ = std::make_unique<StoreClient>(options_);
    if (!next_ || !next_->advance_connecting()) return;
    current_ = std::move(next_);
    told_.clear();
    std::cout << "gateway: connected again" << std::endl;
  } catch (const Error& error) {
    next_.reset();
    if (told_ != error.what()) tell(error.what());
  }

  /// Redis clients cannot see what served them. A lease may lapse for a moment, so it looks twice.
  void watch_soc() {
    if (!is_connected() || !looks_.beats(coarse_now())) return;
    const std::string problem = current_->soc_problem(needs_dma(options_.alternative));
    if (problem.empty()) looks_.hear();
    if (looks_.silent_beats() == 2)
      std::cerr << "gateway: the host serves in the SoC's place: " + problem + '\n';
  }

  void tell(const char* problem) {
    told_ = problem;
    std::cerr << "gateway: trying again: " + told_ + '\n';
  }

  ClientOptions options_;
  std::unique_ptr<StoreClient> current_;
  std::unique_ptr<StoreClient> next_;
  Heartbeat tries_{kSecond};
  Heartbeat looks_{kSecond};
  std::string told_;
};

}  // namespace offpath::kvs
