/// caf_messages ping-pong|fan-in THREADS prints the C++ Actor Framework's messages a second.

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <chrono>
#include <cstdio>

#include "shapes.h"

namespace {

using namespace offpath::peers;

caf::behavior player(caf::event_based_actor* self) {
  return {[self](std::uint64_t count) {
    if (count < kBounces)
      self->send(caf::actor_cast<caf::actor>(self->current_sender()), count + 1);
    if (count + 1 >= kBounces) self->quit();
  }};
}

caf::behavior sink(caf::event_based_actor* self) {
  return {[self, left = kSenders * kBurst * kBursts](std::uint64_t number) mutable {
    if (number == kBurst) self->send(caf::actor_cast<caf::actor>(self->current_sender()), number);
    if (--left == 0) self->quit();
  }};
}

caf::behavior sender(caf::event_based_actor* self, const caf::actor& to) {
  return {[self, to, left = kBursts](std::uint64_t) mutable {
    for (std::uint64_t number = 1; number <= kBurst; ++number) self->send(to, number);
    if (--left == 0) self->quit();
  }};
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const bool plays = std::string(arguments[1]) == "ping-pong";
  caf::actor_system_config config;
  config.set("scheduler.max-threads", std::stoi(arguments[2]));
  caf::actor_system system(config);
  const auto start = std::chrono::steady_clock::now();
  const caf::actor first = plays ? system.spawn(player) : system.spawn(sink);
  if (plays) caf::send_as(system.spawn(player), first, std::uint64_t{1});
  for (std::uint64_t i = 0; !plays && i < kSenders; ++i) {
    caf::anon_send(system.spawn(sender, first), std::uint64_t{0});
  }
  system.await_all_actors_done();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%.0f\n",
              static_cast<double>(plays ? kBounces : kSenders * kBurst * kBursts) / took.count());
}
