/// Uses a key-value store on this machine: kvs_client PORT [plan.json]

#include <offpath/kvs.h>

#include <cstdlib>
#include <iostream>

namespace kvs = offpath::kvs;

int main(int count, char** arguments) try {
  const char* secret = secure_getenv("OFFPATH_KVS_SECRET");
  if (count < 2 || secret == nullptr) {
    std::cerr << "usage: OFFPATH_KVS_SECRET=... kvs_client PORT [plan.json]\n";
    return 2;
  }
  kvs::ClientOptions options;
  options.host.port = std::stoi(arguments[1]);
  options.host.secret = secret;
  if (count > 2) options.plan_file = arguments[2];
  const std::unique_ptr<kvs::Client> client = kvs::connect(options);

  client->put("colour", "teal");
  std::cout << "colour is " << client->get("colour").value_or("unknown") << '\n';

  // Pipelined: keep the window full, and take results in the order in which they come.
  std::size_t found = 0;
  for (std::uint64_t started = 0; started < 1000 || client->under_way() > 0;) {
    while (started < 1000 && client->start_get("colour", started)) ++started;
    for (const kvs::Result& result : client->poll()) found += result.value == "teal" ? 1 : 0;
  }
  std::cout << found << " Gets found it\n";
  return client->remove("colour") ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
