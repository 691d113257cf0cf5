// Reads a peer's memory over the transport named on the command line. Both ends are in this
// process; between two programs, the three blobs travel by any means.

#include <offpath/transport.h>

#include <cstring>
#include <iostream>

int main(int count, char** arguments) try {
  using namespace offpath;
  const char* transport = count > 1 ? arguments[1] : "shm";
  // Declared first, since memory must outlive its registration.
  const Memory theirs(4096, Memory::Sharing::between_processes);
  const Memory ours(4096);
  std::memcpy(theirs.bytes().data(), "hello", 6);

  const auto server = open_endpoint(transport);
  const auto client = open_endpoint(transport);
  const Handshake offer = server->offer();
  const Handshake answer = client->accept(offer.blob);
  server->complete(offer.peer, answer.blob);

  const Region shared = server->register_region(theirs.bytes(), {.read = true});
  const RemoteRegion remote = client->import_region(answer.peer, shared.descriptor);
  const Region local = client->register_region(ours.bytes(), {});
  const Op read{.code = OpCode::read,
                .peer = answer.peer,
                .local = local.segment(0, 6),
                .remote_address = remote.address,
                .remote_key = remote.key};
  client->post({&read, 1});

  Completion done;
  // On tcp it is the target's polling that serves a read.
  while (client->poll({&done, 1}) == 0) server->poll({&done, 1});
  if (done.status != Status::ok) throw Error(describe(done.status));
  std::cout << "read over " << transport << ": " << reinterpret_cast<char*>(local.bytes.data())
            << '\n';
} catch (const offpath::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
