#include "actor/world.h"

#include <netinet/in.h>

#include <algorithm>
#include <utility>

#include "set_up.h"
#include "system/sockets.h"
#include "transport/impaired.h"

namespace offpath::test {
namespace {

Nanos world_time = kSecond;

}  // namespace

Nanos World::time() noexcept { return world_time; }

World::World(Shape shape) : shape_(std::move(shape)), random_(shape_.seed) {
  world_time = kSecond;
  const SetUp outside = set_up(shape_.transport);
  const SetUp inside = set_up(shape_.partner_transport);
  near_ = far_ = {.threads = shape_.threads,
                  .secret = "a test's secret",
                  .patience = std::chrono::nanoseconds(kPatience),
                  .partner_transport = inside.transport,
                  .transport = outside.transport,
                  .on_report = [this](const Report& report) { reports_.push_back(report); }};
  near_.endpoint = outside.near;
  near_.partner_endpoint = inside.near;
  far_.endpoint = outside.far;
  far_.partner_endpoint = inside.far;
  for (std::uint16_t group = 1; group <= shape_.groups; ++group) {
    open(seat(group, Place::host));
    if (group <= shape_.groups_with_soc) open(seat(group, Place::soc));
  }
  for (const auto& each : seats_) start(*each);
}

World::KeptPort::KeptPort() : socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in any{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  const int yes = 1;
  if (bind(socket.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) != 0)
    fail("no port is free");
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  number = local_port(socket);
}

World::~World() = default;

World::Seat& World::seat(std::uint16_t group, Place place) {
  for (const auto& each : seats_) {
    if (each->group == group && each->place == place) return *each;
  }
  Seat& made = *seats_.emplace_back(std::make_unique<Seat>());
  made.group = group;
  made.place = place;
  return made;
}

void World::open(Seat& its) {
  const bool is_server = its.group <= shape_.groups;
  actor::RuntimeOptions options = its.place == Place::soc ? near_ : far_;
  options.group = its.group;
  options.place = its.place;
  options.endpoint.max_peers = 2 * shape_.groups + 2;
  if (is_server) options.listen = actor::Address{.port = its.port.number};
  if (its.group <= shape_.groups_with_soc) {
    options.partner = actor::Address{.port = seat(its.group, Place::host).partner_port.number};
  }
  actor::Wiring wiring = shape_.wiring;
  wiring.clock = time;
  wiring.open = [this, &its](std::string_view transport, const EndpointOptions& wanted) {
    const bool is_to_partner = wanted.max_peers == 2;
    std::unique_ptr<Endpoint> plain = open_endpoint(transport, wanted);
    if (!plain->capabilities().sends) return plain;
    return impair(std::move(plain),
                  {.loss = shape_.loss,
                   .seed = random_.next(),
                   .is_cut_off =
                       [&its, is_to_partner](PeerId peer) {
                         return is_to_partner ? its.is_cut_from_partner
                                              : (its.cut_peers >> peer & 1U) != 0;
                       }},
                  wanted.max_peers * wanted.queue_depth, time);
  };
  its.runtime = actor::Backstage::open(options, wiring);
  if (is_server) shape_.cast(*its.runtime, its.group, its.place);
}

void World::start(Seat& its) {
  for (std::uint16_t group = 1; group <= shape_.groups; ++group) {
    std::vector<actor::Address> addresses;
    if (group <= shape_.groups_with_soc)
      addresses.push_back({.port = seat(group, Place::soc).port.number});
    addresses.push_back({.port = seat(group, Place::host).port.number});
    if (group != its.group) its.runtime->connect(group, addresses);
  }
  actor::Node& node = actor::Backstage::node_of(*its.runtime);
  node.start();
  its.workers.clear();
  for (std::size_t i = 0; i <= shape_.threads; ++i) {
    const bool is_core = i < shape_.threads;
    its.workers.push_back(std::make_unique<actor::Worker>(node, is_core ? i : 0, is_core));
  }
}

Runtime& World::add_client(std::uint16_t group) {
  revive(group, Place::host);
  return *node(group, Place::host);
}

Runtime* World::node(std::uint16_t group, Place place) { return seat(group, place).runtime.get(); }

void World::kill(std::uint16_t group, Place place) { seat(group, place).runtime.reset(); }

void World::revive(std::uint16_t group, Place place) {
  Seat& its = seat(group, place);
  if (its.runtime) return;
  open(its);
  start(its);
}

void World::pause(std::uint16_t group, Place place, Nanos duration) {
  seat(group, place).paused_until = world_time + duration;
}

void World::step() {
  world_time += kStep;
  Seat& its = *seats_[random_.next() % seats_.size()];
  if (!its.runtime || world_time < its.paused_until) return;
  actor::Node& node = actor::Backstage::node_of(*its.runtime);
  actor::Worker& worker = *its.workers[random_.next() % shape_.threads];
  worker.next_tending = 0;
  for (std::uint64_t left = 1 + random_.next() % 6; left > 0 && node.step(worker); --left) {
  }
  if (its.place != Place::host) return;
  if (random_.next() % 256 == 0)
    its.disk_busy_until = std::max(its.disk_busy_until, world_time + 5 * kMillisecond);
  for (actor::Cell* cell : node.directory().cells()) {
    const actor::FrameQueue& next = cell->reading.empty() ? cell->inbox : cell->reading;
    if (!cell->options.blocks || next.empty() || random_.next() % 2 == 0) continue;
    // A journal syncs when it tells itself to.
    if (next.front().from != cell->id || world_time >= its.disk_busy_until)
      node.run(*cell, *its.workers.back());
  }
}

void World::run_for(Nanos duration) {
  for (const Nanos end = world_time + duration; world_time < end;) step();
}

bool World::run_until(const std::function<bool()>& is_so, Nanos longest) {
  for (const Nanos end = world_time + longest; world_time < end; step()) {
    if (is_so()) return true;
  }
  return false;
}

std::optional<actor::Message> World::await(Runtime& client, Nanos longest) {
  std::optional<actor::Message> message;
  run_until([&] { return (message = client.receive({})).has_value(); }, longest);
  return message;
}

void World::move_any() {
  const auto group = static_cast<std::uint16_t>(1 + random_.next() % shape_.groups_with_soc);
  Runtime* asker = node(group, random_.next() % 2 == 0 ? Place::host : Place::soc);
  if (asker == nullptr) return;
  const auto cells = actor::Backstage::node_of(*asker).directory().cells();
  const actor::Cell& cell = *cells[random_.next() % cells.size()];
  if (cell.can_move())
    asker->move(cell.id.number, random_.next() % 2 == 0 ? Place::host : Place::soc);
}

void World::strike(std::uint16_t group) {
  const bool has_soc = group <= shape_.groups_with_soc;
  Seat& any = seat(group, has_soc && random_.next() % 2 == 0 ? Place::soc : Place::host);
  Seat& gate = seat(group, has_soc ? Place::soc : Place::host);
  switch (random_.next() % 7) {
    case 0:
      return kill(group, any.place);
    case 1:
      kill(group, any.place);
      return revive(group, any.place);
    case 2:
      // Everywhere, while the disks are busy.
      power_fails_ = world_time + 15 * kMillisecond;
      for (const auto& each : seats_) each->disk_busy_until = power_fails_;
      return;
    case 3:
      gate.cut_peers = random_.next() % 2 == 0 ? UINT64_MAX : random_.next();
      return;
    case 4:
      any.is_cut_from_partner = true;
      return;
    case 5:
      return pause(group, gate.place, static_cast<Nanos>(random_.next() % kPatience));
    default:
      return pause(group, any.place, static_cast<Nanos>(random_.next() % (3 * kPatience)));
  }
}

void World::mend_all() {
  for (const auto& each : seats_) {
    each->cut_peers = 0;
    each->is_cut_from_partner = false;
    revive(each->group, each->place);
  }
}

void World::torment(int rounds, const std::function<std::size_t()>& work,
                    const std::function<std::uint16_t()>& target) {
  const auto work_until = [&](std::size_t progress, Nanos longest) {
    run_until(
        [&] {
          if (random_.next() % 400 == 0) move_any();
          if (world_time >= power_fails_) {
            power_fails_ = actor::kNever;
            for (const auto& each : seats_) {
              if (each->group <= shape_.groups) each->runtime.reset();
            }
            mend_all();
          }
          return work() >= progress;
        },
        longest);
  };
  for (; rounds > 0; --rounds, mend_all()) {
    work_until(work() + 10 + random_.next() % 30, 2 * kSecond);
    for (std::uint64_t left = 1 + random_.next() % 3; left > 0; --left) {
      strike(random_.next() % 3 != 0 ? target() : 1 + random_.next() % shape_.groups);
      work_until(work() + 40, static_cast<Nanos>(random_.next() % (2 * kPatience)));
    }
  }
}

std::size_t World::count(Report::Kind kind) const {
  return std::ranges::count(reports_, kind, &Report::kind);
}

std::string World::told(Report::Kind kind) const {
  std::string texts;
  for (const Report& report : reports_) texts += report.kind == kind ? report.text + '\n' : "";
  return texts;
}

}  // namespace offpath::test
