#pragma once

#include "journal/journal.h"
#include "paxos/messages.h"

namespace leveldb {
class Env;
}

namespace offpath::actor::paxos {

/// Replica `i`, from 0, is group `i + 1`.
struct Settings {
  std::size_t replicas = 3;
  /// On the host. It is made if there is none.
  std::filesystem::path directory{};
  /// The memtable goes to LevelDB when so much has been written to it.
  std::size_t memtable_bytes = std::size_t{4} << 20U;
  /// Between heartbeats. An election begins after 10 to 20 without one.
  std::chrono::nanoseconds tick = std::chrono::milliseconds(100);

  // For tests. The last three can be switched off, to show that the tests fail without them.
  SyncCall sync = sync_to_disk;
  leveldb::Env* environment = nullptr;
  bool acknowledges_only_synced = true;
  bool confirms_reads = true;
  bool adopts_votes = true;
};

/// On both nodes of the replica's group. Throws `Error`.
void spawn_replica(Runtime& runtime, Place place, const Settings& settings, const Placing& placing);

void spawn_consensus(Runtime& runtime, const Settings& settings, const ActorOptions& options);
void spawn_memtable(Runtime& runtime, const ActorOptions& options);
void spawn_tables(Runtime& runtime, Place place, const Settings& settings);

}  // namespace offpath::actor::paxos
