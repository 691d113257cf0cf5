/// A promotion locks the directory itself, which is how a replica there learns of it.

#include "program/standalone.h"

#include <sys/file.h>

#include <csignal>
#include <iostream>

namespace offpath::replication {
namespace {

constexpr Nanos kLookInterval = 50 * kMillisecond;
constexpr Nanos kLongestStandingDown = 30 * kSecond;

volatile std::sig_atomic_t is_signalled = 0;

void announce(const char* who, const std::string& address, std::uint16_t port) {
  std::cout << text("{}: listening on {} port {}", who, address, port) << std::endl;
}

bool is_being_promoted(const Tree& directory) noexcept {
  const bool is_locked = flock(directory.root(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  flock(directory.root(), LOCK_UN);
  return is_locked;
}

}  // namespace

void run_replica(const ReplicaOptions& options, bool spin) {
  for (ReplicaOptions again = options;;) {
    std::optional<Replica> replica(std::in_place, again);
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { is_signalled = 1; });
    again.listen.port = replica->port();
    announce("replica", options.listen.address, replica->port());
    const Tree directory(options.directory);
    Heartbeat looks(kLookInterval);
    serve(*replica, spin, [&] {
      return is_signalled == 0 && !(looks.beats(now()) && is_being_promoted(directory));
    });
    const Identity before = replica->store().identity();
    replica.reset();
    while (is_signalled == 0 && is_being_promoted(directory)) {
      std::this_thread::sleep_for(std::chrono::nanoseconds(kLookInterval));
    }
    if (is_signalled != 0) return;
    const Identity after = Directory::identity_of(options.directory);
    if (after.is_primary != 0 && after.history != before.history) {
      return options.news("has been promoted, and ends");
    }
  }
}

void run_soc(const SocOptions& options, std::size_t threads, const std::vector<int>& cpus,
             bool spin) {
  const SocServer server(options, threads, cpus, spin);
  const accel::Selected& engine = server.first_lane().engine();
  options.news(text("deflates with {}", engine.name));
  if (!options.cards.empty() && !engine.hardware) options.news(joined(engine.passed_over, "; "));
  announce("soc", options.listen.address, server.first_lane().port());
  for (;;) pause();
}

void run_promotion(const std::filesystem::path& directory, const Promotion& promotion) {
  std::optional<Tree> locked;
  promote(directory, promotion, [&] {
    checked(flock(locked.emplace(directory).root(), LOCK_EX), "lock", directory.native());
    // A primary never stands down.
    const bool may_be_serving = Directory::identity_of(directory).is_primary == 0;
    for (const Nanos deadline = deadline_after(may_be_serving ? kLongestStandingDown : kSecond);;) {
      try {
        return std::make_unique<Store>(
            Store::Options{.directory = directory, .news = promotion.news}, promotion.reach.wiring);
      } catch (const InUse&) {
        if (now() > deadline) throw;
        std::this_thread::sleep_for(std::chrono::nanoseconds(kLookInterval));
      }
    }
  });
  promotion.news(text("{} is the primary's directory now", directory.native()));
}

}  // namespace offpath::replication
