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
                             const Recipe& recipe, actor::Place place)
    : blueprint_(std::make_shared<Blueprint>(workshop, recipe)),
      patience_(options.patience),
      place_(place),
      runtime_(options) {
  if (blueprint_->store().has_tables() || blueprint_->takes_sockets())
    fail("{} keeps state, and so is no actor", recipe.name);
  id_ =
      runtime_.spawn<Stages>(1, {.name = recipe.name, .first = place, .moves = false}, blueprint_);
  runtime_.start();
}

void PipelineActor::feed(Conveyor& conveyor) {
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
    if (!answer) return false;
    if (answer->type != static_cast<std::uint32_t>(place_))
      fail("the SoC has not joined its host: see offpath doctor");
    const auto [burst, packets] = parts.at(0);
    parts.pop_front();
    Bytes body = answer->bytes;
    if (!take<Header>(body) || !read_results(body, *burst, packets)) fail("packets were damaged");
    burst->away &= ~packets;
    return true;
  };
  // The clock starts once the actor is there.
  Burst none;
  send(none, 0);
  if (!take_answer(2 * patience_)) fail("the actor does not answer");
  Fifo<Burst*>& bursts = conveyor.bursts();
  for (Nanos heard = now(); !conveyor.has_ended();) {
    const bool has_admitted = conveyor.admit(now());
    if (has_admitted) {
      Burst& burst = *bursts.back();
      for (Mask left = burst.away = burst.onward(); left != 0;) left &= ~send(burst, left);
    }
    const bool answered = take_answer(std::chrono::microseconds(has_admitted ? 0 : 20));
    if (answered || parts.empty()) heard = now();
    if (now() - heard > patience_.count()) fail("the actor does not answer");
    while (!bursts.empty() && bursts.front()->away == 0) conveyor.deliver(1);
  }
  if (!conveyor.failure().empty()) fail("{}", conveyor.failure());
}

}  // namespace offpath::pool
