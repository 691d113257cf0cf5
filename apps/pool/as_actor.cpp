#include "as_actor.h"

#include <deque>

#include "pool/wire.h"

namespace offpath::pool {
namespace {

struct Stages {
  struct State {};
  struct Scratch {
    Burst burst;
    Draft draft;
  };

  std::shared_ptr<Blueprint> blueprint;
  std::unique_ptr<Scratch> scratch = std::make_unique<Scratch>();

  /// The answer's type is where it ran.
  void on_message(actor::Context& context, State&, const actor::Message& message) const {
    auto& [burst, draft] = *scratch;
    Bytes body = message.bytes;
    if (!take<Header>(body) || !read_packets(body, burst)) fail("those are no packets");
    for (std::size_t stage = 0; stage < blueprint->stages().size(); ++stage)
      blueprint->run(stage, burst, burst.onward());
    context.send(message.from, static_cast<std::uint32_t>(context.place()),
                 draft.start({}).add_results(burst).bytes());
  }
};

}  // namespace

PipelineActor::PipelineActor(const actor::RuntimeOptions& options, const Workshop& workshop,
                             const Recipe& recipe, actor::Place first)
    : blueprint_(std::make_shared<Blueprint>(workshop, recipe)),
      patience_(options.patience),
      runtime_(options) {
  if (blueprint_->store().has_tables() || blueprint_->takes_sockets())
    fail("{} keeps state, and so is no actor", recipe.name);
  id_ =
      runtime_.spawn<Stages>(1, {.name = recipe.name, .first = first, .moves = false}, blueprint_);
  runtime_.start();
}

std::uint64_t PipelineActor::feed(Conveyor& conveyor) {
  Draft draft;
  // The actor answers in order.
  std::deque<std::pair<Burst*, Mask>> parts;
  const auto send = [&](Burst& burst, Mask packets) {
    const Mask taken = draft.start({}).add_packets(burst, packets);
    if (!runtime_.send(id_, 0, draft.bytes())) fail("the actor has been stopped");
    parts.emplace_back(&burst, taken);
    return taken;
  };
  const auto take_answer = [&](std::chrono::nanoseconds patience) {
    const std::optional<actor::Message> answer = runtime_.receive(patience);
    if (!answer) return std::optional<std::uint64_t>();
    const auto [burst, packets] = parts.at(0);
    parts.pop_front();
    Bytes body = answer->bytes;
    if (!take<Header>(body) || !read_results(body, *burst, packets)) fail("packets were damaged");
    burst->away &= ~packets;
    const bool is_from_soc = answer->type == static_cast<std::uint32_t>(actor::Place::soc);
    return std::optional<std::uint64_t>(is_from_soc ? std::popcount(packets) : 0);
  };
  // The clock starts once the actor is there.
  Burst none;
  send(none, 0);
  if (!take_answer(2 * patience_)) fail("the actor does not answer");
  std::uint64_t on_soc = 0;
  Fifo<Burst*>& bursts = conveyor.bursts();
  for (Nanos heard = now(); !conveyor.has_ended();) {
    const bool has_admitted = conveyor.admit(now());
    if (has_admitted) {
      Burst& burst = *bursts.back();
      for (Mask left = burst.away = burst.onward(); left != 0;) left &= ~send(burst, left);
    }
    const auto answered = take_answer(std::chrono::microseconds(has_admitted ? 0 : 20));
    on_soc += answered.value_or(0);
    if (answered || parts.empty()) heard = now();
    if (now() - heard > patience_.count()) fail("the actor does not answer");
    while (!bursts.empty() && bursts.front()->away == 0) conveyor.deliver(1);
  }
  if (!conveyor.failure().empty()) fail("{}", conveyor.failure());
  return on_soc;
}

}  // namespace offpath::pool
