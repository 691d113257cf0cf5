// Asks a plan how a Get should go, then reads 32 MiB the way that the plan advises. Both ends are
// in this process, on shm.

#include <iostream>
#include <offpath/plan_tuning.hpp>

int main(int count, char** arguments) try {
  using namespace offpath;
  const Plan plan = Plan::load(count > 1 ? arguments[1] : "plan.json");

  Router router(plan, {{"cold-get", {"soc-index-read", "host-read"}}});
  for (const offpath_step& step : router.steps(router.route(0, /*now_ns=*/0))) {
    std::cout << step.op << " on " << step.path << " by " << step.transport << '\n';
  }

  constexpr std::size_t kBytes = 32U << 20U;
  const Memory theirs(kBytes, Memory::Sharing::between_processes);
  const Memory ours(kBytes);
  theirs.bytes().back() = std::byte{42};
  const auto server = open_endpoint("shm");
  const auto client = open_endpoint("shm");
  const Handshake offer = server->offer();
  const Handshake answer = client->accept(offer.blob);
  server->complete(offer.peer, answer.blob);
  const Region shared = server->register_region(theirs.bytes(), {.read = true});

  const TransferWay way{"shm", client.get(), answer.peer, client->register_region(ours.bytes(), {}),
                        client->import_region(answer.peer, shared.descriptor)};
  const auto tuned = tune({&way, 1}, rules_for(plan, "client-soc"));
  tuned->read({.bytes = kBytes});
  TransferResult done;
  while (tuned->poll({&done, 1}) == 0) {
  }
  if (done.status != Status::ok) throw Error(describe(done.status));
  std::cout << "the last byte is " << static_cast<int>(ours.bytes().back()) << '\n';
} catch (const std::runtime_error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
