#include "actor/gate.h"

#include <algorithm>
#include <utility>

#include "system/failure.h"
#include "system/sockets.h"

namespace offpath::actor {
namespace {

constexpr std::size_t kOutsideBatchBytes = std::size_t{16} << 10U;

std::string why_unreachable(std::uint16_t group, const Port::Call& call) {
  return text("cannot reach group {}: {}", group,
              call.failure.empty() ? "it does not answer" : call.failure);
}

}  // namespace

Gate::Gate(Directory& directory, const RuntimeOptions& options, const Wiring& wiring)
    : directory_(directory), options_(options), wiring_(wiring) {
  if (options.listen) open_port();
}

void Gate::open_port() {
  port_.emplace(options_.transport,
                Stream::terms_for(options_.transport, options_.endpoint, kOutsideBatchBytes,
                                  options_.patience),
                options_.listen, options_.secret, wiring_);
}

void Gate::connect(std::uint16_t group, const std::vector<Address>& addresses) {
  require_range("a group's number", group, 1, kMaxNumber);
  if (group == options_.group) fail("group {} is this node's own", group);
  if (routes_.contains(group)) fail("group {} has its addresses already", group);
  require_range("the number of a group's addresses", addresses.size(), 1, 2);
  for (const Address& each : addresses) {
    require_numeric_address(each.address);
    require_range("a group's port", each.port, 1, UINT16_MAX);
  }
  if (!port_) open_port();
  routes_[group].call.addresses = addresses;
}

bool Gate::is_settled() const noexcept {
  return std::ranges::all_of(routes_, [](const auto& each) { return each.second.queue.empty(); }) &&
         std::ranges::all_of(lines_, [](const auto& it) { return it.second.stream.is_settled(); });
}

std::optional<std::string> Gate::why_unlinked() const {
  for (const auto& [group, route] : routes_) {
    if (route.is_missing()) return why_unreachable(group, route.call);
  }
  return std::nullopt;
}

void Gate::set_open(bool is_open) {
  if (std::exchange(is_open_, is_open) == is_open || is_open) return;
  while (!lines_.empty()) close(lines_.begin()->first, "this group's gate has moved");
  for (auto& [group, route] : routes_) {
    route.call.joining.reset();
    route.queue.drain([this](const Frame&, Bytes) { directory_.count_undelivered(); });
  }
}

void Gate::send(const Frame& frame, Bytes body) {
  if (!is_open_) return directory_.count_undelivered();
  const auto [found, is_unknown] = routes_.try_emplace(frame.to.group);
  if (is_unknown) {
    directory_.report(
        {Report::Kind::unreachable,
         {frame.to.group, 0},
         text("mail for group {} is dropped: it has not called, and `connect` has not named it",
              frame.to.group)});
  }
  Route& route = found->second;
  // Senders are refused long before this.
  if (route.queue.size() > 4 * Directory::kFullBytes && route.peer) {
    close(*route.peer, "it does not take its messages");
  }
  if (!route.peer &&
      (route.call.addresses.empty() || route.queue.size() > 4 * Directory::kFullBytes)) {
    return directory_.count_undelivered();
  }
  route.queue.push(frame, body);
}

void Gate::add_line(PeerId peer, std::uint16_t called) {
  lines_.emplace(peer, Line{Stream(port_->channel(), peer, port_->max_message_bytes(),
                                   options_.group, called != 0),
                            called});
}

void Gate::tend_links(Nanos time, const std::function<void(std::uint16_t, bool)>& on_change) {
  if (!port_) return;
  time_ = time;
  const char* refusal = is_open_ ? nullptr : "its group takes no callers there now";
  if (const std::optional<PeerId> peer = port_->admit(refusal)) add_line(*peer, 0);
  for (auto& [group, route] : routes_) {
    const bool is_backed_up = route.queue.size() >= Directory::kFullBytes;
    if (std::exchange(route.is_backed_up, is_backed_up) != is_backed_up) {
      on_change(group, is_backed_up);
    }
    if (!is_open_ || !may_dial_ || !route.is_missing()) continue;
    route.peer = port_->dial(route.call, time);
    if (route.peer) add_line(*route.peer, group);
    if (port_->is_to_be_reported(route.call, time)) {
      directory_.report(
          {Report::Kind::unreachable, {group, 0}, why_unreachable(group, route.call)});
    }
  }
  is_linked_ = is_open_ && std::ranges::none_of(
                               routes_, [](const auto& each) { return each.second.is_missing(); });
}

bool Gate::flush() {
  bool has_sent = false;
  for (auto& [peer, line] : lines_) {
    const auto route = line.is_known ? routes_.find(line.stream.peer_group()) : routes_.end();
    const bool carries_mail = route != routes_.end() && route->second.peer == peer;
    has_sent |= line.stream.flush(carries_mail ? route->second.queue : nothing_);
  }
  return has_sent;
}

bool Gate::poll() {
  if (port_) polled_ = port_->poll();
  return !polled_.empty();
}

template <class Read>
void Gate::reading_from(PeerId peer, Read read) try {
  const auto line = lines_.find(peer);
  if (line == lines_.end()) return;
  reading_group_ = line->second.stream.peer_group();
  read(line->second);
} catch (const Error& error) {
  close(peer, error.what());
}

bool Gate::take(bool may_read, Nanos time, std::size_t core) {
  time_ = time;
  core_ = core;
  for (const offpath::Message& message : std::exchange(polled_, {})) {
    reading_from(message.peer, [&](Line& line) {
      using Kind = offpath::Message::Kind;
      if (message.kind == Kind::failed || message.kind == Kind::disconnect) {
        fail("{}", describe(message.status));
      }
      line.stream.take(message, may_read && line.is_known ? this : nullptr);
      if (!line.is_known && line.stream.peer_group() != 0) identify(line);
    });
  }
  bool has_read = false;
  for (auto next = lines_.begin(); may_read && next != lines_.end();) {
    reading_from((next++)->first, [&](Line& line) { has_read |= line.stream.read_kept(*this); });
  }
  return has_read;
}

void Gate::identify(Line& line) {
  const std::uint16_t group = line.stream.peer_group();
  if (line.called != 0 && group != line.called) fail("group {} listens there", group);
  if (group == options_.group) fail("it has this group's number");
  Route& route = routes_[group];
  if (line.called != 0) {
    Port::note_success(route.call);
  } else {
    // What an earlier link still brings would come out of order.
    const auto earlier = std::ranges::find_if(lines_, [group](const auto& each) {
      const Line& other = each.second;
      return other.is_known && other.called == 0 && other.stream.peer_group() == group;
    });
    if (earlier != lines_.end()) close(earlier->first, "a group with that number has called anew");
    if (route.call.addresses.empty()) route.peer = line.stream.peer();
  }
  line.is_known = true;
}

void Gate::close(PeerId peer, std::string_view why) {
  const auto node = lines_.extract(peer);
  const Line& line = node.mapped();
  port_->channel().disconnect(peer);
  const std::uint16_t group = line.called != 0 ? line.called : line.stream.peer_group();
  if (const auto found = routes_.find(group);
      found != routes_.end() && found->second.peer == peer) {
    Route& route = found->second;
    route.peer.reset();
    // It may begin in the middle of a frame.
    if (line.is_known) route.queue = {};
    if (line.called != 0) Port::note_failure(route.call, time_, std::string(why));
  }
  if (!line.is_known) return;
  directory_.report(
      {Report::Kind::link_lost, {group, 0}, text("a link with group {} ended: {}", group, why)});
}

void Gate::on_frame(const Frame& frame, Bytes body) {
  if (frame.kind != FrameKind::message || frame.to.group != options_.group ||
      frame.from.group != reading_group_) {
    fail("it sent a message that is not its to send");
  }
  Frame stamped = frame;
  stamped.arrived = time_;
  directory_.deliver(stamped, body, {}, Directory::Origin::outside, core_);
}

void Gate::on_bulk(Bytes /*bytes*/) { fail("it took this port for its partner's"); }

}  // namespace offpath::actor
