#pragma once

#include "transport/emu/card_spec.h"

namespace offpath::test {

/// Round numbers, so that a test can work out what to expect. Its times are of a size that the
/// tests' threads can keep up with.
inline emu::CardSpec plain_card() {
  const emu::Cpu cpu{.cores = 2, .per_op = 100, .per_doorbell = 900, .per_receive = 2000};
  return {.slowdown = 1,
          .link = {.bytes_per_s = 1e9, .delay = 30'000, .mtu = 4096, .header = 0, .window = 1e6},
          .nic = {.cores = 4,
                  .reserved_cores = 1,
                  .per_request = 8000,
                  .overlap = 1e9,
                  .requests_per_fetch = 1,
                  .packets_per_s = 1e12},
          .pcie = {.bytes_per_s = 2e9, .delay = 20'000, .header = 0},
          .dma = {.per_request = 5000, .bytes_per_s = 1.5e9, .delay = 10'000, .per_doorbell = 100},
          .client = cpu,
          .host = {cpu, 0, 10'000, 7000, 512, 0, 1, 0, 0},
          .soc = {cpu, 0, 10'000, 1000, 128, 4, 1024, 1000, 6000},
          .anomalies = {}};
}

}  // namespace offpath::test
