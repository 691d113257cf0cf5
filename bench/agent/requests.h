#pragma once

#include <bit>
#include <utility>

#include "agent/lane.h"
#include "load/waiter.h"

namespace offpath::agent {

/// The requests of one initiating thread: issues them from ops built in advance, and tells when
/// each has finished, which is at its completion or, if `Answered`, at its answer. It is all that
/// the measuring loops know of transports and ops.
///
/// A request carries a stamp, which comes back when it finishes; 0 means nobody is timing it.
template <bool Answered>
class Requests {
 public:
  /// `model` is the op to repeat, with its local segment at the start of a buffer laid out by
  /// `local`. `remote` has the target's region for each connection, if the op is one-sided.
  Requests(Lane& lane, const Point& point, const Op& model, const AddressWalk& local,
           std::span<const RemoteRegion> remote)
      : lane_(lane),
        endpoint_(lane.endpoint()),
        clock_(endpoint_),
        batch_(point.batch),
        depth_(point.depth),
        patience_(point.patience),
        lossy_(Answered && point.lossy),
        one_sided_(!remote.empty()),
        walk_(point.size, point.range),
        waiter_(point.spin, clock_),
        flows_(lane.connections()),
        completions_(std::max<std::size_t>(2 * flows_.size() * depth_, kMinPoll)) {
    const std::size_t cycle = round_up(std::min<std::size_t>(depth_, local.slots()),
                                       std::max(point.batch, point.signal_every));
    for (std::size_t peer = 0; peer < flows_.size(); ++peer) {
      Flow& flow = flows_[peer];
      flow.ops.assign(cycle, model);
      flow.next = flow.ops.data();
      if (Answered) flow.stamps.resize(std::bit_ceil(depth_));
      if (!remote.empty()) flow.base = remote[peer].address;
      for (std::size_t i = 0; i < cycle; ++i) {
        Op& op = flow.ops[i];
        op.peer = static_cast<PeerId>(peer);
        op.lazy = (i + 1) % point.signal_every != 0;
        op.local.data += i % local.slots() * local.slot_bytes();
        if (!remote.empty()) op.remote_key = remote[peer].key;
      }
    }
    turn_ = flows_.data();
  }

  [[nodiscard]] PollerClock clock() const noexcept { return clock_; }

  /// Whether a batch can be issued now. Connections take turns, passing over those that are full.
  bool ready() noexcept {
    for (std::size_t tried = 0; tried < flows_.size(); ++tried) {
      if (turn_->issued - turn_->finished + batch_ <= depth_ && turn_->unposted.empty())
        return true;
      pass_turn();
    }
    return false;
  }

  /// Issues one batch. `ready` must have said yes.
  void issue(Nanos stamp) noexcept {
    Flow& flow = *turn_;
    post(flow, stage(flow, batch_, stamp));
    pass_turn();
  }

  /// Issues all the batches that there is room for, and counts them off `until_timed`. The one at
  /// which that is 0 is stamped, and takes it round to "never".
  void fill(std::uint64_t& until_timed) noexcept {
    for (Flow& flow : flows_) {
      const std::uint64_t last_start = flow.finished + depth_ - batch_;
      while (flow.issued <= last_start && flow.unposted.empty()) {
        // Staged together, which keeps that work in registers.
        const auto side_by_side = static_cast<std::uint32_t>(std::min<std::uint64_t>(
            last_start - flow.issued + batch_, std::to_address(flow.ops.end()) - flow.next));
        const std::uint64_t untimed = std::min<std::uint64_t>(side_by_side / batch_, until_timed);
        const std::uint64_t batches = std::max<std::uint64_t>(untimed, 1);
        until_timed -= batches;
        post(flow, stage(flow, batches * batch_, untimed == 0 ? clock_.now() : 0));
      }
    }
  }

