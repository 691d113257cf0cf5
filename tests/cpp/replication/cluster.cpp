#include "cluster.h"

#include "set_up.h"

namespace offpath::replication::test {
namespace {

constexpr std::size_t kChunkBytes = 16U << 10U;
constexpr int kMostTurns = 100'000;

Nanos simulated_time = kSecond;
Nanos simulated_clock() noexcept { return simulated_time; }

}  // namespace

Plan plan_of_thirds(double budget_bytes_per_s) {
  std::vector<std::string> alternatives;
  alternatives.reserve(kAlternativeNames.size());
  for (const char* name : kAlternativeNames) {
    alternatives.push_back(text(R"({{"name": "{}", "share": 0.3333, "steps": [{{"path": "soc-host",
      "op": "read", "transport": "rdma", "size_bytes": 8192, "budget_bytes_per_s": {}}}]}})",
                                name, budget_bytes_per_s));
  }
  return Plan::parse(text(R"({{"format": 1, "source": "emulated", "device": "model",
    "requests": [{{"name": "chunk", "alternatives": [{}]}}]}})",
                          joined(alternatives, ",")),
                     OFFPATH_CALLER_SHOWS_NOTICE);
}

Cluster::Cluster(Setting setting)
    : setting_(std::move(setting)),
      random_(setting_.seed),
      link_{"tcp"},
      soc_dma_{"tcp"},
      host_dma_{"tcp"} {
  if (setting_.transport != "tcp") {
    link_ = {"rdma", offpath::test::set_up(setting_.transport).near};
    const offpath::test::SetUp dma = offpath::test::set_up("doca-dma");
    soc_dma_ = {dma.transport, dma.near};
    host_dma_ = {dma.transport, dma.far};
  }
  // An address of its own keeps a dead server's port free.
  const std::string address =
      text("127.{}.{}.9", 1 + secret<std::uint8_t>() % 250, secret<std::uint8_t>());
  soc_ = {address, 7600};
  for (std::size_t machine = 0; machine <= setting_.replicas; ++machine) {
    machines_.emplace_back(scratch_ / std::to_string(machine)).server = {
        address, static_cast<std::uint16_t>(7580 + machine)};
    if (machine > 0) start(machine);
  }
  start(kSoc);
  start(0);
}

std::filesystem::path Cluster::files(std::size_t machine) const {
  return machines_[machine].directory / "files";
}

bool Cluster::is_running(std::size_t machine) const {
  if (machine == kSoc) return lanes_.size() == setting_.lanes;
  return machine == host_ ? primary_ != nullptr : machines_[machine].replica.has_value();
}

void Cluster::hear(const std::string& line) {
  news += line + '\n';
  for (Machine& machine : machines_) {
    if (line.starts_with("replica " + name_of(machine.server))) {
      machine.is_live = line.ends_with(": live");
    }
  }
}

Wiring Cluster::wiring_for(std::size_t machine) {
  Wiring wiring = setting_.safeguards;
  wiring.clock = simulated_clock;
  wiring.pump = [this] { take_turns(); };
  wiring.sync = [this, machine](int file, SyncScope scope) {
    if (setting_.cuts_power && scope != setting_.ignored_syncs) {
      machines_[machine].disk.note_sync(file, scope, [&] { pass_moment(machine); });
    }
    return 0;
  };
  return wiring;
}

Reach Cluster::reach() { return {link_, kSecret, timeout, wiring_for(0)}; }

VolumeOptions Cluster::options_for(std::size_t machine) {
  VolumeOptions options{.directory = machines_[machine].directory,
                        .min_replicas = setting_.min_replicas,
                        .secret = kSecret,
                        .transport = link_.transport,
                        .endpoint = link_.endpoint,
                        .alternative = setting_.alternative,
                        .chunk_bytes = kChunkBytes,
                        .log_bytes = kLogBytes,
                        .patience = std::chrono::milliseconds(500),
                        .news = [this](const std::string& line) { hear(line); }};
  for (std::size_t other = 0; other < size(); ++other) {
    if (other != machine) options.replicas.push_back(machines_[other].server);
  }
  if (setting_.lanes == 0) return options;
  options.soc = soc_;
  options.dma_transport = host_dma_.transport;
  options.dma_endpoint = host_dma_.endpoint;
  return options;
}

