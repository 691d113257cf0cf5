#include "active/station.h"

#include <utility>

namespace offpath::active {
namespace {

constexpr std::size_t kMostClients = 256;
constexpr std::size_t kDatagramRoom = 256;

const NodeOptions& checked_options(const NodeOptions& options) {
  const Place place = options.place;
  if (options.patience < std::chrono::milliseconds(10) ||
      options.patience > std::chrono::hours(24)) {
    fail("patience must be 10 ms to a day");
  }
  require_range("endpoint.max_peers", options.endpoint.max_peers, 1, kMostClients);
  if (options.host.has_value() == (place == Place::host))
    fail("a SoC and a client need `host`, and a host has none");
  if (options.soc && place != Place::client) fail("only a client has `soc`: a SoC calls its host");
  if (options.udp && place == Place::client) fail("only a server has `udp`");
  if (options.flow_switch && (place != Place::soc || !options.udp))
    fail("`flow_switch` is for a SoC with `udp`");
  if (place == Place::soc || !options.soc_secret.empty())
    require_range("soc_secret's length", options.soc_secret.size(), 8, 256);
  if (options.steering.shares[2] > 0 && place != Place::client)
    fail("only a client can steer flows to itself");
  return options;
}

std::size_t invocations_for(const NodeOptions& options) noexcept {
  // An own call keeps its invocation for a poll longer than it is open.
  const std::size_t peers = options.place == Place::client ? 0 : options.endpoint.max_peers + 1;
  return (peers + 6) * Links::kMostCalls + (options.udp ? kDatagramRoom : 0);
}

}  // namespace

Station::Station(const NodeOptions& options, std::shared_ptr<Shelf> shelf, Wiring wiring)
    : options_(checked_options(options)),
      shelf_(std::move(shelf)),
      wiring_(std::move(wiring)),
      steering_(options.steering),
      invocations_(invocations_for(options)),
      links_(options_, *shelf_, invocations_, wiring_),
      datagrams_(options.udp),
      executor_(options_, wiring_, invocations_, links_, functions_,
                datagrams_ ? &*datagrams_ : nullptr),
      time_(wiring_.clock()),
      drained_at_(time_) {
  if (options.place != Place::host && shelf_->version() != 0)
    fail("functions are loaded on the host");
  if (options.flow_switch && options.udp)
    switch_.emplace(*options.flow_switch, Address{options.udp->address, udp_port()});
}

bool Station::can_run_on(Place place) const noexcept {
  if (place == options_.place) return place == Place::host || links_.server(Place::host) != nullptr;
  return links_.server(place) != nullptr && !(place == Place::soc && is_soc_cut_off_);
}

std::string Station::problem() const {
  if (std::string problem = links_.problem(); !problem.empty()) return problem;
  return is_soc_cut_off_ ? "the SoC cannot reach the host" : switch_ ? switch_->problem() : "";
}

void Station::follow_registry() {
  if (options_.place != Place::host || shelf_->version() == version_) return;
  functions_.note_changes(shelf_->changes_after(std::exchange(version_, shelf_->version())),
                          shelf_.get(), time_);
}

bool Station::call(Place place, FunctionId function, Bytes bytes, std::uint64_t tag) {
  follow_registry();
  if (executor_.call(place, function, bytes, tag)) return true;
  steering_.note_refusal(place);
  return false;
}

std::span<const Result> Station::poll() {
  time_ = wiring_.clock();
  follow_registry();
  for (const auto& memory : links_.memory_ports()) memory->flush();
  const std::span<const Message> messages = links_.port().poll();
  was_busy_ = !messages.empty();
  for (const Message& message : messages) {
    if (message.kind == Message::Kind::disconnect) {
      take_end(message);
    } else {
      message.kind == Message::Kind::request ? take_request(message) : take_reply(message);
    }
  }
  executor_.send_waiting();
  for (const auto& memory : links_.memory_ports()) {
    for (const Completion& each : memory->poll()) {
      was_busy_ = true;
      each.event == Event::op ? executor_.take_completion(each)
                              : links_.note_end(*memory, each.peer, time_);
    }
    memory->flush();
  }
  const bool is_drained = take_datagrams() && messages.size() < Port::kBatch;
  if (tendings_.beats(time_)) {
    links_.tend(time_);
    if (windows_.beats(time_)) end_window();
  }
  if (is_drained) drained_at_ = time_;
  links_.port().channel().flush();
  return executor_.hand_out_results();
}

std::uint32_t Station::note_delay() noexcept {
  const Nanos delay = std::min((time_ - drained_at_) / 2, kSecond);
  delays_.add(delay);
  return delay;
}

bool Station::take_datagrams() {
  bool is_drained = true;
  if (!datagrams_) return is_drained;
  for (Datagrams::Arrival each : datagrams_->receive(is_drained)) {
    was_busy_ = true;
    const std::optional<Header> header = take<Header>(each.message);
    // Two servers must not answer each other for ever.
    if (!header || header->kind == Kind::result) continue;
    executor_.take_call({.kind = Origin::datagram, .tag = each.tag, .delay = note_delay()}, *header,
                        each.message, &each.from);
  }
  return is_drained;
}

void Station::take_request(const Message& request) try {
  Bytes body = request.bytes;
  const std::optional<Header> header = take<Header>(body);
  if (!header || header->format != kWireFormat || options_.place == Place::client) {
    fail("it runs no active messages, or another release's");
  }
  const Links::Neighbour& caller = links_.neighbour(request.peer);
  if (header->kind <= Kind::suspended && caller.place) {
    const Origin origin{Origin::peer, *caller.place, header->kind == Kind::suspended,
                        request.peer, caller.epoch,  request.tag,
                        note_delay()};
    return executor_.take_call(origin, *header, body, nullptr);
  }
  links_.port().channel().reply(request, answer_control(request.peer, *header, body));
} catch (const Error& error) {
  links_.port().channel().reply(request,
                                draft_.of({.kind = Kind::refusal}, bytes_of(error.what())));
}

Bytes Station::answer_control(PeerId peer, const Header& header, Bytes body) {
  const std::optional<Place> caller = links_.neighbour(peer).place;
  const bool is_host = options_.place == Place::host;
  if (header.kind == Kind::fetch && caller && is_host && header.number <= kMaxFunction) {
    return Functions::piece_of(functions_.find(header.number, 0),
                               take<Piece>(body).value_or(Piece{}), caller == Place::client,
                               draft_);
  }
  if (header.kind != Kind::status || !caller) return links_.answer(peer, header, body, draft_);
  const Header status{.kind = Kind::status,
                      .number = !can_run_on(options_.place),
                      .amount = std::max<std::uint32_t>(note_delay(), last_delay_)};
  const std::uint32_t known = take<std::uint32_t>(body).value_or(0);
  if (!is_host || known == version_) return draft_.of(status);
  return draft_.of(status, bytes_in(version_), bytes_in(shelf_->changes_after(known)));
}

void Station::take_reply(const Message& reply) try {
  Bytes body = reply.bytes;
  const std::optional<Header> header = take<Header>(body);
  const Place server = links_.server_at(reply.peer).value_or(Place::host);
  if ((reply.tag & Links::kControl) == 0) {
    if (header) steering_.observe(server, header->amount);
    return executor_.take_answer(server, reply.tag, header, body);
  }
  if (reply.kind == Message::Kind::failed || !links_.neighbour(reply.peer).place) return;
  const auto asked = static_cast<Kind>(reply.tag);
  if (header && header->kind == Kind::refusal) fail("{}", reason_in(body));
  if (!header || header->kind != asked) fail("it broke the protocol");
  if (asked == Kind::status) return take_status(server, *header, body);
  asked == Kind::fetch ? executor_.take_piece(body, time_)
                       : links_.take_answer(reply.peer, asked, body, draft_);
} catch (const Error& error) {
  links_.hang_up(reply.peer, error.what(), time_);
}

void Station::take_status(Place server, const Header& header, Bytes body) {
  is_asked_[static_cast<std::size_t>(server)] = false;
  steering_.observe(server, header.amount);
  if (server == Place::soc) {
    is_soc_cut_off_ = header.number != 0;
  } else if (const auto version = take<std::uint32_t>(body)) {
    version_ = *version;
    functions_.note_changes(take<Changes>(body).value_or(Changes{}), nullptr, time_);
  }
}

void Station::take_end(const Message& end) {
  const std::optional<Place> server = links_.note_end(end.peer, end.status, time_);
  if (!server) return;
  is_asked_[static_cast<std::size_t>(*server)] = false;
  if (server == Place::host) version_ = 0;
  if (server == Place::soc) is_soc_cut_off_ = false;
  executor_.note_loss(*server);
}

void Station::end_window() {
  note_delay();
  steering_.observe(options_.place, last_delay_ = delays_.close().value_or(0));
  steering_.end_window(
      {can_run_on(Place::host), can_run_on(Place::soc), can_run_on(Place::client)});
  if (switch_) switch_->follow(steering_, time_);
  functions_.forget_expired(time_);
  for (const Place server : {Place::host, Place::soc}) {
    bool& is_asked = is_asked_[static_cast<std::size_t>(server)];
    if (links_.server(server) == nullptr || is_asked) continue;
    is_asked = links_.ask(server, draft_.of({.kind = Kind::status}, bytes_in(version_)),
                          Links::tag_of(Kind::status)) == Sent::yes;
  }
}

}  // namespace offpath::active
