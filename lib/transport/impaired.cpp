#include "transport/impaired.h"

#include "system/fifo.h"
#include "system/random.h"
#include "transport/op_rules.h"

namespace offpath {
namespace {

class ImpairedEndpoint final : public Endpoint {
 public:
  ImpairedEndpoint(std::unique_ptr<Endpoint> inner, const Impairment& impairment,
                   std::size_t capacity, Clock clock)
      : inner_(std::move(inner)),
        can_(inner_->capabilities()),
        impairment_(impairment),
        random_(impairment.seed),
        clock_(clock),
        origin_(clock()),
        held_(capacity) {
    can_.lossy = can_.lossy || impairment.loss > 0;
    can_.ordered = can_.ordered && !can_.lossy;
  }

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }
  Handshake offer() override { return inner_->offer(); }
  Handshake accept(std::span<const std::byte> offer) override { return inner_->accept(offer); }
  void complete(PeerId peer, std::span<const std::byte> answer) override {
    inner_->complete(peer, answer);
  }
  Region register_region(std::span<std::byte> memory, Access access) override {
    return inner_->register_region(memory, access);
  }
  void deregister_region(const Region& region) noexcept override {
    inner_->deregister_region(region);
  }
  RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) override {
    return inner_->import_region(peer, descriptor);
  }
  void forget_region(PeerId peer, const RemoteRegion& region) noexcept override {
    inner_->forget_region(peer, region);
  }
  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    return inner_->post_receives(receives);
  }
  void disconnect(PeerId peer) noexcept override { inner_->disconnect(peer); }

  std::size_t post(std::span<const Op> ops) noexcept override {
    const std::size_t count = std::min(ops.size(), held_.room());
    link_free_ = std::max(link_free_, elapsed());
    for (Op op : ops.first(count)) {
      link_free_ += time_on_link(op);
      // The later op that a lazy one waits for might be the one that is lost.
      op.lazy = op.lazy && impairment_.loss == 0;
      const bool lost = random_.fraction() < impairment_.loss;
      held_.push({op, link_free_ + static_cast<double>(impairment_.delay), lost});
    }
    return count;
  }

  std::size_t poll(std::span<Completion> out) noexcept override {
    std::size_t count = 0;
    for (const double time = elapsed(); !held_.empty() && held_.front().due <= time; held_.pop()) {
      const Op& op = held_.front().op;
      if (held_.front().lost ? count == out.size() : inner_->post({&op, 1}) == 0) break;
      if (held_.front().lost) out[count++] = {op.tag, 0, 0, op.peer, Event::op, Status::ok};
    }
    return count + inner_->poll(out.subspan(count));
  }

 private:
  struct Held {
    Op op;
    double due = 0;
    bool lost = false;
  };

  [[nodiscard]] double elapsed() const noexcept { return static_cast<double>(clock_() - origin_); }

  [[nodiscard]] double time_on_link(const Op& op) const noexcept {
    const auto nanos = [](double amount, double per_s) {
      return per_s > 0 ? amount / per_s * kSecond : 0;
    };
    return std::max(nanos(static_cast<double>(total_length(op)), impairment_.bytes_per_s),
                    nanos(1, impairment_.ops_per_s));
  }

  std::unique_ptr<Endpoint> inner_;
  Capabilities can_;
  Impairment impairment_;
  SeededRandom random_;
  Clock clock_;
  Nanos origin_;
  double link_free_ = 0;
  Fifo<Held> held_;
};

}  // namespace

std::unique_ptr<Endpoint> impair(std::unique_ptr<Endpoint> inner, const Impairment& impairment,
                                 std::size_t capacity, Clock clock) {
  return std::make_unique<ImpairedEndpoint>(std::move(inner), impairment, capacity, clock);
}

}  // namespace offpath
