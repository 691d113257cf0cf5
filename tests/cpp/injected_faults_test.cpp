/// The unchanged transports on doubles that fail, and what they ask of DOCA.

#include <set>

#include "doubles/doca/functions.h"
#include "on_doubles.h"
#include "set_up.h"
#include "side.h"

namespace offpath::test {
namespace {

class InjectedFaults : public OnDoubles {
 protected:
  /// Writes `count` pieces of a region, in batches, and returns whether all succeeded.
  static bool write_pieces(const test::SetUp& ends, std::size_t count, std::size_t size) {
    Side near(ends.open(true, 1, 16));
    Side far(ends.open(false, 1, 16));
    const PeerId peer = connect(near, far).first;
    const Region source = near.region(count * size, {}, 3);
    const Region theirs = far.region(count * size, kAllAccess);
    const RemoteRegion remote = near.endpoint->import_region(peer, theirs.descriptor);
    std::vector<Op> ops;
    for (std::size_t i = 0; i < count; ++i) {
      ops.push_back({OpCode::write, i % 8 != 7, false, peer, i, source.segment(i * size, size),
                     remote.address + i * size, remote.key});
    }
    std::span<const Op> left(ops);
    EXPECT_TRUE(poll_until({&near, &far}, [&] {
      if (near.ops.size() == count - left.size()) left = left.subspan(near.endpoint->post(left));
      return near.ops.size() == count;
    }));
    std::set<std::uint64_t> tags;
    bool all_ok = true;
    for (const Completion& done : near.ops) {
      tags.insert(done.tag);
      all_ok = all_ok && done.status == Status::ok;
      EXPECT_TRUE(done.status != Status::ok || same(theirs.bytes.subspan(done.tag * size, size),
                                                    source.bytes.subspan(done.tag * size, size)));
    }
    EXPECT_EQ(tags.size(), count);
    if (all_ok) return true;
    EXPECT_TRUE(poll_until({&near}, [&] { return near.ends.size() == 1; }));
    EXPECT_THAT(near.ends.at(0).status, testing::AnyOf(Status::peer_lost, Status::local_error));
    return false;
  }
};

TEST_F(InjectedFaults, EveryOpCompletesOnceAndNothingLeaks) {
  for (const char* name : {"rdma:roce", "doca-dma"}) {
    const test::SetUp ends = set_up(name);
    std::map<std::string, int> endings;
    for (std::uint64_t seed = 1; seed <= 100; ++seed) {
      SCOPED_TRACE(text("{} seed {}", name, seed));
      doubles::set_faults({seed, 0.01, 0.015});
      try {
        ++endings[write_pieces(ends, 40, seed % 10 == 0 ? 90'000 : 100) ? "done" : "op failed"];
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("cannot "));
        ++endings["set-up failed"];
      }
    }
    EXPECT_EQ(endings.size(), 3);
  }
}

TEST_F(InjectedFaults, DmaReusesTasksAndBuffersAndRingsOneDoorbellPerBatch) {
  doubles::dma_counts() = {};
  ASSERT_TRUE(write_pieces(set_up("doca-dma"), 160, 100));
  const doubles::DmaCounts counts = doubles::dma_counts();
  EXPECT_EQ(counts.submits, 160);
  EXPECT_EQ(counts.tasks_allocated, 16);
  EXPECT_EQ(counts.buffers_taken, 32);
  // Stopping the context flushes once more.
  EXPECT_EQ(counts.doorbells, 10 + 1);
}

TEST_F(InjectedFaults, ASendThroughRingsIsSubmittedByThePost) {
  const test::SetUp ends = set_up("doca-dma:rings-from-soc");
  Side soc(ends.open(true, 1, 16));
  Side host(ends.open(false, 1, 16));
  const PeerId peer = connect(soc, host).first;
  doubles::dma_counts() = {};
  soc.post({.peer = peer});
  EXPECT_EQ(doubles::dma_counts().submits, 1);
}

TEST_F(InjectedFaults, ADmaDeviceIsNeverGuessedAndAMisfitIsNamed) {
  set_up("doca-dma");
  const auto open = [](const char* device) {
    return open_endpoint("doca-dma", {.device = device});
  };
  EXPECT_THAT([&] { open(""); }, fails_with("several DOCA devices"));
  EXPECT_THAT([&] { open("ff:00.0"); }, fails_with("0000:3b:00.0 (host0)"));
  EXPECT_THAT([&] { open("host0")->accept(open("host0")->offer().blob); }, fails_with("its host"));
  EXPECT_THAT([&] { Side(open("soc0")).region(8, kAllAccess); }, fails_with("only the host's"));
  doubles::set_dma_functions({{"0000:3b:00.0", "mlx5_0"}});
  EXPECT_THAT([&] { open(""); }, fails_with("DPU mode"));
}

}  // namespace
}  // namespace offpath::test