  /// Polls once, calls `timed(stamp)` for each stamped request that has finished, and returns how
  /// many have finished in all. Throws if one failed, or if none has for too long.
  template <class Timed>
  std::size_t reap(Timed&& timed) {
    if (stalled_flows_ > 0) post_leftovers();
    if (Answered && used_receives_ > 0) lane_.replenish(std::exchange(used_receives_, 0));
    const std::size_t count = endpoint_.poll(completions_);
    if (count == 0) {
      wait();
      return 0;
    }
    waiter_.busy();
    const std::span<const Completion> completions(completions_.data(), count);
    return Answered ? count_answers(completions, timed) : count_ops(completions, timed);
  }

  [[nodiscard]] std::uint64_t capacity() const noexcept { return flows_.size() * depth_; }

  [[nodiscard]] std::uint64_t in_flight() const noexcept {
    std::uint64_t count = 0;
    for (const Flow& flow : flows_) count += flow.issued - flow.finished;
    return count;
  }

  /// Finishes everything, then leaves one last request per connection alone in flight, so that the
  /// buffer it lands in is not written by any other.
  void conclude() {
    const auto untimed = [](Nanos) {};
    concluding_ = true;
    for (const bool alone : {false, true}) {
      for (Flow& flow : flows_) {
        while (!flow.unposted.empty() || (Answered && flow.issued != flow.finished)) reap(untimed);
        const std::span<Op> last = stage(flow, 1, 0);
        last[0].lazy = false;
        if (Answered) last[0].immediate |= Ticket::kLast;
        post(flow, last);
        while (alone && in_flight() > 0) reap(untimed);
      }
      while (in_flight() > 0 || uncompleted_sends_ > 0) reap(untimed);
    }
    lane_.replenish(std::exchange(used_receives_, 0));
  }

  [[nodiscard]] std::uint64_t issued() const noexcept {
    std::uint64_t count = 0;
    for (const Flow& flow : flows_) count += flow.issued;
    return count;
  }
  [[nodiscard]] std::uint64_t lost() const noexcept { return lost_; }
  [[nodiscard]] const std::optional<Completion>& last_answer() const noexcept { return answer_; }

 private:
  static constexpr std::size_t kMinPoll = 16;

  struct Flow {
    std::uint64_t issued = 0;
    std::uint64_t finished = 0;
    std::uint64_t base = 0;
    Op* next = nullptr;
    /// Issued, but the transport had no room yet.
    std::span<const Op> unposted;
    /// Used in turn. Their number is a multiple of the batch and of the signalling interval.
    std::vector<Op> ops;
    /// By request number, since an answer brings back only that.
    std::vector<Nanos> stamps;
  };

  void pass_turn() noexcept {
    if (++turn_ == flows_.data() + flows_.size()) turn_ = flows_.data();
  }

  std::span<Op> stage(Flow& flow, std::size_t count, Nanos stamp) noexcept {
    const std::span<Op> ops(flow.next, count);
    flow.next += count;
    if (flow.next == std::to_address(flow.ops.end())) [[unlikely]]
      flow.next = flow.ops.data();
    if constexpr (Answered) {
      for (Op& op : ops) {
        flow.stamps[flow.issued & (flow.stamps.size() - 1)] = stamp;
        op.immediate = Ticket::kPresent | (flow.issued++ & Ticket::kNumberMask);
      }
      uncompleted_sends_ += count;
    } else {
      flow.issued += count;
      label(ops, static_cast<std::uint64_t>(stamp), flow.base);
    }
    return ops;
  }

  /// Out of line, where its loop has the registers to itself.
  [[gnu::noinline]] void label(std::span<Op> ops, std::uint64_t tag, std::uint64_t base) noexcept {
    if (!one_sided_) {
      for (Op& op : ops) op.tag = tag;
      return;
    }
    walk_.spread(ops, base, [tag](Op& op, std::uint64_t address) {
      op.tag = tag;
      op.remote_address = address;
    });
  }

