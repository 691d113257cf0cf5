#pragma once

#include "primary/dispatcher.h"
#include "primary/editor.h"

namespace offpath::replication {

/// All that is behind a `Volume`. Destroying it is like a crash, unless `close` came first.
class Primary {
 public:
  /// Recovers. `plan` stands in for `plan_file`. Throws `Error`.
  explicit Primary(VolumeOptions options, const std::optional<Plan>& plan = {}, Wiring wiring = {});
  Primary(const Primary&) = delete;
  Primary& operator=(const Primary&) = delete;
  ~Primary();

  /// Waits for the servers, then starts its threads unless it has a pump. Throws `Error`.
  void connect();
  /// Brings the replicas and its own files up to date, as far as it can. It fails as `fsync` does.
  std::error_code close() noexcept;

  [[nodiscard]] Volume& volume() noexcept { return editor_; }
  [[nodiscard]] Store& store() noexcept { return store_; }
  [[nodiscard]] const Quorum& quorum() const noexcept { return quorum_; }
  /// While it has threads, only its clock may be asked for.
  [[nodiscard]] Dispatcher& dispatcher() noexcept { return dispatcher_; }

  void tell(const std::string& news) const { options_.news(news); }

  /// For a pump, beside the steps of the store and of the dispatcher.
  bool step_copier();

 private:
  void start_threads();
  void stop_threads() noexcept;

  VolumeOptions options_;
  Wiring wiring_;
  Routing routing_;
  Store store_;
  Quorum quorum_;
  Journal journal_;
  Copier copier_;
  Editor editor_;
  Dispatcher dispatcher_;
  std::jthread network_;
  std::jthread copying_;
};

/// Throws `Error` for what can be seen to be wrong without opening anything but the plan.
void require_valid(const VolumeOptions& options);

std::string after_failed_close(std::error_code error);

/// Adds a primary's first record, and syncs it. Throws `Error`.
void begin_epoch(Store& store, Epoch epoch);

}  // namespace offpath::replication