void Cluster::start(std::size_t machine) {
  const News own_news = [this, machine](const std::string& line) {
    news += text("{}: {}\n", machine, line);
  };
  if (machine == kSoc) {
    const SocOptions options{link_, soc_dma_, way_to(soc_, kSecret, timeout), {}, 0, own_news};
    std::vector<std::uint16_t> ports;
    while (lanes_.size() < setting_.lanes) {
      ports.push_back(lanes_.emplace_back(options, lanes_.size(), wiring_for(0)).port());
    }
    for (Lane& lane : lanes_) lane.introduce(ports);
  } else if (machine == host_) {
    for (Machine& each : machines_) each.is_live = false;
    primary_ = std::make_unique<Primary>(options_for(machine), setting_.plan, wiring_for(machine));
    primary_->connect();
  } else {
    Machine& its = machines_[machine];
    its.replica.emplace(ReplicaOptions{its.directory, kLogBytes, link_,
                                       way_to(its.server, kSecret, timeout), kChunkBytes, own_news},
                        wiring_for(machine));
  }
}

void Cluster::kill(std::size_t machine) {
  news += text("{} loses power\n", machine);
  if (machine == kSoc) return lanes_.clear();
  machine == host_ ? primary_.reset() : machines_[machine].replica.reset();
  machines_[machine].is_live = false;
  // Otherwise only the process dies, and a later cut finds what it had not synced.
  if (setting_.cuts_power && random_.next() % 8 != 0) machines_[machine].disk.cut_power(random_);
}

void Cluster::doom(std::size_t machine, std::size_t moments, bool only_syncs) {
  counts_only_syncs_ = only_syncs;
  doomed_ = machine;
  moments_left_ = moments;
}

void Cluster::pass_moment(std::size_t machine) {
  if (doomed_ != machine || !is_running(machine) || moments_left_-- > 0) return;
  doomed_.reset();
  if (machine == host_) throw HostLost{};
  throw PowerCut{};
}

void Cluster::promote(std::size_t machine, bool force) {
  Machine& its = machines_[machine];
  Promotion promotion{{}, reach(), force, [this](const std::string& line) { hear(line); }};
  for (std::size_t other = 0; other < size(); ++other) {
    if (other != machine && other != host_) promotion.others.push_back(machines_[other].server);
  }
  try {
    replication::promote(its.directory, promotion, [&] {
      its.replica.reset();
      return std::make_unique<Store>(
          Store::Options{.directory = its.directory, .news = promotion.news}, wiring_for(machine));
    });
  } catch (const Error&) {
    if (!its.replica) start(machine);
    throw;
  }
  host_ = machine;
}

template <class Step>
void Cluster::maybe(std::size_t machine, Step step) try {
  const bool is_frozen = machine == kSoc ? is_soc_frozen : machines_[machine].is_frozen;
  if (!is_running(machine) || is_frozen || random_.next() % 3 == 0) return;
  if (!counts_only_syncs_) pass_moment(machine);
  step();
} catch (const PowerCut&) {
  kill(machine);
}

void Cluster::take_turns() {
  simulated_time += kMillisecond;
  if (bystander) bystander();
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane)
    maybe(kSoc, [&] { lanes_[lane].step(); });
  for (std::size_t machine = 0; machine < size(); ++machine) {
    std::optional<Replica>& replica = machines_[machine].replica;
    const auto store = [&]() -> Store& { return replica ? replica->store() : primary_->store(); };
    maybe(machine, [&] { replica ? replica->step() : primary_->dispatcher().step(); });
    maybe(machine, [&] { store().sync(); });
    maybe(machine, [&] { store().publish(); });
  }
  maybe(host_, [&] { primary_->step_copier(); });
}

void Cluster::run_until(const std::function<bool()>& done) {
  for (int turns = 0; !done(); take_turns()) {
    if (++turns > kMostTurns) fail("it never came true. The news:\n{}", news);
  }
}

void Cluster::settle() {
  run_until([this] {
    const Position head = primary_->store().log().head().position;
    return primary_->store().published() == head &&
           std::ranges::all_of(machines_, [&](Machine& each) {
             return !each.replica || each.is_frozen ||
                    (each.is_live && each.replica->store().published() == head);
           });
  });
}

}  // namespace offpath::replication::test
