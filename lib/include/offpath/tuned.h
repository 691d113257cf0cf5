/// Reads and writes that apply tuning by themselves: the transport for their size, segments,
/// batches and a rate budget. `offpath/plan_tuning.hpp` takes the rules from a plan.
#pragma once

#include "offpath/transport.h"

namespace offpath {

/// One way to a peer's region. All ways of a `Tuned` join the same two buffers.
struct TransferWay {
  /// As the rules name it. `emu-rdma` and `rdma` stand for each other, as do the two DMAs.
  std::string transport;
  /// It must outlive the `Tuned`, which takes all its completions.
  Endpoint* endpoint = nullptr;
  PeerId peer = 0;
  Region local{};
  RemoteRegion remote{};
};

/// How to make transfers of up to some size. 0 stands for no limit.
struct TransferRule {
  OpCode op = OpCode::read;
  /// An op's rule with the highest also takes all that are larger.
  std::uint64_t up_to_bytes = 0;
  /// If there is no such way, the first is used.
  std::string transport{};
  std::uint64_t segment_bytes = 0;
  /// Pieces for each post, and in flight.
  std::uint32_t batch = 0;
  std::uint32_t depth = 0;
  /// Shared by the rules of one op and way. To reach it, poll at least every 2 ms.
  double budget_bytes_per_s = 0;
};

struct Transfer {
  std::uint64_t local_offset = 0;
  std::uint64_t remote_offset = 0;
  std::uint64_t bytes = 0;
  /// Comes back in the result.
  std::uint64_t tag = 0;
};

struct TransferResult {
  std::uint64_t tag = 0;
  /// `Status::invalid` if it is empty or outside a region; else that of its first piece to fail.
  Status status = Status::ok;
};

/// One thread's transfers to one peer. They start and finish in any order, so none may overlap
/// another that is unfinished. After construction nothing locks, allocates, blocks or throws.
class Tuned {
 public:
  Tuned() = default;
  Tuned(const Tuned&) = delete;
  Tuned& operator=(const Tuned&) = delete;
  virtual ~Tuned() = default;

  /// Both are false if `capacity` transfers are unfinished. One may wait for the rest of its batch
  /// until the next `poll`.
  virtual bool read(const Transfer& transfer) noexcept = 0;
  virtual bool write(const Transfer& transfer) noexcept = 0;

  /// Posts what waits, fills `out` with finished transfers and returns how many.
  virtual std::size_t poll(std::span<TransferResult> out) noexcept = 0;
};

/// Throws `Error` if there is no way, one cannot read and write, or two share an endpoint.
std::unique_ptr<Tuned> tune(std::span<const TransferWay> ways, std::span<const TransferRule> rules,
                            std::size_t capacity = 1024);

}  // namespace offpath
