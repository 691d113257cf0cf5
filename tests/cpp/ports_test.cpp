#include "transport/rdma/ports.h"

#include <arpa/inet.h>

#include "side.h"
#include "transport/dpdk/device_name.h"

namespace offpath::rdma {
namespace {

using test::fails_with;

Gid gid(int index, const char* address, bool roce_v2) {
  Gid made{.index = index, .roce_v2 = roce_v2};
  EXPECT_EQ(inet_pton(AF_INET6, address, made.bytes.data()), 1);
  return made;
}

/// As mlx5 lists them: link-local first, and RoCE v1 before v2.
Port roce(const char* device, const std::string& address) {
  const std::string mapped = "::ffff:" + address;
  return {.device = device,
          .active = true,
          .gids = {gid(0, "fe80::1", false), gid(1, "fe80::1", true), gid(2, mapped.c_str(), false),
                   gid(3, mapped.c_str(), true)}};
}

Port infiniband(const char* device) {
  return {.device = device, .active = true, .ethernet = false, .gids = {gid(0, "fe80::2", false)}};
}

TEST(ChoosePort, TakesTheRoceV2GidOfTheAddress) {
  const std::vector ports{roce("mlx5_0", "192.0.2.1"), roce("mlx5_1", "198.51.100.1")};
  const Attachment chosen = choose_port(ports, {.address = "198.51.100.1"});
  EXPECT_EQ(chosen.port.device, "mlx5_1");
  EXPECT_EQ(chosen.gid.index, 3);
  EXPECT_EQ(choose_port(ports, {.device = "mlx5_0"}).gid.index, 3);
  EXPECT_EQ(choose_port(ports, {.device = "mlx5_0", .gid_index = 2}).gid.index, 2);
}

TEST(ChoosePort, NeverTakesTheFirstOfSeveral) {
  std::vector ports{roce("mlx5_0", "192.0.2.1"), roce("mlx5_1", "198.51.100.1")};
  EXPECT_THAT([&] { choose_port(ports, {}); }, fails_with("several RDMA ports"));
  ports[0].active = false;
  EXPECT_EQ(choose_port(ports, {}).port.device, "mlx5_1");
}

TEST(ChoosePort, SaysWhatTheMachineHasWhenNothingFits) {
  std::vector ports{roce("mlx5_0", "192.0.2.1")};
  EXPECT_THAT([&] { choose_port(ports, {.address = "203.0.113.1"}); }, fails_with("192.0.2.1"));
  EXPECT_THAT([&] { choose_port(ports, {.gid_index = 7}); }, fails_with("GID index 7"));
  EXPECT_THAT([&] { choose_port({}, {}); }, fails_with("no RDMA device"));
  ports[0].active = false;
  EXPECT_THAT([&] { choose_port(ports, {}); }, fails_with("down"));
}

TEST(ChoosePort, UsesInfiniBandUnlessTheAddressIsThatOfARocePort) {
  std::vector ports{infiniband("mlx5_0"), roce("mlx5_1", "192.0.2.1")};
  EXPECT_EQ(choose_port(ports, {.address = "203.0.113.1"}).port.device, "mlx5_0");
  EXPECT_EQ(choose_port(ports, {.address = "192.0.2.1"}).port.device, "mlx5_1");
  ports[1].active = false;
  EXPECT_THROW(choose_port(ports, {.address = "192.0.2.1"}), Error);
}

TEST(ModelName, ComesFromTheVendorAndThePart) {
  EXPECT_EQ(model_name(0x02c9, 41686, "mlx5_0"), "bluefield-2");
  EXPECT_EQ(model_name(0x02c9, 41692, "mlx5_2"), "bluefield-3");
  EXPECT_EQ(model_name(0x8086, 41686, "irdma0"), "unknown");
  EXPECT_EQ(model_name(0xffffff, 0, "renamed"), "rxe");
}

TEST(DpdkNames, FindScalableFunctionsAndShortPciAddresses) {
  EXPECT_TRUE(dpdk::names_device("auxiliary:mlx5_core.sf.2,dv_flow_en=1", "mlx5_core.sf.2"));
  EXPECT_TRUE(dpdk::names_device("3B:00.0", "0000:3b:00.0"));
  EXPECT_FALSE(dpdk::names_device("auxiliary:mlx5_core.sf.2", "mlx5_core.sf.21"));
  EXPECT_FALSE(dpdk::names_device("3b:00.0", "0001:3b:00.0"));
}

}  // namespace
}  // namespace offpath::rdma
