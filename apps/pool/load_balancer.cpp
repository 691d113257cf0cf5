/// Gives each HTTP/1 connection to a server, by consistent hashing of its first request's host and
/// path.

#include <algorithm>

#include "packet/maglev.h"
#include "pipelines.h"

namespace offpath::pool {
namespace {

constexpr std::string_view kLineEnd = "\r\n";

std::string refusal(std::string_view status) {
  return text("HTTP/1.1 {}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status);
}

/// Empty if the request line is not one.
std::string_view path_in(std::string_view head) noexcept {
  const std::string_view line = head.substr(0, head.find(kLineEnd));
  const std::size_t first = line.find(' ');
  const std::size_t last = line.rfind(' ');
  if (first == 0 || first == last || !line.substr(last + 1).starts_with("HTTP/1.")) return {};
  const std::string_view target = line.substr(first + 1, last - first - 1);
  return target.substr(0, target.find('?'));
}

std::uint64_t hash_of_host(std::string_view head) noexcept {
  constexpr std::string_view kName = "\r\nhost:";
  const auto same = [](char a, char b) { return std::tolower(static_cast<unsigned char>(a)) == b; };
  const auto* const name = std::search(head.begin(), head.end(), kName.begin(), kName.end(), same);
  const std::string_view rest(name == head.end() ? name : name + kName.size(), head.end());
  std::uint64_t hash = 0;
  for (const unsigned char each : rest.substr(0, rest.find(kLineEnd))) {
    if (each != ' ' && each != '\t') hash = packet::hash_of(std::tolower(each), hash);
  }
  return hash;
}

}  // namespace

void build_load_balancer(Pipeline& pipeline) {
  std::vector<Address> servers;
  std::vector<std::string> names;
  std::vector<Reason> reasons;
  for (Words words(pipeline, "servers"); words.has_more();) {
    servers.push_back({words.next<std::string>(), words.next<std::uint16_t>()});
    names.push_back(text("{}:{}", servers.back().address, servers.back().port));
    reasons.push_back(pipeline.reason("to " + names.back()));
  }
  pipeline.on_socket("route", [servers, reasons, maglev = packet::Maglev(names, 0),
                               refused = pipeline.reason("bad_request")](Connection& connection) {
    const std::string_view received = connection.received();
    const std::size_t end = received.find("\r\n\r\n");
    if (end == std::string_view::npos) {
      if (received.size() == kMaxFrameBytes)
        connection.answer(refusal("431 Request Header Fields Too Large"), refused);
      return;
    }
    const std::string_view head = received.substr(0, end);
    const std::string_view path = path_in(head);
    if (path.empty()) return connection.answer(refusal("400 Bad Request"), refused);
    const std::size_t chosen = maglev.backend(packet::hash_of(path, hash_of_host(head)));
    connection.forward(servers[chosen], reasons[chosen]);
  });
}

}  // namespace offpath::pool
