#pragma once

#include "side.h"
#include "transport/emu/card.h"

namespace offpath::test {

/// With a real card's times, and READs from the SoC that collapse above 9 MB.
inline emu::CardSpec quick_card() {
  const emu::Cpu cpu{.cores = 8, .per_op = 30, .per_doorbell = 70, .per_receive = 300};
  return {.slowdown = 1,
          .link = {.bytes_per_s = 25e9, .delay = 300, .mtu = 4096, .header = 0, .window = 131'072},
          .nic = {20, 2, 100, 20, 2, 1e9},
          .pcie = {.bytes_per_s = 32e9, .delay = 200, .header = 0},
          .dma = {.per_request = 95, .bytes_per_s = 25e9, .delay = 350, .per_doorbell = 40},
          .client = cpu,
          .host = {cpu, 100, 260, 300, 512, 0, 1, 0, 0},
          .soc = {cpu, 900, 260, 120, 128, 0, 1, 0, 0},
          .anomalies = {
              {.cost = 1.6, .to = emu::Place::soc, .op = OpCode::read, .above_bytes = 9'000'000}}};
}

inline Side side_on(const emu::Card& card, const char* place, const char* transport = "emu-rdma") {
  return Side(open_endpoint(
      transport,
      {.queue_depth = 1024, .receive_depth = 1024, .device = place + ("@" + card.locator())}));
}

}  // namespace offpath::test
