#include "paxos/replica.h"

#include <algorithm>
#include <bit>

namespace offpath::actor::paxos {

void spawn_replica(Runtime& runtime, Place place, const Settings& settings,
                   const Placing& placing) {
  constexpr std::size_t kMebibyte = std::size_t{1} << 20U;
  require_range("the number of replicas", settings.replicas, 1, kMostReplicas);
  require_range("the memtable's size", settings.memtable_bytes, 1024, 64 * kMebibyte);
  if (place == Place::host) std::filesystem::create_directories(settings.directory);
  // Up to three memtables' worth waits for a flush, and the shortest commands grow sixfold there.
  const std::size_t quota = 4 * kMebibyte + 32 * settings.memtable_bytes;
  const auto options = [&](const char* name) {
    return placing(
        {.name = name, .quota_bytes = quota, .time_limit = kAppTimeLimit, .restarts = true});
  };
  spawn_consensus(runtime, settings, options("consensus"));
  spawn_memtable(runtime, options("memtable"));
  journal::spawn(
      runtime, kJournal,
      {settings.directory / "log", std::bit_ceil(std::max(16 * settings.memtable_bytes, kMebibyte)),
       "paxos-kv", settings.sync, settings.acknowledges_only_synced});
  spawn_tables(runtime, place, settings);
}

}  // namespace offpath::actor::paxos
