#pragma once

#include "store/store.h"
#include "wire/inquiry.h"

namespace offpath::replication {

struct Promotion {
  /// The volume's other replicas.
  std::vector<Server> others{};
  Reach reach{};
  /// Goes on although acknowledged changes may be lost, or the old primary may keep a replica.
  bool force = false;
  News news{};
};

/// Makes a replica's directory the primary's. Every other replica first promises to refuse the old
/// one. `take_store` is called only once they have all answered. Throws `Error`.
void promote(const std::filesystem::path& directory, const Promotion& promotion,
             const std::function<std::unique_ptr<Store>()>& take_store);

}  // namespace offpath::replication
