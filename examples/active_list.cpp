/// active_list list_sum.o: runs that function on a client, a SoC and a host, all in this process.
#include <offpath/active.h>

#include <cstring>
#include <iostream>
#include <thread>

using namespace offpath::active;

std::jthread serve(Node& node) {
  return std::jthread([&node](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) node.poll();
  });
}

int main(int count, char** arguments) try {
  Registry registry;
  const std::array<std::uint64_t, 6> list{0, 0, 32, 40, 0, 2};
  std::memcpy(registry.add_region(1, 4096, Exposure::read).data(), list.data(), sizeof list);
  registry.load(7, Function::from_file(count > 1 ? arguments[1] : "list_sum.o"), {.reads = {1}});

  NodeOptions options{.secret = "a shared secret", .soc_secret = "the servers' own"};
  Node host(options, registry);
  options.place = Place::soc;
  options.host = Address{.port = host.port()};
  Node soc(options);
  Node client({.place = Place::client,
               .secret = options.secret,
               .host = options.host,
               .soc = Address{.port = soc.port()}});
  const std::jthread host_thread = serve(host);
  soc.connect();
  const std::jthread soc_thread = serve(soc);
  client.connect();

  const std::array<std::uint64_t, 1> first{16};
  for (const Place place : {Place::client, Place::soc, Place::host}) {
    if (!client.call(place, 7, std::as_bytes(std::span(first)))) return 1;
    std::span<const Result> results;
    while ((results = client.poll()).empty()) std::this_thread::yield();
    std::cout << describe(results[0].outcome) << ' ' << results[0].value << '\n';
  }
} catch (const offpath::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
