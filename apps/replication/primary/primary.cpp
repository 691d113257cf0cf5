#include "primary/primary.h"

#include <iostream>

#include "system/random.h"
#include "system/sockets.h"

namespace offpath::replication {
namespace {

constexpr int kPatiencesToConnect = 5;
constexpr Nanos kCopierRest = 100 * kMillisecond;

void require_servers(const VolumeOptions& options) {
  require_range("the number of replicas", options.replicas.size(), 0, kMaxReplicas);
  if (options.min_replicas > options.replicas.size()) {
    fail("the minimum of replicas is {}, and {} are named. Name more, or lower --min-replicas.",
         options.min_replicas, options.replicas.size());
  }
  std::vector<Server> servers = options.replicas;
  if (options.soc) servers.push_back(*options.soc);
  std::set<std::string> names;
  for (const Server& server : servers) {
    require_numeric_address(server.address);
    require_range("a server's port", server.port, 1, UINT16_MAX);
    if (!names.insert(name_of(server)).second) fail("{} is given twice", name_of(server));
  }
}

VolumeOptions checked_options(VolumeOptions options) {
  if (options.directory.empty()) fail("a volume needs a directory");
  require_servers(options);
  require_range("the secret's length", options.secret.size(), 8, 256);
  require_range("the patience in milliseconds", options.patience.count() / kMillisecond, 10,
                60'000);
  const Alternative way = options.alternative.value_or(Alternative::host_direct);
  if (!options.soc && (way != Alternative::host_direct || !options.dma_transport.empty())) {
    fail("that way of replicating needs a SoC");
  }
  if (way == Alternative::soc_dma && options.dma_transport.empty()) {
    fail("soc-dma needs a transport for DMA");
  }
  if (!options.news) {
    options.news = [](const std::string& news) { std::cerr << "offpath: " + news + '\n'; };
  }
  return options;
}

Store& as_primary(Store& store, std::size_t replicas) {
  const std::string& directory = store.directory().path().native();
  if (store.identity().volume == 0) {
    store.amend([](Identity& identity) {
      identity.volume = secret<std::uint64_t>() | 1U;
      identity.promised = epoch_after(0);
      identity.is_primary = 1;
    });
  }
  const Identity identity = store.identity();
  if (identity.is_primary == 0) fail("{} is a replica's directory. Promote it first.", directory);
  if (store.is_full()) fail("the disk of {} has no room for what is in its log", directory);
  store.amend([&](Identity& own) { own.replicas = static_cast<std::uint8_t>(replicas); });
  if (store.epoch() == 0) begin_epoch(store, identity.promised);
  if (store.epoch() < identity.promised) {
    fail("{} has been fenced out by a later primary. To keep it, make it a replica.", directory);
  }
  return store;
}

}  // namespace

void require_valid(const VolumeOptions& options) {
  std::optional<Plan> plan;
  if (!options.plan_file.empty()) plan = Plan::load(options.plan_file, OFFPATH_CALLER_SHOWS_NOTICE);
  std::ignore = Routing(checked_options(options), plan);
}

std::string after_failed_close(std::error_code error) {
  return text("the replicas may lack the last changes ({}). {}", error.message(),
              error == std::errc::read_only_file_system
                  ? "Another primary has taken over."
                  : "What is in the log is sent at the next start.");
}

void begin_epoch(Store& store, Epoch epoch) {
  if (!store.append({.action = Action::begin_epoch, .data = bytes_in(epoch)}) || !store.drain()) {
    fail("{}", store.has_failed() ? store.failure() : "the disk is full");
  }
}

Primary::Primary(VolumeOptions options, const std::optional<Plan>& plan, Wiring wiring)
    : options_(checked_options(std::move(options))),
      wiring_(std::move(wiring)),
      routing_(options_, plan),
      store_({options_.directory, options_.log_bytes,
              options_.soc ? Memory::Sharing::between_processes : Memory::Sharing::none,
              options_.news},
             wiring_),
      journal_(as_primary(store_, options_.replicas.size()), quorum_, wiring_),
      copier_(journal_, options_.news),
      editor_(journal_, copier_),
      dispatcher_(journal_, quorum_, copier_, std::move(routing_), options_, wiring_) {
  if (!options_.soc && dispatcher_.routing().plans_for_soc()) {
    tell("the plan gives the SoC a share, and no SoC is named: the host carries it all");
  }
}

Primary::~Primary() { stop_threads(); }

void Primary::connect() {
  const Chain& chain = dispatcher_.chain();
  const Nanos start = wiring_.clock();
  for (Napper napper(dispatcher_.post().clock(), false);;) {
    wiring_.pump ? wiring_.pump() : napper.after_step(dispatcher_.step());
    if (!chain.why_deposed().empty()) fail("this cannot be the primary: {}", chain.why_deposed());
    const Nanos patiences = (wiring_.clock() - start) / options_.patience.count();
    const bool has_enough = chain.live_count() >= options_.min_replicas;
    const bool has_all = chain.live_count() == options_.replicas.size() &&
                         (options_.replicas.empty() || chain.entrance()) &&
                         (!options_.soc || dispatcher_.soc().is_ready());
    if (has_all || (has_enough && patiences >= 1)) break;
    if (patiences >= kPatiencesToConnect) {
      fail("fewer replicas are live than the minimum of {}. {}", options_.min_replicas,
           chain.states());
    }
  }
  if (!wiring_.pump) start_threads();
}

void Primary::start_threads() {
  store_.start_threads();
  network_ = std::jthread([this](const std::stop_token& stop) {
    for (Napper napper(dispatcher_.post().clock(), options_.spin); !stop.stop_requested();) {
      napper.after_step(dispatcher_.step(), store_.synced_more,
                        [this] { return dispatcher_.has_news(); });
    }
  });
  copying_ = std::jthread([this](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { copier_.restarted.ring(); });
    while (!stop.stop_requested()) {
      const bool was_wanted = copier_.is_wanted();
      if (was_wanted) {
        const std::scoped_lock turn(journal_.turns);
        if (copier_.step()) continue;
      }
      copier_.restarted.wait(kCopierRest, [&] {
        return stop.stop_requested() || (!was_wanted && copier_.is_wanted());
      });
    }
  });
}

bool Primary::step_copier() {
  const std::unique_lock turn(journal_.turns, std::try_to_lock);
  return turn && copier_.step();
}

void Primary::stop_threads() noexcept {
  if (copying_.joinable()) quorum_.ban = ESHUTDOWN;
  copying_ = {};
  network_ = {};
}

std::error_code Primary::close() noexcept {
  copier_.cancel();
  const std::error_code error = editor_.fsync();
  stop_threads();
  store_.drain();
  return error;
}

std::shared_ptr<Volume> open(const VolumeOptions& options) {
  auto primary = std::make_unique<Primary>(options);
  primary->connect();
  Volume* volume = &primary->volume();
  return {volume, [owned = std::move(primary)](Volume*) mutable {
            if (const std::error_code error = owned->close()) {
              owned->tell(after_failed_close(error));
            }
            owned.reset();
          }};
}

}  // namespace offpath::replication
