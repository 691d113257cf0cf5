#include "program/servers.h"

#include <unistd.h>

#include "system/threads.h"

namespace offpath::kvs {
namespace {

constexpr Nanos kLinger = 5 * kMillisecond;
constexpr std::chrono::microseconds kNap{200};
constexpr std::chrono::milliseconds kEnrolAgainAfter{100};

void pin_thread(const Pace& pace, std::size_t thread) {
  if (!pace.cpus.empty()) pin_to(pace.cpus[thread % pace.cpus.size()]);
}

/// The shards of a SoC, from their start until one of them ends.
class Enrolled {
 public:
  Enrolled(const SocOptions& options, const Pace& pace, const SocNews& news, std::stop_token stop)
      : options_(options), pace_(pace), news_(news), stop_(std::move(stop)) {}

  /// Throws what ended it, unless it was stopped.
  void run() {
    run_shard(0, options_.host.port);
    others_.clear();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void run_shard(std::size_t number, std::uint16_t host_port) noexcept try {
    pin_thread(pace_, number);
    SocShard shard(options_, host_port);
    Idler idler(shard.exchange(), pace_.spin);
    for (bool has_told = false; !has_ended_ && !stop_.stop_requested();) {
      const bool was_busy = shard.step();
      if (number == 0 && shard.host()) start_others(*shard.host());
      if (shard.is_serving() && !std::exchange(has_told, true) &&
          ++serving_ == shard.host()->shards) {
        news_.serving(shard.exchange().endpoint().capabilities().device);
      }
      if (!was_busy && shard.is_reading_by_dma()) {
        if (!pace_.spin) sched_yield();
      } else if (idler.after_step(shard.exchange(), was_busy)) {
        Idler::nap();
      }
    }
  } catch (...) {
    if (!has_ended_.exchange(true)) failure_ = std::current_exception();
  }

  void start_others(const HostWelcome& host) {
    if (host.shard != 0) {
      throw Misfit(text("that is the port of a later thread. Use port {}.", host.ports[0]));
    }
    for (std::size_t number = others_.size() + 1; number < host.shards; ++number) {
      others_.emplace_back([this, number, port = host.ports[number]] { run_shard(number, port); });
    }
  }

  const SocOptions& options_;
  const Pace& pace_;
  const SocNews& news_;
  std::stop_token stop_;
  std::atomic<bool> has_ended_ = false;
  std::atomic<std::size_t> serving_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> others_;
};

}  // namespace

bool Idler::after_step(const Exchange& exchange, bool was_busy) noexcept {
  if (was_busy) {
    waiter_.busy();
    return is_drowsy_ = false;
  }
  if (!is_drowsy_) is_drowsy_ = waiter_.idle() > kLinger && exchange.clock().model() == nullptr;
  // Reads that this end must serve go by unseen.
  if (exchange.endpoint().capabilities().target_must_poll && exchange.connections() > 0) {
    is_drowsy_ = false;
  }
  return is_drowsy_;
}

void Idler::nap() { std::this_thread::sleep_for(kNap); }

HostServer::HostServer(const HostOptions& options, Pace pace, const Records& records)
    : pace_(std::move(pace)) {
  const Geometry geometry = geometry_for(options, secret<std::uint64_t>());
  const std::size_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (options.memory_bytes > installed) {
    fail("cannot allocate {}: this machine has {}", size_text(options.memory_bytes),
         size_text(installed));
  }
  // On its own core, a shard gets memory that is near that core.
  shards_ = collect(launch(options.shards, pace_.cpus, [&](std::size_t number) {
    auto shard = std::make_unique<HostShard>(options, number, geometry);
    KeyNames names(records.key_bytes);
    Values values(records.value_bytes);
    for (std::uint64_t record = 0; record < records.count; ++record) {
      if (!shard->load({names.of(record), values.of(record)})) {
        fail("the store is full after {} of {} records", record, records.count);
      }
    }
    return shard;
  }));
  std::vector<std::uint16_t> ports;
  ports.reserve(shards_.size());
  for (const auto& shard : shards_) ports.push_back(shard->port());
  for (const auto& shard : shards_) shard->introduce(ports);
}

void HostServer::start(std::size_t first) {
  for (std::size_t number = first; number < shards_.size(); ++number) {
    threads_.emplace_back([this, number](const std::stop_token& stop) {
      pin_thread(pace_, number);
      HostShard& shard = *shards_[number];
      for (Idler idler(shard.exchange(), pace_.spin); !stop.stop_requested();) {
        if (idler.after_step(shard.exchange(), shard.step())) Idler::nap();
      }
    });
  }
}

void run_soc(const SocOptions& options, const Pace& pace, const SocNews& news,
             const std::stop_token& stop) {
  std::atomic<bool> has_served = false;
  const auto serving = [&](const std::string& device) {
    has_served = true;
    news.serving(device);
  };
  while (!stop.stop_requested()) {
    try {
      Enrolled(options, pace, {serving, news.problem}, stop).run();
    } catch (const Error& error) {
      if (!has_served && dynamic_cast<const Misfit*>(&error) != nullptr) throw;
      news.problem(error.what());
      std::this_thread::sleep_for(kEnrolAgainAfter);
    }
  }
}

}  // namespace offpath::kvs
