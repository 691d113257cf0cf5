/// A counter that starts on a SoC and moves to its host. Both nodes are in this one process.
#include <offpath/actor.h>

#include <iostream>

using namespace offpath::actor;

struct Counter {
  struct State {
    int total = 0;
  };

  static void on_message(Context& context, State& state, const Message& message) {
    state.total += message.as<int>().value_or(0);
    context.send(message.from, 0, as_bytes(state.total));
  }
};

int main() {
  RuntimeOptions options{.secret = "a shared secret", .partner = Address{}};
  Runtime host(options);
  options.place = Place::soc;
  options.partner = Address{.port = host.partner_port()};
  Runtime soc(options);
  for (Runtime* node : {&host, &soc}) {
    node->spawn<Counter>(1);
    node->start();
  }
  for (const int amount : {1, 2, 3}) {
    if (amount == 2) host.move(1, Place::host);
    host.send({.group = 1, .number = 1}, 0, as_bytes(amount));
    const std::optional<Message> answer = host.receive(std::chrono::seconds(30));
    std::cout << (answer ? answer->as<int>().value_or(-1) : -1) << '\n';
  }
}
