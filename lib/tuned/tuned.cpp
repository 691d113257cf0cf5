#include "offpath/tuned.h"

#include <algorithm>
#include <array>
#include <limits>

#include "system/failure.h"
#include "system/fifo.h"
#include "transport/model_clock.h"

namespace offpath {
namespace {

constexpr std::size_t kLongestBatch = 256;
constexpr std::size_t kMostTransfers = 1U << 20U;
/// How much of a budget may be caught up with: after a pause, and when a late poll left pieces
/// waiting.
constexpr double kBurst = 20 * kMicrosecond;
constexpr double kLatePoll = 2 * kMillisecond;
/// Within a budget, a larger piece would hold the link at its full rate for long.
constexpr std::uint64_t kLargestPacedPiece = 256U << 10U;

std::string_view real_name(std::string_view transport) noexcept {
  return transport == "emu-rdma" ? "rdma" : transport == "emu-dma" ? "doca-dma" : transport;
}

template <class T>
T limit_or(T limit, T none) noexcept {
  return limit > 0 ? std::min(limit, none) : none;
}

class TunedTransfers final : public Tuned {
 public:
  TunedTransfers(std::span<const TransferWay> ways, std::span<const TransferRule> rules,
                 std::size_t capacity)
      : slots_(capacity), free_(capacity), finished_(capacity) {
    for (const TransferWay& each : ways) ways_.push_back({each, PollerClock(*each.endpoint)});
    for (const TransferRule& rule : rules) add_queue(rule, capacity);
    for (const OpCode op : {OpCode::read, OpCode::write}) {
      if (std::ranges::count(rules, op, &TransferRule::op) == 0) add_queue({.op = op}, capacity);
    }
    std::ranges::stable_sort(queues_, {}, &Queue::up_to_bytes);
    for (std::uint32_t slot = 0; slot < capacity; ++slot) free_.push(slot);
  }

  bool read(const Transfer& transfer) noexcept override { return start(OpCode::read, transfer); }
  bool write(const Transfer& transfer) noexcept override { return start(OpCode::write, transfer); }

  std::size_t poll(std::span<TransferResult> out) noexcept override {
    // Those that share a budget take turns at going first.
    ++first_queue_;
    for (std::size_t i = 0; i < queues_.size(); ++i) {
      Queue& queue = queues_[(first_queue_ + i) % queues_.size()];
      while (post_batch(queue)) {
      }
    }
    for (Way& way : ways_) reap(way);
    std::size_t count = 0;
    for (; count < out.size() && !finished_.empty(); ++count) {
      const std::uint32_t slot = finished_.pop();
      out[count] = {slots_[slot].transfer.tag, slots_[slot].status};
      free_.push(slot);
    }
    return count;
  }

 private:
  struct Way : TransferWay {
    PollerClock clock;
    /// For reads and for writes: when the budget allows the next piece.
    std::array<double, 2> allowed_at{};
    std::size_t unfinished = 0;
  };

  struct Queue {
    OpCode op;
    std::uint64_t up_to_bytes;
    Way* way;
    std::uint64_t piece_bytes;
    std::size_t batch;
    std::size_t depth;
    double ns_per_byte;
    /// Slots with pieces that are not yet posted.
    Fifo<std::uint32_t> waiting;
    std::size_t in_flight = 0;
  };

  struct Slot {
    Transfer transfer;
    Queue* queue = nullptr;
    std::uint64_t posted_bytes = 0;
    std::uint32_t in_flight = 0;
    Status status = Status::ok;
  };

  void add_queue(const TransferRule& rule, std::size_t capacity) {
    if (rule.op != OpCode::read && rule.op != OpCode::write) fail("a rule is for reads or writes");
    const auto named = std::ranges::find(ways_, real_name(rule.transport),
                                         [](const Way& way) { return real_name(way.transport); });
    Way& way = named == ways_.end() ? ways_.front() : *named;
    const bool is_paced = rule.budget_bytes_per_s > 0;
    const std::uint64_t largest = way.endpoint->capabilities().max_op_bytes;
    const std::uint64_t piece = limit_or(rule.segment_bytes, largest);
    const auto depth = limit_or<std::size_t>(rule.depth, kMostTransfers);
    queues_.push_back(
        {rule.op, limit_or(rule.up_to_bytes, std::numeric_limits<std::uint64_t>::max()), &way,
         is_paced ? std::min(piece, kLargestPacedPiece) : piece,
         std::clamp<std::size_t>(rule.batch, 1, std::min(depth, kLongestBatch)), depth,
         is_paced ? kSecond / rule.budget_bytes_per_s : 0, Fifo<std::uint32_t>(capacity)});
  }

  [[nodiscard]] bool is_backlogged(const Way& way, OpCode op) const noexcept {
    return std::ranges::any_of(queues_, [&](const Queue& each) {
      return each.way == &way && each.op == op && !each.waiting.empty();
    });
  }

