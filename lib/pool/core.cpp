#include "pool/core.h"

#include "load/napper.h"
#include "system/threads.h"

namespace offpath::pool {
namespace {

constexpr Nanos kLastAnswerWithin = 20 * kMillisecond;
constexpr Nanos kLongestPoll = 10 * kSecond;

ChannelOptions terms_of(const CoreOptions& options) {
  if (options.transport != "shm" && options.transport != "tcp" && options.transport != "rdma")
    fail("a pool runs over shm, tcp or rdma, and not over {}", options.transport);
  ChannelOptions terms{kMessageBytes, kParts + 1, std::chrono::nanoseconds(options.patience)};
  terms.endpoint = options.endpoint;
  return terms;
}

}  // namespace

Core::Core(const CoreOptions& options, const Workshop& workshop)
    : workshop_(workshop),
      address_(options.address),
      port_(options.transport, terms_of(options), Address{options.address}, options.secret,
            options.wiring) {}

Core::~Core() {
  if (gateway) gateway->leave();
}

bool Core::poll() {
  const std::span<const Message> messages = port_.poll();
  for (const Message& each : messages) serve(each);
  // A replica's beats need no more than the cheap clock.
  const Nanos time = gateway ? now() : coarse_now();
  for (const Message& each : messages) {
    if (each.kind == Message::Kind::reply && each.tag == kLeaveTag) {
      port_.channel().disconnect(each.peer);
    } else if (gateway && each.kind != Message::Kind::request) {
      gateway->take_answer(each, time);
    }
  }
  if (admissions_.beats(time)) {
    std::erase_if(parting_, [&](const auto& each) {
      if (each.second < time) port_.channel().disconnect(each.first);
      return each.second < time;
    });
    port_.admit(nullptr);
  }
  if (replica_ && !is_orphaned_) replica_->tend();
  if (replica_ && is_orphaned_ && !replica_->is_building()) replica_.reset();
  const bool has_stepped = gateway && !replica_ && gateway->step(time);
  return has_stepped || !messages.empty();
}

void Core::serve(const Message& message) {
  const bool is_request = message.kind == Message::Kind::request;
  Bytes bytes = is_request ? message.bytes : Bytes();
  const bool leaves = take<Header>(bytes).value_or(Header{}).kind == Header::leave;
  if (leaves || message.kind == Message::Kind::disconnect) {
    is_orphaned_ = is_orphaned_ || (replica_ && replica_->gateway() == message.peer);
    parting_.erase(message.peer);
  }
  if (leaves) {
    port_.channel().reply(message, {});
    parting_[message.peer] = now() + kLastAnswerWithin;
  }
  if (!is_request || parting_.contains(message.peer)) return;
  if (!is_in_use()) {
    replica_.emplace(workshop_, port_.channel(), message.peer);
    is_orphaned_ = false;
  }
  if (!replica_ || is_orphaned_ || replica_->gateway() != message.peer)
    return refuse(port_.channel(), message, "that core is still in use");
  replica_->take_request(message);
}

RunningCore::RunningCore(const CoreOptions& options, const Workshop& workshop,
                         std::optional<int> cpu, bool spins)
    : core_(options, workshop),
      patience_(options.patience),
      thread_([this, spins](const std::stop_token& stop) { work(stop, spins); }) {
  if (cpu) with([&](Core&) { pin_to(*cpu); });
}

void RunningCore::with(const std::function<void(Core&)>& task) {
  std::packaged_task<void()> packaged([&] { task(core_); });
  std::future<void> done = packaged.get_future();
  task_ = &packaged;
  bell_.ring();
  // By steps and not by the clock, which also runs while the whole process is stopped.
  for (Nanos waited = 0; done.wait_for(std::chrono::seconds(1)) != std::future_status::ready;) {
    if ((waited += kSecond) < kLongestPoll + patience_ || task_ == nullptr) continue;
    (void)std::fputs("a stage does not return\n", stderr);
    std::_Exit(1);
  }
  done.get();
}

void RunningCore::work(const std::stop_token& stop, bool spins) {
  Napper napper(PollerClock(), false);
  while (!stop.stop_requested()) {
    if (task_ != nullptr) std::packaged_task(std::move(*task_.exchange(nullptr)))();
    const bool has_worked = core_.poll();
    if (!spins || !core_.is_in_use())
      napper.after_step(has_worked, bell_, [this] { return task_ != nullptr; });
  }
}

}  // namespace offpath::pool
