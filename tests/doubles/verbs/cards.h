/// A strict double of libibverbs on mlx5. Linking it in takes the place of the real library. All
/// its cards are in this process and on one network, and they work only while someone polls.
#pragma once

#include <string>
#include <vector>

#include "doubles/referee.h"

namespace offpath::doubles {

struct Card {
  std::string name{};
  /// RoCE: its IPv4 address. Empty for InfiniBand.
  std::string address{};
  int lid = 0;
  int mtu = 4096;
  /// The largest packet that its switch port lets through.
  int wire_mtu = 4096;
  bool active = true;
  bool needs_global_route = false;
  /// Its GID table has RoCE v2 only, as a scalable function's may, so the indices differ.
  bool v2_only = false;
  int max_inline = 956;
  int max_reads = 16;
  int max_queue_pairs = 1 << 16;
  /// Registrations count against RLIMIT_MEMLOCK, as they do for anyone but root.
  bool limits_locking = false;
  /// Left at 0, it is no known model, so that nothing measured on it can pass for hardware.
  int part = 0;
};

/// The default comes from VERBS_DOUBLE: "name=a,address=10.0.0.1,mtu=1024;name=b,lid=2".
void set_cards(const std::vector<Card>& cards);

}  // namespace offpath::doubles
