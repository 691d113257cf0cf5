#pragma once

#include <optional>

#include "transport/doca/copy_engine.h"
#include "transport/software_queues.h"

namespace offpath::doca {

/// Areas by key. A key is used again once its area is gone.
class Areas {
 public:
  std::uint32_t add(Area area);
  void remove(std::uint32_t key) noexcept { areas_[key].reset(); }
  [[nodiscard]] const Area* find(std::uint32_t key) const noexcept {
    return key < areas_.size() ? areas_[key].get() : nullptr;
  }

 private:
  std::vector<std::unique_ptr<Area>> areas_;
};

/// The ops to one peer: cuts them into copies that the device can take, and completes them in the
/// order posted.
class Connection {
 public:
  Connection(const Device& device, doca_pe* poller, const Areas& local, std::size_t depth)
      : device_(device), poller_(poller), local_(local), depth_(depth), ops_(depth) {}

  RemoteRegion import_region(std::span<const std::byte> descriptor);
  void forget_region(std::uint32_t key) noexcept;
  void forget_local(const Area& area) noexcept;

  [[nodiscard]] bool has_room() const noexcept { return !ops_.full(); }
  void enqueue(const Op& op, bool valid) noexcept;
  /// Starts what there are tasks for, with one doorbell.
  void start_copies() noexcept;
  void complete_ops(PeerId peer, SoftwareQueues& queues) noexcept;

  /// Nothing more is started. Copies in flight cannot be taken back, and must still be waited for.
  void abandon() noexcept;
  /// Why it can go no further, or `ok`.
  [[nodiscard]] Status failure() const noexcept {
    return failure_ == Status::ok && engine_ ? engine_->failure() : failure_;
  }
  [[nodiscard]] bool is_drained() const noexcept { return ops_.empty(); }

 private:
  struct Pending {
    Op op;
    std::size_t length = 0;
    std::size_t started_bytes = 0;
    Progress progress{};
  };

  [[nodiscard]] Status admit(const Pending& pending) const noexcept;
  bool start(Pending& pending) noexcept;

  const Device& device_;
  doca_pe* poller_;
  const Areas& local_;
  std::size_t depth_;
  Fifo<Pending> ops_;
  /// How many at the front of `ops_` have all their copies started.
  std::size_t started_ = 0;
  Status failure_ = Status::ok;
  Areas imports_;
  /// Made by the first import, so the host never has one. Destroyed before what it uses.
  std::optional<CopyEngine> engine_;
};

}  // namespace offpath::doca
