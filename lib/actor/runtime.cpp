#include <utility>

#include "actor/crew.h"

namespace offpath::actor {

Runtime::Runtime(const RuntimeOptions& options)
    : Runtime(std::make_shared<Node>(options, Wiring{})) {}

Runtime::Runtime(std::shared_ptr<Node> node) : node_(std::move(node)) {}

Runtime::~Runtime() {
  constexpr Nanos kLinger = 100 * kMillisecond;
  if (crew_) {
    crew_.reset();
    Worker last(*node_, 0, true);
    const Nanos end = now() + kLinger;
    while ((node_->tend(last) || !node_->is_settled()) && now() < end) sched_yield();
  }
  node_->close();
}

std::uint16_t Runtime::port() const noexcept {
  return node_->gate().port() != nullptr ? node_->gate().port()->number() : 0;
}

std::uint16_t Runtime::partner_port() const noexcept {
  return node_->partner().port() != nullptr ? node_->partner().port()->number() : 0;
}

ActorId Runtime::add(std::uint16_t number, const ActorOptions& options, std::size_t state_bytes,
                     std::function<std::unique_ptr<Behaviour>()> make) {
  return node_->add(number, options, state_bytes, std::move(make)).id;
}

void Runtime::connect(std::uint16_t group, const std::vector<Address>& addresses) {
  node_->connect(group, addresses);
}

void Runtime::start() { crew_ = std::make_unique<Crew>(node_); }

bool Runtime::send(ActorId to, std::uint32_t type, Bytes first, Bytes second) {
  // Only a mailbox here has a use for the time.
  const Nanos time = to.group == node_->options().group ? node_->time() : 0;
  const bool is_sent = node_->send(to, type, first, second, time, 0);
  if (node_->options().threads > 0) node_->directory().bell.ring();
  return is_sent;
}

std::optional<Message> Runtime::receive(std::chrono::nanoseconds patience) {
  if (std::optional<Message> message = node_->take_message()) return message;
  const Nanos end = patience.count() > 0 ? deadline_after(patience.count()) : 0;
  for (;;) {
    std::optional<Message> message;
    if (crew_ && node_->options().threads == 0) {
      const bool was_busy = crew_->step();
      message = node_->take_message();
      crew_->rest(was_busy || message);
    } else {
      node_->directory().find(0)->bell.wait(std::max<Nanos>(end - now(), 0), [&] {
        message = node_->take_message();
        return message || end == 0;
      });
      if (!message) message = node_->take_message();
    }
    if (message || end == 0 || now() >= end) return message;
  }
}

void Runtime::move(std::uint16_t number, Place to) { node_->move(number, to); }

std::vector<ActorStatus> Runtime::status() const {
  const Place here = node_->options().place;
  const Place there = here == Place::host ? Place::soc : Place::host;
  std::vector<ActorStatus> statuses;
  for (Cell* cell : node_->directory().cells()) {
    const Sums sums = (cell->options.blocks ? cell->own_thread : cell->service).read();
    ActorStatus& status = statuses.emplace_back(ActorStatus{
        cell->id, cell->options.name, std::nullopt, cell->uses_drr,
        static_cast<std::uint64_t>(sums.count), std::chrono::nanoseconds(std::llround(sums.sum))});
    const std::scoped_lock lock(cell->lock);
    if (cell->is(Residence::unborn) || cell->is(Residence::stopped)) continue;
    const bool is_arriving = cell->is(Residence::paused) && cell->holds_back;
    status.place = cell->is(Residence::away) || is_arriving ? there : here;
  }
  return statuses;
}

std::uint64_t Runtime::undelivered() const noexcept { return node_->directory().undelivered(); }

}  // namespace offpath::actor
