#include "actor/crew.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "system/threads.h"

namespace offpath::actor {
namespace {

/// A handler may last so many times its limit without using the CPU.
constexpr Nanos kWaitingAllowance = 20;

Nanos look_interval(const Directory& directory) noexcept {
  Nanos interval = 25 * kMillisecond;
  for (const Cell* cell : directory.cells()) {
    if (const Nanos limit = cell->options.time_limit.count())
      interval = std::min(interval, limit / 4);
  }
  return std::max(interval, kMillisecond);
}

}  // namespace

Crew::Crew(std::shared_ptr<Node> node)
    : node_(std::move(node)),
      caller_(*node_, 0, true),
      look_every_(look_interval(node_->directory())) {
  const RuntimeOptions& options = node_->options();
  collect(launch(options.cpus.size(), options.cpus, [](std::size_t) { return true; }));
  node_->start();
  for (std::size_t core = 0; core < options.threads; ++core) enlist(core, nullptr);
  for (Cell* cell : node_->directory().cells()) {
    if (cell->options.blocks && options.place == Place::host) enlist(0, cell);
  }
  if (!members_.empty()) watchdog_ = std::thread([this] { watch(); });
}

Crew::~Crew() {
  is_ending_ = true;
  ending_.ring();
  if (watchdog_.joinable()) watchdog_.join();
}

void Crew::rest(bool was_busy) {
  if (!idler_) idler_.emplace(*node_);
  idler_->after_step(was_busy, caller_.time);
}

void Crew::enlist(std::size_t core, Cell* own) {
  auto hand = std::make_shared<Hand>(node_, core, own);
  members_.push_back({hand, std::thread([hand] { work(*hand); })});
}

void Crew::work(Hand& hand) {
  Node& node = *hand.node;
  Worker& worker = hand.worker;
  const auto goes_on = [&] {
    return !hand.must_end.load(std::memory_order_relaxed) && !worker.is_abandoned();
  };
  if (Cell* own = hand.own) {
    const auto has_mail = [&] {
      const std::scoped_lock lock(own->lock);
      return own->is_scheduled || !goes_on();
    };
    while (goes_on()) {
      if (!node.run(*own, worker)) own->bell.wait(kSecond, has_mail);
    }
  } else {
    const std::vector<int>& cpus = node.options().cpus;
    if (!cpus.empty()) pin_to(cpus[worker.core % cpus.size()]);
    Idler idler(node);
    while (goes_on()) {
      const bool was_busy = node.step(worker);
      idler.after_step(was_busy, worker.time);
    }
  }
  hand.has_ended = true;
}

std::string Crew::overrun_of(Member& member) const {
  const Worker& worker = member.hand->worker;
  const std::uint64_t call = worker.calls.load(std::memory_order_acquire);
  clockid_t clock{};
  if (call % 2 == 0 || pthread_getcpuclockid(member.thread.native_handle(), &clock) != 0) return {};
  if (std::exchange(member.call, call) != call) {
    member.cpu_before = read_clock(clock);
    member.looks = 0;
  }
  const ActorOptions& options = worker.running.load(std::memory_order_relaxed)->options;
  const Nanos limit = options.time_limit.count();
  const double limit_ms = static_cast<double>(limit) / kMillisecond;
  if (limit == 0) return {};
  if (read_clock(clock) - member.cpu_before > limit) {
    return text("a handler overran its time limit of {:g} ms", limit_ms);
  }
  // Looks are counted, so that a pause of the whole process is not held against it.
  const Nanos lasted = options.blocks ? 0 : member.looks++ * look_every_;
  if (lasted / kWaitingAllowance > limit) {
    return text("a handler waited for over {:g} ms. One that waits needs `blocks`",
                kWaitingAllowance * limit_ms);
  }
  const RuntimeOptions& node = node_->options();
  if ((node.partner || node.listen) && lasted > node.patience.count() / 2) {
    return "a handler took half of the `patience`, after which other nodes give this one up";
  }
  return {};
}

void Crew::watch() {
  while (!members_.empty()) {
    const bool is_ending = is_ending_;
    for (auto member = members_.begin(); member != members_.end();) {
      Hand& hand = *member->hand;
      if (is_ending) {
        hand.must_end = true;
        (hand.own != nullptr ? hand.own->bell : node_->directory().bell).ring();
      }
      const std::string overrun = overrun_of(*member);
      if (!overrun.empty() &&
          hand.worker.calls.compare_exchange_strong(member->call, Worker::kAbandoned)) {
        node_->directory().stop(*hand.worker.running, overrun);
        const sched_param lowest{};
        pthread_setschedparam(member->thread.native_handle(), SCHED_IDLE, &lowest);
        member->thread.detach();
        if (hand.own == nullptr) enlist(hand.worker.core, nullptr);
      } else if (hand.has_ended) {
        member->thread.join();
      }
      member = member->thread.joinable() ? std::next(member) : members_.erase(member);
    }
    if (members_.empty()) return;
    ending_.wait(is_ending ? kMillisecond : look_every_, [&] { return is_ending != is_ending_; });
  }
}

}  // namespace offpath::actor