  bool start(OpCode op, const Transfer& transfer) noexcept {
    if (free_.empty()) return false;
    Queue* queue = nullptr;
    for (Queue& each : queues_) {
      if (each.op == op && (queue == nullptr || queue->up_to_bytes < transfer.bytes)) queue = &each;
    }
    const auto fits = [&](std::uint64_t offset, std::uint64_t size) {
      return transfer.bytes > 0 && offset <= size && transfer.bytes <= size - offset;
    };
    const std::uint32_t slot = free_.pop();
    slots_[slot] = {transfer, queue};
    if (queue == nullptr || !fits(transfer.local_offset, queue->way->local.bytes.size()) ||
        !fits(transfer.remote_offset, queue->way->remote.size)) {
      slots_[slot].status = Status::invalid;
      finished_.push(slot);
      return true;
    }
    if (queue->ns_per_byte > 0 && !is_backlogged(*queue->way, op)) {
      double& allowed_at = queue->way->allowed_at[op == OpCode::write ? 1 : 0];
      allowed_at = std::max(allowed_at, static_cast<double>(queue->way->clock.now()) - kBurst);
    }
    ++queue->way->unfinished;
    queue->waiting.push(slot);
    if (queue->waiting.size() >= queue->batch) post_batch(*queue);
    return true;
  }

  /// The next pieces, as far as depth and budget allow.
  std::span<const Op> stage(Queue& queue, double allowed_at, double now) noexcept {
    const Way& way = *queue.way;
    const std::size_t most = std::min(queue.batch, queue.depth - queue.in_flight);
    std::size_t count = 0;
    for (std::size_t place = 0; place < queue.waiting.size() && count < most; ++place) {
      const Slot& slot = slots_[queue.waiting[place]];
      for (std::uint64_t done = slot.posted_bytes; done < slot.transfer.bytes && count < most;) {
        if (allowed_at > now) return {ops_.data(), count};
        const std::uint64_t bytes = std::min(queue.piece_bytes, slot.transfer.bytes - done);
        ops_[count++] = {.code = queue.op,
                         .peer = way.peer,
                         .tag = queue.waiting[place],
                         .local = way.local.segment(slot.transfer.local_offset + done, bytes),
                         .remote_address = way.remote.address + slot.transfer.remote_offset + done,
                         .remote_key = way.remote.key};
        done += bytes;
        allowed_at += queue.ns_per_byte * static_cast<double>(bytes);
      }
    }
    return {ops_.data(), count};
  }

  /// True if another may follow at once.
  bool post_batch(Queue& queue) noexcept {
    if (queue.waiting.empty()) return false;
    // A deep queue waits for room for a whole batch, or batches would shrink to single pieces.
    if (queue.depth - queue.in_flight < queue.batch) return false;
    Way& way = *queue.way;
    double unpaced = 0;
    const bool is_paced = queue.ns_per_byte > 0;
    double& allowed_at = is_paced ? way.allowed_at[queue.op == OpCode::write ? 1 : 0] : unpaced;
    const auto now = static_cast<double>(is_paced ? way.clock.now() : 0);
    allowed_at = std::max(allowed_at, now - kLatePoll);
    const std::span<const Op> ops = stage(queue, allowed_at, now);
    const std::size_t posted = ops.empty() ? 0 : way.endpoint->post(ops);
    for (const Op& op : ops.first(posted)) {
      Slot& slot = slots_[op.tag];
      ++slot.in_flight;
      slot.posted_bytes += op.local.length;
      if (slot.posted_bytes == slot.transfer.bytes) queue.waiting.pop();
      allowed_at += queue.ns_per_byte * op.local.length;
    }
    queue.in_flight += posted;
    if (allowed_at > now) way.clock.set_alarm(static_cast<Nanos>(allowed_at) + 1);
    return posted == queue.batch;
  }

  void reap(Way& way) noexcept {
    // A model would wait for this thread to poll it.
    if (way.unfinished == 0 && way.clock.model() != nullptr) return way.clock.model()->rest();
    for (const Completion& each : std::span(completions_).first(way.endpoint->poll(completions_))) {
      if (each.event != Event::op) continue;
      Slot& slot = slots_[each.tag];
      --slot.queue->in_flight;
      if (slot.status == Status::ok) slot.status = each.status;
      if (--slot.in_flight > 0 || slot.posted_bytes < slot.transfer.bytes) continue;
      --way.unfinished;
      finished_.push(each.tag);
    }
  }

  std::vector<Way> ways_;
  /// By ascending size.
  std::vector<Queue> queues_;
  std::vector<Slot> slots_;
  Fifo<std::uint32_t> free_;
  Fifo<std::uint32_t> finished_;
  std::size_t first_queue_ = 0;
  std::array<Op, kLongestBatch> ops_;
  std::array<Completion, kLongestBatch> completions_;
};

}  // namespace

std::unique_ptr<Tuned> tune(std::span<const TransferWay> ways, std::span<const TransferRule> rules,
                            std::size_t capacity) {
  require_range("the number of ways", ways.size(), 1, 16);
  require_range("capacity", capacity, 1, kMostTransfers);
  for (const TransferWay& way : ways) {
    if (way.endpoint == nullptr || !way.endpoint->capabilities().one_sided) {
      fail("the way \"{}\" cannot read and write from this end", way.transport);
    }
    if (std::ranges::count(ways, way.endpoint, &TransferWay::endpoint) > 1) {
      fail("each way needs an endpoint of its own");
    }
  }
  return std::make_unique<TunedTransfers>(ways, rules, capacity);
}

}  // namespace offpath
