#pragma once

#include <map>

#include "actor/balancer.h"
#include "actor/gate.h"
#include "actor/migration.h"
#include "actor/roster.h"
#include "system/lease.h"

namespace offpath::actor {

/// A node's link to the other node of its group, and which of the two has the open gate. It is for
/// the network thread.
///
/// A host starts actors anew only when the SoC's lease has run out, and a SoC without a lease takes
/// nothing from outside: two lives of one actor never both hear from the world.
class Partner final : private Stream::Sink {
 public:
  /// Throws `Error`.
  Partner(Directory& directory, Gate& gate, const RuntimeOptions& options, const Wiring& wiring);

  [[nodiscard]] const Port* port() const noexcept { return port_ ? &*port_ : nullptr; }
  [[nodiscard]] bool is_attached() const noexcept { return phase_ == Phase::attached; }
  [[nodiscard]] bool is_settled() const noexcept;

  void start(Nanos time);

  /// Hands what this node's actors have sent to the partner or the gate.
  void drain_outbox();
  /// Whether the gate may deliver what it has just polled.
  [[nodiscard]] bool may_take_in() const noexcept;

  /// Both say whether they did anything.
  bool flush(Nanos time);
  bool poll(Nanos time, std::size_t core);
  /// Once a period. `activities` are those of the directory's cells.
  void tend(Nanos time, double utilization, std::span<const Activity> activities);

  void wish(Cell& cell, Place place);
  void tell_stopped(const Report& report);
  void note_backed_up(std::uint16_t group, bool is_backed_up);

 private:
  enum class Phase : std::uint8_t {
    /// They have never met.
    expecting,
    attached,
    /// The link has ended, and the actors that restart are being withdrawn.
    parting,
    apart,
  };

  void tend_link(Nanos time);
  void attach();
  void lose(std::string_view why);
  void set_phase(Phase phase);
  void tell_usage(double utilization, std::span<const Activity> activities);
  void balance(Nanos time, double utilization, std::span<const Activity> activities);
  void on_frame(const Frame& frame, Bytes body) override;
  void on_bulk(Bytes bytes) override { migration_.on_bulk(bytes); }
  void on_greeting(Signal what, Bytes body);
  void on_signal(Signal what, ActorId about, Bytes body);

  Directory& directory_;
  Gate& gate_;
  const RuntimeOptions& options_;
  const Wiring& wiring_;
  bool is_host_;
  std::optional<Port> port_;
  Port::Call call_;
  std::optional<Stream> stream_;
  FrameQueue queue_;
  FrameQueue outgoing_;
  Phase phase_ = Phase::expecting;
  Nanos expects_until_ = 0;

  Roster roster_;
  bool needs_lease_ = false;
  Lease lease_;
  LeaseGrantor grantor_;
  std::uint8_t told_level_ = 0;
  std::uint8_t partner_level_ = 0;

  Migration migration_;
  Balancer balancer_;
  std::map<std::uint16_t, Place> wishes_;
  Heartbeat usage_beats_;
  /// By number.
  std::vector<Activity> on_host_;
  std::vector<Balancer::Candidate> candidates_;

  /// Of the batch that is being read.
  Nanos time_ = 0;
  std::size_t core_ = 0;
};

}  // namespace offpath::actor