  /// A batch at a time. What the transport has no room for must wait.
  void post(Flow& flow, std::span<const Op> ops) noexcept {
    const std::size_t odd =
        ops.size() == batch_ ? 0 : static_cast<std::uint32_t>(ops.size()) % batch_;
    const Op* const end = std::to_address(ops.end());
    const Op* next = ops.data();
    for (std::size_t count = odd == 0 ? batch_ : odd; next != end; count = batch_) {
      const std::size_t posted = endpoint_.post({next, count});
      next += posted;
      if (posted == count) [[likely]]
        continue;
      flow.unposted = {next, end};
      ++stalled_flows_;
      return;
    }
  }

  void post_leftovers() noexcept {
    stalled_flows_ = 0;
    for (Flow& flow : flows_) {
      if (!flow.unposted.empty()) post(flow, std::exchange(flow.unposted, {}));
    }
  }

  template <class Timed>
  std::size_t count_ops(std::span<const Completion> completions, Timed& timed) {
    // Counted in runs that are alike in peer, event and status, which keeps the loop short.
    const auto kind_of = [](const Completion& completion) {
      static_assert(offsetof(Completion, status) == offsetof(Completion, peer) + 3);
      std::uint32_t word = 0;
      std::memcpy(&word, &completion.peer, sizeof word);
      return word;
    };
    const Completion* const end = std::to_address(completions.end());
    for (const Completion *run = completions.data(), *next = run; run != end; run = next) {
      if (run->status != Status::ok) fail_on(*run);
      for (const std::uint32_t kind = kind_of(*run); next != end && kind_of(*next) == kind;
           ++next) {
        if (next->tag != 0) [[unlikely]]
          timed(static_cast<Nanos>(next->tag));
      }
      flows_[run->peer].finished += next - run;
    }
    return completions.size();
  }

  template <class Timed>
  std::size_t count_answers(std::span<const Completion> completions, Timed& timed) {
    std::size_t finished = 0;
    for (const Completion& completion : completions) {
      if (completion.status != Status::ok) fail_on(completion);
      if (completion.event == Event::receive) {
        finished += take_answer(completion, timed);
      } else {
        --uncompleted_sends_;
      }
    }
    return finished;
  }

  template <class Timed>
  std::size_t take_answer(const Completion& answer, Timed& timed) noexcept {
    ++used_receives_;
    Flow& flow = flows_[answer.peer];
    const std::uint64_t overtaken = (answer.immediate - flow.finished) & Ticket::kNumberMask;
    // Its request was given up for lost.
    if (overtaken >= flow.issued - flow.finished) return 0;
    lost_ += overtaken;
    flow.finished += overtaken;
    const Nanos stamp = flow.stamps[flow.finished++ & (flow.stamps.size() - 1)];
    if (stamp != 0) timed(stamp);
    answer_ = answer;
    return 1;
  }

  void wait() {
    const Nanos idle = waiter_.idle();
    if (idle == 0) return;
    // Between requests a lazy send stays uncompleted, which is no stall.
    if (in_flight() == 0 && (uncompleted_sends_ == 0 || !concluding_)) {
      waiter_.busy();
    } else if (lossy_ && idle > kLossTimeout && in_flight() > 0) {
      lost_ += in_flight();
      for (Flow& flow : flows_) flow.finished = flow.issued;
      waiter_.busy();
    } else if (idle > patience_) {
      fail("nothing completed for {:.3g} s. Check the link, the addresses and the MTU.",
           static_cast<double>(idle) / kSecond);
    }
  }

  Lane& lane_;
  Endpoint& endpoint_;
  PollerClock clock_;
  std::uint32_t batch_;
  std::uint32_t depth_;
  Nanos patience_;
  bool lossy_;
  bool one_sided_;
  bool concluding_ = false;
  AddressWalk walk_;
  Waiter waiter_;
  std::vector<Flow> flows_;
  Flow* turn_ = nullptr;
  std::size_t stalled_flows_ = 0;
  std::vector<Completion> completions_;
  std::size_t used_receives_ = 0;
  std::uint64_t uncompleted_sends_ = 0;
  std::uint64_t lost_ = 0;
  std::optional<Completion> answer_;
};

}  // namespace offpath::agent
