#include "set_up.h"

#include "channel/ring_sends.h"
#include "doubles/doca/functions.h"
#include "doubles/verbs/cards.h"
#include "plain_card.h"
#include "transport/emu/card.h"

/// For the programs that have the real libibverbs.
[[gnu::weak]] void offpath::doubles::set_cards(const std::vector<Card>& /*cards*/) {
  throw Error("this program has no double of libibverbs");
}

namespace offpath::test {

std::unique_ptr<Endpoint> SetUp::open(bool is_near, std::size_t max_peers,
                                      std::size_t depth) const {
  EndpointOptions options = is_near ? near : far;
  options.max_peers = max_peers;
  options.queue_depth = depth;
  options.receive_depth = 256;
  std::unique_ptr<Endpoint> endpoint = open_endpoint(transport, options);
  return rings ? with_ring_sends(std::move(endpoint), options, 5000) : std::move(endpoint);
}

SetUp set_up(const std::string& name) {
  SetUp made{name.substr(0, name.find(':'))};
  // The two ends differ in all that they can, and neither is the first card.
  if (name.ends_with(":roce")) {
    doubles::set_cards(
        {{.name = "mlx5_0", .address = "198.51.100.9"},
         {.name = "mlx5_1", .address = "192.0.2.1", .mtu = 1024, .max_inline = 100},
         {.name = "mlx5_2", .address = "192.0.2.2", .v2_only = true, .max_reads = 4}});
    made.near.address = "192.0.2.1";
    made.far.address = "192.0.2.2";
  } else if (name.ends_with(":infiniband")) {
    doubles::set_cards(
        {{.name = "ib0", .lid = 3, .active = false},
         {.name = "ib1", .lid = 5, .needs_global_route = name == "rdma-ud:infiniband"},
         {.name = "ib2", .lid = 7, .mtu = name == "rdma:infiniband" ? 2048 : 4096}});
    made.near.device = "ib1";
    made.far.device = "ib2";
  } else if (made.transport == "doca-dma") {
    doubles::set_dma_functions({{"0000:03:00.1", "soc1", false, true},
                                {"0000:03:00.0", "soc-function"},
                                {"0000:03:00.0", "soc-busy", false, true, false},
                                {"0000:03:00.0", "soc0", false, true},
                                {"0000:3b:00.0", "host0", true, true}});
    made.near.device = "soc-function";
    made.far.device = "3b:00.0";
    made.rings = name != made.transport;
    made.notices_vanished_peer = !name.ends_with("from-host");
    if (name.ends_with("from-host")) std::swap(made.near, made.far);
  } else if (made.transport.starts_with("emu-")) {
    static const emu::Card card(plain_card());
    made.near.device = "soc@" + card.locator();
    made.far.device = "host@" + card.locator();
    made.rings = name != made.transport;
  } else if (made.transport == "dpdk-eth") {
    made.near.device = made.far.device = "net_ring0";
  }
  return made;
}

}  // namespace offpath::test
