#include "actor/partner.h"

#include <algorithm>
#include <utility>

#include "system/sockets.h"

namespace offpath::actor {
namespace {

constexpr std::size_t kPartnerBatchBytes = std::size_t{64} << 10U;
constexpr Nanos kUsageInterval = 10 * kMillisecond;
/// Shorter than the patience, with which a new host waits out an earlier one's leases.
Nanos lease_term(const RuntimeOptions& options) noexcept { return options.patience.count() / 2; }

}  // namespace

Partner::Partner(Directory& directory, Gate& gate, const RuntimeOptions& options,
                 const Wiring& wiring)
    : directory_(directory),
      gate_(gate),
      options_(options),
      wiring_(wiring),
      is_host_(options.place == Place::host),
      roster_(directory),
      grantor_(lease_term(options)),
      migration_(
          directory, queue_, [this] { drain_outbox(); }, wiring),
      balancer_(std::max<std::size_t>(options.threads, 1), options.scheduler),
      usage_beats_(kUsageInterval) {
  if (!options.partner) {
    if (!is_host_) fail("a SoC needs `partner`: where its host listens");
    return;
  }
  if (!is_host_) {
    require_numeric_address(options.partner->address);
    require_range("the partner's port", options.partner->port, 1, UINT16_MAX);
    call_.addresses = {*options.partner};
    on_host_.resize(kMaxNumber + 1);
  }
  EndpointOptions endpoint = options.partner_endpoint;
  // One may still be closing.
  endpoint.max_peers = 2;
  port_.emplace(
      options.partner_transport,
      Stream::terms_for(options.partner_transport, endpoint, kPartnerBatchBytes, options.patience),
      is_host_ ? options.partner : std::nullopt, options.secret, wiring);
}

bool Partner::is_settled() const noexcept {
  return !stream_ || (queue_.empty() && stream_->is_settled());
}

void Partner::start(Nanos time) {
  needs_lease_ = roster_.has_restarting() && wiring_.heeds_leases;
  expects_until_ = time + options_.patience.count();
  if (port_) return;
  roster_.begin_alone(time);
  set_phase(Phase::apart);
}

void Partner::set_phase(Phase phase) {
  phase_ = phase;
  const bool is_apart = phase == Phase::apart;
  gate_.set_open(is_host_ ? is_apart : is_attached() || (is_apart && !roster_.has_restarting()));
  // Its host may be alive, and the two would displace each other's links for ever.
  gate_.set_dialling(is_host_ || is_attached());
}

void Partner::drain_outbox() {
  if (phase_ == Phase::expecting) return;
  directory_.take_outbox(outgoing_);
  outgoing_.drain([this](const Frame& frame, Bytes body) {
    const bool is_own = frame.to.group == options_.group;
    if (is_attached() && (is_own || is_host_)) return queue_.push(frame, body);
    is_own ? directory_.count_undelivered() : gate_.send(frame, body);
  });
}

bool Partner::may_take_in() const noexcept {
  if (directory_.level() > 0) return false;
  if (is_host_ || !is_attached()) return true;
  return partner_level_ == 0 && queue_.size() < Directory::kCrowdedBytes &&
         (!needs_lease_ || lease_.holds(wiring_.clock()));
}

bool Partner::flush(Nanos time) {
  if (!stream_) return false;
  if (const std::uint8_t level = directory_.level(); level != told_level_ && is_attached()) {
    signal(queue_, Signal::level, {}, bytes_in(told_level_ = level));
  }
  const bool has_sent = stream_->flush(queue_);
  return migration_.advance(*stream_, time) || has_sent;
}

bool Partner::poll(Nanos time, std::size_t core) {
  if (!port_) return false;
  time_ = time;
  core_ = core;
  const std::span<const offpath::Message> messages = port_->poll();
  for (const offpath::Message& message : messages) try {
      if (!stream_ || message.peer != stream_->peer()) continue;
      using Kind = offpath::Message::Kind;
      if (message.kind == Kind::failed || message.kind == Kind::disconnect) {
        fail("{}", describe(message.status));
      }
      stream_->take(message, this);
      stream_->read_kept(*this);
    } catch (const Error& error) {
      lose(error.what());
    }
  return !messages.empty();
}

void Partner::tend(Nanos time, double utilization, std::span<const Activity> activities) {
  if (!port_) return;
  time_ = time;
  if (!is_attached()) return tend_link(time);
  const bool is_full = partner_level_ == 2 || queue_.size() >= Directory::kFullBytes;
  directory_.set_backed_up(options_.group, is_full);
  if (is_host_) {
    directory_.set_backed_up(0, queue_.size() >= Directory::kFullBytes);
    port_->admit("the host has a SoC");
    if (usage_beats_.beats(time)) tell_usage(utilization, activities);
    for (const auto& [number, place] : std::exchange(wishes_, {})) {
      signal(queue_, Signal::wish, {options_.group, number}, bytes_in(place));
    }
    return;
  }
  if (needs_lease_ && lease_.should_ask(time)) signal(queue_, Signal::lease_wanted);
  balance(time, utilization, activities);
}

void Partner::tend_link(Nanos time) {
  if (phase_ == Phase::parting) {
    if ((is_host_ && !grantor_.have_all_ended(time)) || !roster_.withdraw_restarting()) return;
    // What their last lives sent is not for the next.
    drain_outbox();
    if (is_host_) roster_.begin_alone(time);
    set_phase(Phase::apart);
  }
  if (is_host_ && phase_ == Phase::expecting && time >= expects_until_) {
    directory_.report({Report::Kind::unreachable,
                       {options_.group, 0},
                       "no SoC has called, so the actors start on the host"});
    roster_.begin_alone(time);
    set_phase(Phase::apart);
  }
  if (is_host_ && phase_ == Phase::apart && time >= expects_until_) {
    expects_until_ = kNever;
    roster_.give_up_those_away();
  }
  if (stream_) return;
  if (const auto peer = is_host_ ? port_->admit(nullptr) : port_->dial(call_, time)) {
    stream_.emplace(port_->channel(), *peer, port_->max_message_bytes(), options_.group, !is_host_);
    if (!is_host_) roster_.say_hello(queue_);
  } else if (!is_host_ && port_->is_to_be_reported(call_, time)) {
    directory_.report({Report::Kind::unreachable,
                       {options_.group, 0},
                       "cannot reach the host: " + call_.failure});
  }
}

void Partner::attach() {
  lease_ = {};
  told_level_ = partner_level_ = 0;
  Port::note_success(call_);
  balancer_.wait(time_);
  set_phase(Phase::attached);
}

void Partner::lose(std::string_view why) {
  port_->channel().disconnect(stream_->peer());
  stream_.reset();
  queue_ = {};
  if (!is_host_) Port::note_failure(call_, time_, std::string(why));
  if (!is_attached()) return;
  directory_.report({Report::Kind::link_lost,
                     {options_.group, 0},
                     text("the link with the {} ended: {}", is_host_ ? "SoC" : "host", why)});
  const bool has_lost_mail = migration_.awaits_mailbox();
  migration_.abandon();
  expects_until_ = time_ + options_.patience.count();
  for (std::uint16_t group = 0; group <= kMaxNumber; ++group) {
    if (is_host_ || group == options_.group) directory_.set_backed_up(group, false);
  }
  const bool restarts =
      roster_.has_restarting() && (!is_host_ || has_lost_mail || roster_.has_away());
  set_phase(restarts ? Phase::parting : Phase::apart);
}

void Partner::tell_usage(double utilization, std::span<const Activity> activities) {
  const double idle = std::max(1 - utilization, 0.0) * std::max<double>(options_.threads, 1);
  std::vector<Usage> usages{{.per_s = static_cast<std::uint64_t>(idle * kSecond)}};
  for (std::size_t i = 0; i < activities.size(); ++i) {
    const Cell& cell = *directory_.cells()[i];
    if (!cell.can_move() || !cell.is(Residence::here)) continue;
    usages.push_back({cell.id.number,
                      static_cast<std::uint32_t>(std::min<double>(activities[i].service, kSecond)),
                      static_cast<std::uint64_t>(activities[i].rate * kSecond)});
  }
  signal(queue_, Signal::usage, {}, std::as_bytes(std::span(usages)));
}

void Partner::balance(Nanos time, double utilization, std::span<const Activity> activities) {
  while (migration_.is_idle() && !wishes_.empty()) {
    const auto wish = wishes_.extract(wishes_.begin());
    Cell& cell = *directory_.find(wish.key());
    if (cell.is(wish.mapped() == Place::soc ? Residence::away : Residence::here)) {
      migration_.begin(cell, time);
    }
  }
  if (!migration_.is_idle()) return balancer_.wait(time);
  candidates_.clear();
  for (std::size_t i = 0; i < activities.size(); ++i) {
    const Cell& cell = *directory_.cells()[i];
    candidates_.push_back({cell.is(Residence::here),
                           cell.can_move() && cell.options.moves && !cell.is(Residence::stopped),
                           activities[i], on_host_[cell.id.number]});
  }
  if (const std::optional<std::size_t> chosen = balancer_.choose(time, utilization, candidates_)) {
    migration_.begin(*directory_.cells()[*chosen], time);
  }
}

void Partner::wish(Cell& cell, Place place) { wishes_[cell.id.number] = place; }

void Partner::tell_stopped(const Report& report) {
  // The partner has stopped it too, so this cannot echo.
  if (!is_attached()) return;
  const std::string_view why = std::string_view(report.text).substr(0, 1000);
  signal(queue_, Signal::stopped, report.actor, bytes_of(why));
}

void Partner::note_backed_up(std::uint16_t group, bool is_backed_up) {
  directory_.set_backed_up(group, is_backed_up);
  if (!is_attached() || is_host_) return;
  signal(queue_, Signal::backed_up, {group, 0}, bytes_in(std::uint8_t{is_backed_up}));
}

void Partner::on_frame(const Frame& frame, Bytes body) {
  const auto what = static_cast<Signal>(frame.type);
  if (!is_attached()) {
    if (frame.kind != FrameKind::control) fail("it did not greet");
    return on_greeting(what, body);
  }
  if (frame.kind == FrameKind::control) return on_signal(what, frame.to, body);
  if (frame.kind > FrameKind::control) fail("it sent a frame of no known kind");
  if (frame.to.group != options_.group) return gate_.send(frame, body);
  Frame stamped = frame;
  stamped.arrived = time_;
  directory_.deliver(stamped, body, {}, Directory::Origin::partner, core_);
}

void Partner::on_greeting(Signal what, Bytes body) {
  if (!is_host_ && what == Signal::refusal) fail("{}", reason_in(body));
  if (what != (is_host_ ? Signal::hello : Signal::roster)) fail("it did not greet");
  // Mail for the partner from before they met has no receiver any more.
  drain_outbox();
  if (!is_host_) {
    roster_.obey(body, queue_, time_);
    return attach();
  }
  try {
    if (stream_->peer_group() != options_.group) {
      fail("the SoC is of group {}, and the host of group {}", stream_->peer_group(),
           options_.group);
    }
    roster_.decide(body, queue_, time_);
    attach();
  } catch (const Error& error) {
    // The SoC hangs up when it has read that.
    signal(queue_, Signal::refusal, {}, bytes_of(std::string_view(error.what()).substr(0, 1000)));
  }
}

void Partner::on_signal(Signal what, ActorId about, Bytes body) {
  Cell* cell = about.number != 0 ? directory_.find(about.number) : nullptr;
  if (what == Signal::level) {
    partner_level_ = take_from<std::uint8_t>(body);
  } else if (what == Signal::lease_wanted && is_host_) {
    signal(queue_, Signal::lease, {}, bytes_in(grantor_.grant(wiring_.clock())));
  } else if (what == Signal::lease && lease_.is_asking()) {
    const Nanos term = std::clamp<Nanos>(take_from<Nanos>(body), 0, lease_term(options_));
    lease_.renew(term, term / 4);
  } else if (what == Signal::backed_up && is_host_ && about.group <= kMaxNumber) {
    directory_.set_backed_up(about.group, take_from<std::uint8_t>(body) != 0);
  } else if (what == Signal::usage && !is_host_) {
    while (!body.empty()) {
      const auto usage = take_from<Usage>(body);
      on_host_[std::min<std::size_t>(usage.number, kMaxNumber)] = {
          static_cast<double>(usage.per_s) / kSecond, static_cast<double>(usage.service_ns)};
    }
    balancer_.note_host_room(on_host_[0].rate);
  } else if (cell == nullptr) {
    fail("it spoke of an actor that does not exist");
  } else if (what == Signal::wish && !is_host_ && cell->can_move()) {
    wish(*cell, take_from<std::uint8_t>(body) == 0 ? Place::host : Place::soc);
  } else if (what == Signal::stopped) {
    // While it arrives, the move's `cancel` is still to come.
    if (cell->is(Residence::here) || cell->is(Residence::stopped)) return;
    if (cell->is(Residence::away)) cell->arena.give_back();
    directory_.evict(*cell, Residence::stopped, nullptr);
    directory_.report({Report::Kind::stopped, cell->id,
                       body.empty() ? name_of(*cell) + " cannot run on the SoC" : reason_in(body)});
  } else {
    migration_.on_signal(what, *cell, body, time_);
  }
}

}  // namespace offpath::actor
