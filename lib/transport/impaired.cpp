#include "transport/impaired.h"

#include "system/fifo.h"
#include "system/random.h"
#include "transport/decorator.h"
#include "transport/op_rules.h"

namespace offpath {
namespace {

/// Of the part of a torn read that comes first.
constexpr std::uint64_t kPartTag = UINT64_MAX;

class ImpairedEndpoint final : public Decorator {
 public:
  ImpairedEndpoint(std::unique_ptr<Endpoint> inner, const Impairment& impairment,
                   std::size_t capacity, Clock clock)
      : Decorator(std::move(inner)),
        impairment_(impairment),
        random_(impairment.seed),
        clock_(clock),
        origin_(clock()),
        capacity_(capacity),
        held_(2 * capacity),
        cut_off_(impairment.is_cut_off ? 2 * capacity : 0) {
    can_.lossy = can_.lossy || impairment.loss > 0;
    can_.ordered = can_.ordered && !can_.lossy;
  }

  std::size_t post(std::span<const Op> ops) noexcept override {
    const std::size_t count =
        std::min(ops.size(), capacity_ - std::min(capacity_, held_.size() + cut_off_.size()));
    link_free_ = std::max(link_free_, elapsed());
    for (Op op : ops.first(count)) {
      link_free_ += time_on_link(op);
      // The later op that a lazy one waits for might be the one that is lost.
      op.lazy = op.lazy && impairment_.loss == 0;
      const bool lost = random_.fraction() < impairment_.loss;
      double due = link_free_ + static_cast<double>(impairment_.delay);
      if (is_to_be_torn(op)) {
        held_.push({tear_part_off(op), due, lost});
        due += static_cast<double>(impairment_.tear_gap);
      }
      held_.push({op, due, lost});
    }
    return count;
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    out_ = out;
    if (ends_.empty()) {
      hand_on_what_is_due();
      for (const Completion each : out_.first(inner_->poll(out_))) {
        if (each.event == Event::disconnect) {
          ends_.push_back(each);
        } else {
          report(each);
        }
      }
    }
    while (!ends_.empty() && flush(ends_.back().peer) && report(ends_.back())) ends_.pop_back();
    return out.size() - out_.size();
  }

 private:
  struct Held {
    Op op;
    double due = 0;
    bool lost = false;
  };

  bool is_to_be_torn(const Op& op) noexcept {
    return impairment_.tearing > 0 && op.code == OpCode::read && op.local.length > 1 &&
           random_.fraction() < impairment_.tearing;
  }

  Op tear_part_off(Op& op) noexcept {
    Op other = op;
    const auto cut = static_cast<std::uint32_t>(1 + random_.next() % (op.local.length - 1));
    op.local.length = cut;
    other.local = {other.local.data + cut, other.local.length - cut, other.local.key};
    other.remote_address += cut;
    if (random_.next() % 2 == 0) std::swap(op, other);
    other.tag = kPartTag;
    return other;
  }

  /// False if there is no room.
  bool report(const Completion& completion) noexcept {
    if (completion.event == Event::op && completion.tag == kPartTag) return true;
    if (out_.empty()) return false;
    out_.front() = completion;
    out_ = out_.subspan(1);
    return true;
  }

  bool finish(const Op& op, Status status) noexcept {
    return report({op.tag, 0, 0, op.peer, Event::op, status});
  }

  void hand_on_what_is_due() noexcept {
    bool stuck = false;
    const auto must_wait = [&](const Held& each) {
      if (impairment_.is_cut_off && impairment_.is_cut_off(each.op.peer)) return true;
      stuck =
          stuck || (each.lost ? !finish(each.op, Status::ok) : inner_->post({&each.op, 1}) == 0);
      return stuck;
    };
    cut_off_.keep(must_wait);
    for (const double time = elapsed(); !held_.empty() && held_.front().due <= time; held_.pop()) {
      if (!must_wait(held_.front())) continue;
      if (stuck) break;
      cut_off_.push(held_.front());
    }
  }

  /// Whether there was room to complete all that it holds for the peer.
  bool flush(PeerId peer) noexcept {
    for (Fifo<Held>* queue : {&cut_off_, &held_}) {
      queue->keep([&](const Held& each) {
        return each.op.peer != peer || !finish(each.op, Status::flushed);
      });
    }
    return !out_.empty();
  }

  [[nodiscard]] double elapsed() const noexcept { return static_cast<double>(clock_() - origin_); }

  [[nodiscard]] double time_on_link(const Op& op) const noexcept {
    const auto nanos = [](double amount, double per_s) {
      return per_s > 0 ? amount / per_s * kSecond : 0;
    };
    return std::max(nanos(static_cast<double>(total_length(op)), impairment_.bytes_per_s),
                    nanos(1, impairment_.ops_per_s));
  }

  Impairment impairment_;
  SeededRandom random_;
  Clock clock_;
  Nanos origin_;
  double link_free_ = 0;
  std::size_t capacity_;
  Fifo<Held> held_;
  Fifo<Held> cut_off_;
  /// Last events, which wait for their peers' ops to be flushed.
  std::vector<Completion> ends_;
  /// What is left of the poller's array.
  std::span<Completion> out_;
};

}  // namespace

std::unique_ptr<Endpoint> impair(std::unique_ptr<Endpoint> inner, const Impairment& impairment,
                                 std::size_t capacity, Clock clock) {
  return std::make_unique<ImpairedEndpoint>(std::move(inner), impairment, capacity, clock);
}

}  // namespace offpath
