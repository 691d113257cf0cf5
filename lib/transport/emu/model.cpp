#include "transport/emu/model.h"

#include <cmath>

#include "transport/op_rules.h"

namespace offpath::emu {
namespace {

constexpr std::uint32_t kChunkBytes = 16U << 10U;
/// With fewer ops unfinished, a flow's wait says nothing about its own backlog.
constexpr std::uint32_t kFewestForSlack = 4;
constexpr double kSlackPerWait = 0.25;
constexpr double kMostSlack = 20'000;

/// An atomic goes the way of a read.
std::size_t kind_of(OpCode op) noexcept { return is_atomic(op) ? 0 : static_cast<std::size_t>(op); }

std::size_t path_number(Place from, Place to) noexcept {
  return static_cast<std::size_t>(from) * kPlaceNames.size() + static_cast<std::size_t>(to);
}

}  // namespace

Flow::Flow(const CardSpec& spec, Place from, Place to, Engine engine, std::uint64_t name)
    : name_(name), path_(path_number(from, to)) {
  for (const OpCode op : {OpCode::read, OpCode::write, OpCode::send}) {
    routes_[kind_of(op)] = {route_of(spec, from, to, engine, op, false),
                            route_of(spec, from, to, engine, op, true)};
  }
  std::ranges::copy_if(spec.anomalies, std::back_inserter(anomalies_), [&](const Anomaly& each) {
    return each.from.value_or(from) == from && each.to.value_or(to) == to &&
           each.engine.value_or(engine) == engine;
  });
}

Model::Model(const CardSpec& spec)
    : window_(spec.link.window), lookahead_(spec.pcie.delay), free_(count_resources(spec)) {}

double Model::cost_of(const Request& request, const Flow& flow) const noexcept {
  double cost = 1;
  for (const Anomaly& each : flow.anomalies_) {
    if (each.beside && by_path_[path_number(each.beside->first, each.beside->second)] == 0)
      continue;
    if (each.op.value_or(request.op) == request.op && request.bytes > each.above_bytes &&
        request.bytes <= each.up_to_bytes && request.queue_pairs > each.above_queue_pairs &&
        request.batch > each.above_batch) {
      cost *= each.cost;
    }
  }
  return cost;
}

void Model::submit(const std::shared_ptr<Flow>& flow, const Request& request) {
  ++by_path_[flow->path_];
  ++flow->unfinished_;
  flow->waiting_.push_back(request);
  start_chunks(flow);
}

void Model::start_chunks(const std::shared_ptr<Flow>& flow) {
  while (!flow->waiting_.empty() && flow->bytes_under_way_ < window_) {
    const Request& request = flow->waiting_.front();
    const Route& route = flow->routes_[kind_of(request.op)][request.batch > 1 ? 1 : 0];
    const std::uint32_t bytes = std::min(request.bytes - flow->started_bytes_, kChunkBytes);
    // A route's first stage is only the doorbell's delay.
    const double due = request.time + route.front().delay;
    const double start = std::max(due, now_);
    const bool last = flow->started_bytes_ + bytes == request.bytes;
    schedule(start, {.flow = flow,
                     .stage = route.data() + 1,
                     .end = route.data() + route.size(),
                     .bytes = static_cast<double>(bytes),
                     .cost = cost_of(request, *flow),
                     .tail = start,
                     .waited = start - due,
                     .address = request.address + flow->started_bytes_,
                     .last = last});
    flow->bytes_under_way_ += bytes;
    flow->started_bytes_ = last ? 0 : flow->started_bytes_ + bytes;
    if (last) flow->waiting_.pop_front();
  }
}

void Model::schedule(double time, Chunk chunk) {
  if (unused_.empty()) {
    unused_.push_back(chunks_.size());
    chunks_.emplace_back();
  }
  chunks_[unused_.back()] = std::move(chunk);
  events_.emplace(time, unused_.back());
  unused_.pop_back();
}

std::optional<Outcome> Model::advance(double horizon) {
  while (!events_.empty() && events_.top().first <= horizon) {
    const auto [time, number] = events_.top();
    events_.pop();
    now_ = time;
    if (chunks_[number].stage != chunks_[number].end) {
      serve(number);
    } else if (const std::optional<Outcome> outcome = finish(number)) {
      return outcome;
    }
  }
  now_ = std::max(now_, horizon);
  return std::nullopt;
}

void Model::serve(std::uint32_t number) {
  Chunk& chunk = chunks_[number];
  const Stage& stage = *chunk.stage++;
  const double packets = std::max(std::ceil(chunk.bytes / stage.packet_bytes), 1.0);
  double busy = (stage.fixed + stage.per_byte * chunk.bytes + stage.per_packet * packets);
  busy *= chunk.cost;
  std::size_t resource = stage.resource;
  if (stage.banks > 0) resource += chunk.address / stage.bank_bytes % stage.banks;
  if (stage.reserve != kNoResource && std::max(now_, free_[stage.reserve]) < free_[resource]) {
    resource = stage.reserve;
    busy *= stage.reserve_cost;
  }
  const double start = std::max(now_, free_[resource]);
  free_[resource] = start + busy;
  chunk.waited += start - now_;
  const double served = std::max(chunk.tail, start + busy);
  chunk.tail = served + stage.delay;
  events_.emplace(chunk.stage == chunk.end ? chunk.tail : start + stage.delay, number);
  if (stage.arrival && chunk.last) schedule(served + *stage.arrival, {.flow = chunk.flow});
}

std::optional<Outcome> Model::finish(std::uint32_t number) {
  const Chunk chunk = std::move(chunks_[number]);
  unused_.push_back(number);
  Flow& flow = *chunk.flow;
  if (chunk.stage == nullptr) return Outcome{flow.name_, now_, true, 0};
  flow.bytes_under_way_ -= chunk.bytes;
  start_chunks(chunk.flow);
  if (!chunk.last) return std::nullopt;
  --by_path_[flow.path_];
  const bool backlogged = --flow.unfinished_ >= kFewestForSlack;
  return Outcome{flow.name_, now_, false,
                 backlogged ? std::min(chunk.waited * kSlackPerWait, kMostSlack) : 0};
}

}  // namespace offpath::emu
