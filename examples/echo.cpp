// Request and reply between two programs, over any transport:
//   echo serve|ask TRANSPORT SECRET PORT [SERVER_ADDRESS [OWN_ADDRESS]]

#include <offpath/channel.h>
#include <offpath/rendezvous.h>

#include <iostream>
#include <thread>

using namespace offpath;

void serve_one_client(Channel& channel, const RendezvousOptions& meeting) {
  Rendezvous rendezvous(channel, meeting);
  const std::optional<PeerId> client = rendezvous.admit(std::chrono::minutes(1));
  if (!client) throw Error("nobody came");
  for (Message message;; std::this_thread::yield()) {
    if (channel.poll({&message, 1}) == 0 || message.peer != client) continue;
    if (message.kind == Message::Kind::disconnect) return;
    channel.reply(message, message.bytes);
  }
}

void ask_twice(Channel& channel, const RendezvousOptions& meeting) {
  const PeerId server = join(channel, meeting);
  for (std::string_view line : {"hello", "goodbye"}) {
    if (channel.request(server, std::as_bytes(std::span(line))) != Sent::yes)
      throw Error("not sent");
    Message message;
    while (channel.poll({&message, 1}) == 0) std::this_thread::yield();
    if (message.kind != Message::Kind::reply) throw Error(describe(message.status));
    const auto* text = reinterpret_cast<const char*>(message.bytes.data());
    std::cout << std::string_view(text, message.bytes.size()) << '\n';
  }
}

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments, arguments + count);
  if (count < 5) throw Error("usage: echo serve|ask TRANSPORT SECRET PORT [SERVER [OWN_ADDRESS]]");
  const bool serving = words[1] == "serve";
  const RendezvousOptions meeting{.address = count > 5 ? words[5] : "127.0.0.1",
                                  .port = static_cast<std::uint16_t>(std::stoi(words[4])),
                                  .secret = words[3]};
  ChannelOptions options;
  if (count > (serving ? 5 : 6)) options.endpoint.address = words.back();
  const auto channel = open_channel(words[2], options);
  (serving ? serve_one_client : ask_twice)(*channel, meeting);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
