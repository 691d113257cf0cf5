#include "active/executor.h"

#include <utility>

namespace offpath::active {
namespace {

/// Peers leave this many invocations for the node's own calls.
constexpr std::size_t kOwnRoom = 3 * Links::kMostCalls;

std::size_t index_of(Place place) noexcept { return static_cast<std::size_t>(place); }

Bytes write_result(const Result& result, std::uint32_t delay, Draft& draft) noexcept {
  const auto number = static_cast<std::uint16_t>(index_of(result.place) << 8U |
                                                 static_cast<std::size_t>(result.outcome));
  return draft.of({.kind = Kind::result, .number = number, .amount = delay}, bytes_in(result.value),
                  result.bytes);
}

}  // namespace

Executor::Executor(const NodeOptions& options, const Wiring& wiring, Invocations& invocations,
                   Links& links, Functions& functions, Datagrams* datagrams)
    : options_(options),
      wiring_(wiring),
      invocations_(invocations),
      links_(links),
      functions_(functions),
      datagrams_(datagrams),
      lacking_(invocations.capacity()) {
  for (Way& way : ways_) way.waiting = Fifo<Invocation*>(invocations.capacity());
  for (auto& each : results_) each.reserve(kOwnRoom);
  for (auto& each : ended_) each.reserve(kOwnRoom);
}

bool Executor::call(Place place, FunctionId function, Bytes state, std::uint64_t tag) {
  if (own_open_[index_of(place)] == Links::kMostCalls || invocations_.room() == 0) return false;
  ++own_open_[index_of(place)];
  Invocation& its = invocations_.take();
  its.origin = {.kind = Origin::own, .place = place, .tag = tag};
  its.stay = wiring_.itinerary ? 1 : Invocation::kNoLimit;
  if (state.size() > OFFPATH_MAX_STATE_BYTES) {
    end(its, Outcome::bad_message);
  } else {
    its.start(function, state);
    place == options_.place ? advance(its) : send_on(its, place);
  }
  return true;
}

void Executor::take_call(const Origin& origin, const Header& header, Bytes body,
                         const Datagrams::Sender* sender) {
  if (invocations_.room() <= kOwnRoom) {
    return answer(origin, sender,
                  write_result({0, Outcome::busy, options_.place}, origin.delay, draft_));
  }
  Invocation& its = invocations_.take();
  its.origin = origin;
  if (sender != nullptr) its.sender = *sender;
  its.stay = header.amount == 0 || sender != nullptr ? Invocation::kNoLimit : header.amount;
  const bool is_sound = header.format == kWireFormat &&
                        (sender == nullptr || header.kind == Kind::call) && its.read(header, body);
  is_sound ? advance(its) : end(its, Outcome::bad_message);
}

void Executor::advance(Invocation& its, bool may_fetch) {
  if (its.function > kMaxFunction) return end(its, Outcome::no_function);
  const Loaded* loaded = functions_.find(its.function, its.progress.generation);
  if (loaded != nullptr && loaded->program) return run(its, *loaded);
  if (loaded != nullptr) {
    const bool is_from_host = its.origin.kind == Origin::peer && its.origin.place == Place::host;
    return is_from_host ? end(its, Outcome::no_function) : send_on(its, Place::host);
  }
  if (options_.place == Place::host || !may_fetch) return end(its, Outcome::no_function);
  if (links_.server(Place::host) == nullptr) return end(its, Outcome::unreachable);
  lacking_.push(&its);
  if (covered_ > 0) return;
  covered_ = lacking_.size();
  fetch_next({});
}

void Executor::run(Invocation& its, const Loaded& loaded) {
  const Program& program = *loaded.program;
  const std::size_t state_bytes = program.code().state_bytes;
  if (its.state_bytes > state_bytes) return end(its, Outcome::bad_message);
  if (its.origin.kind == Origin::peer && its.origin.place == Place::client &&
      loaded.rights.runs_on_clients == 0) {
    if (its.origin.has_begun) return end(its, Outcome::denied);
    its.stay = Invocation::kNoLimit;
  }
  offpath_frame& frame = *its.frame;
  // Nothing of the frame's last call may show.
  std::memset(state_of(frame) + its.state_bytes, 0, state_bytes - its.state_bytes);
  its.state_bytes = state_bytes;
  its.progress.generation = loaded.generation;
  std::uint32_t& taken = its.progress.steps_taken;
  const std::uint32_t allowed =
      std::min(loaded.rights.steps - std::min(taken, loaded.rights.steps), its.stay);
  std::uint32_t left = allowed;
  const auto interpret = [&program](offpath_frame* each) { return program.interpret(each); };
  const Halt halt = wiring_.interprets ? run_steps(frame, state_bytes, loaded.rights,
                                                   links_.regions(), left, interpret)
                                       : run_steps(frame, state_bytes, loaded.rights,
                                                   links_.regions(), left, program.compiled());
  taken += allowed - left;
  counts_.steps += allowed - left;
  if (its.stay != Invocation::kNoLimit) its.stay -= allowed - left;
  if (halt.kind == Halt::needs_remote) return reach_remote(its);
  if (halt.kind == Halt::paused)
    return taken >= loaded.rights.steps ? end(its, Outcome::out_of_steps) : pause(its);
  if (halt.outcome != Outcome::ok) return end(its, halt.outcome);
  end(its, {0,
            Outcome::ok,
            options_.place,
            frame.offset,
            {state_of(frame) + frame.order.at, frame.order.length}});
}

void Executor::reach_remote(Invocation& its) {
  const offpath_order order = its.frame->order;
  const Links::Remote& remote = links_.remote(order.region);
  const Links::Neighbour* owner = links_.server(remote.owner);
  const bool is_write = order.op == OFFPATH_OP_WRITE;
  const bool is_plain = order.op == OFFPATH_OP_READ || (is_write && remote.may_write);
  if (remote.direct && is_plain && order.length > 0 && owner != nullptr && owner->memory_peer) {
    ++counts_.round_trips;
    counts_.bytes += order.length;
    return owner->memory->add({.code = is_write ? OpCode::write : OpCode::read,
                               .peer = *owner->memory_peer,
                               .tag = invocations_.number_of(its),
                               .local = {state_of(*its.frame) + order.at, order.length},
                               .remote_address = remote.direct->address + its.frame->offset,
                               .remote_key = remote.direct->key});
  }
  // A region that is not known here counts as the host's, which has the last word.
  const bool is_from_owner = its.origin.kind == Origin::peer && its.origin.place == remote.owner;
  if (links_.regions()[order.region].size == 0 &&
      (options_.place == Place::host || is_from_owner)) {
    const bool lacks_soc = options_.place == Place::host && !options_.soc_secret.empty() &&
                           links_.server(Place::soc) == nullptr;
    return end(its, lacks_soc ? Outcome::unreachable : Outcome::out_of_bounds);
  }
  is_from_owner ? pause(its) : send_on(its, remote.owner);
}

void Executor::pause(Invocation& its) {
  if (its.origin.kind == Origin::own) {
    const Place next = wiring_.itinerary ? wiring_.itinerary() : options_.place;
    its.stay = 1;
    return next == options_.place ? advance(its) : send_on(its, next);
  }
  answer(its.origin, nullptr, its.write(draft_, its.origin.delay));
  invocations_.give_back(its);
}

void Executor::send_on(Invocation& its, Place server) {
  if (links_.server(server) == nullptr) return end(its, Outcome::unreachable);
  Way& way = ways_[index_of(server)];
  if (way.open == Links::kMostCalls) return way.waiting.push(&its);
  const Bytes message = its.write(draft_, its.stay == Invocation::kNoLimit ? 0 : 1);
  const Sent sent = links_.ask(server, message, invocations_.number_of(its));
  if (sent == Sent::busy) return way.waiting.push(&its);
  if (sent != Sent::yes) return end(its, Outcome::unreachable);
  ++way.open;
  ++counts_.round_trips;
  counts_.bytes += message.size();
}

void Executor::send_waiting() {
  if (unsent_fetch_) fetch_next(*unsent_fetch_);
  for (const Place server : {Place::host, Place::soc}) {
    Way& way = ways_[index_of(server)];
    for (std::size_t left = way.waiting.size(); left > 0 && way.open < Links::kMostCalls; --left)
      send_on(*way.waiting.pop(), server);
  }
}

void Executor::take_answer(Place server, std::uint64_t number, const std::optional<Header>& header,
                           Bytes body) {
  --ways_[index_of(server)].open;
  Invocation& its = invocations_[number];
  if (!header) return end(its, Outcome::unreachable);
  counts_.bytes += sizeof *header + body.size();
  if (header->kind == Kind::suspended && its.read(*header, body)) {
    return its.stay == Invocation::kNoLimit ? advance(its) : pause(its);
  }
  const Result result{0, static_cast<Outcome>(header->number & 0xffU),
                      static_cast<Place>(header->number >> 8U),
                      take<std::uint64_t>(body).value_or(0), body};
  const bool is_sound = header->kind == Kind::result && result.outcome <= Outcome::busy &&
                        result.place < Place::client;
  is_sound ? end(its, result) : end(its, Outcome::bad_message);
}

void Executor::take_completion(const Completion& completion) {
  Invocation& its = invocations_[completion.tag];
  if (completion.status != Status::ok) return end(its, Outcome::unreachable);
  its.frame->order.op = kNothingPending;
  advance(its);
}

void Executor::fetch_next(Piece piece) {
  const Header header{.kind = Kind::fetch, .number = lacking_.front()->function};
  const Sent sent =
      links_.ask(Place::host, draft_.of(header, bytes_in(piece)), Links::tag_of(Kind::fetch));
  unsent_fetch_ = sent == Sent::busy ? std::optional(piece) : std::nullopt;
}

void Executor::take_piece(Bytes body, Nanos time) {
  const FunctionId fetched = lacking_.front()->function;
  if (const std::optional<Piece> next = functions_.take_piece(fetched, body, time))
    return fetch_next(*next);
  // One that came later may have come after a load that this answer knows nothing of.
  for (std::size_t i = 0, count = lacking_.size(); i < count; ++i) {
    Invocation& its = *lacking_.pop();
    advance(its, i >= covered_ || its.function != fetched);
  }
  covered_ = lacking_.size();
  if (covered_ > 0) fetch_next({});
}

void Executor::note_loss(Place server) {
  if (server != Place::host) return;
  functions_.forget_all();
  covered_ = 0;
  unsent_fetch_.reset();
  while (!lacking_.empty()) end(*lacking_.pop(), Outcome::unreachable);
}

void Executor::end(Invocation& its, Outcome outcome) { end(its, {0, outcome, options_.place}); }

void Executor::end(Invocation& its, const Result& result) {
  if (its.origin.kind == Origin::own) {
    results_[0].emplace_back(result).tag = its.origin.tag;
    return ended_[0].push_back(&its);
  }
  answer(its.origin, &its.sender, write_result(result, its.origin.delay, draft_));
  invocations_.give_back(its);
}

void Executor::answer(const Origin& origin, const Datagrams::Sender* sender, Bytes message) {
  if (origin.kind == Origin::datagram) {
    if (sender != nullptr) datagrams_->send(*sender, origin.tag, message);
  } else if (links_.neighbour(origin.peer_id).epoch == origin.epoch) {
    links_.port().channel().reply({.peer = origin.peer_id, .tag = origin.tag}, message);
  }
}

std::span<const Result> Executor::hand_out_results() {
  for (Invocation* each : ended_[1]) invocations_.give_back(*each);
  for (const Invocation* each : ended_[0]) --own_open_[index_of(each->origin.place)];
  ended_[1].clear();
  results_[1].clear();
  std::swap(ended_[0], ended_[1]);
  std::swap(results_[0], results_[1]);
  return results_[1];
}

}  // namespace offpath::active
