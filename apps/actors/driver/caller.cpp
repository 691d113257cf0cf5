#include "driver/caller.h"

#include "load/loops.h"

namespace offpath::actor {
namespace {

constexpr unsigned kLaneBits = 12;
constexpr Nanos kAgainAfter = 200 * kMicrosecond;
constexpr Nanos kRepeatAfter = 3 * kSecond;

}  // namespace

Caller::Caller(Client& client, Script& script, std::size_t depth)
    : client_(client), script_(script), lanes_(depth), tags_(now()), last_success_(now()) {
  require_range("depth", depth, 1, 1U << kLaneBits);
  for (auto lane = static_cast<std::uint32_t>(depth); lane-- > 0;) free_.push_back(lane);
}

bool Caller::start(Script::Part part, Nanos stamp) {
  Lane& lane = lanes_[free_.back()];
  lane.request.part = part;
  if (!script_.compose(lane.request)) return false;
  lane.stamp = stamp;
  send(free_.back());
  free_.pop_back();
  ++issued_;
  return true;
}

void Caller::send(std::uint32_t number) {
  Lane& lane = lanes_[number];
  lane.tag = ++tags_ << kLaneBits | number;
  lane.sent = std::max(client_.time(), last_success_);
  std::memcpy(lane.request.bytes.data(), &lane.tag, sizeof lane.tag);
  client_.send(lane.request.to, lane.request.type, lane.request.bytes);
}

std::size_t Caller::listen() {
  stamps_.clear();
  std::size_t finished = 0;
  client_.poll([&](const Message& message) {
    Bytes front = message.bytes;
    const std::uint64_t tag = take<std::uint64_t>(front).value_or(0);
    const auto number = static_cast<std::uint32_t>(tag % (1U << kLaneBits));
    if (script_.overhear(message) || tag == 0 || number >= lanes_.size() ||
        lanes_[number].tag != tag) {
      return;
    }
    Lane& lane = lanes_[number];
    lane.tag = 0;
    if (script_.judge(message, lane.request) == Script::Verdict::again) {
      put_off_.emplace_back(client_.time() + kAgainAfter, number);
      return;
    }
    if (lane.stamp != 0) stamps_.push_back(lane.stamp);
    free_.push_back(number);
    ++finished;
  });
  if (finished > 0 || in_flight() == 0) last_success_ = client_.time();
  send_again();
  return finished;
}

void Caller::send_again() {
  const Nanos time = client_.time();
  for (; !put_off_.empty() && put_off_.front().first <= time; put_off_.pop_front()) {
    send(put_off_.front().second);
  }
  if (time < next_sweep_) return;
  next_sweep_ = time + kRepeatAfter / 4;
  if (time - last_success_ > client_.patience()) fail("no request has succeeded for a long time");
  for (std::uint32_t number = 0; number < lanes_.size(); ++number) {
    Lane& lane = lanes_[number];
    if (lane.tag != 0 && time - lane.sent > kRepeatAfter && script_.may_repeat(lane.request)) {
      send(number);
    }
  }
}

void Caller::play(Script::Part part) {
  for (bool has_more = true; has_more || in_flight() > 0; listen()) {
    while (has_more && ready()) has_more = start(part, 0);
  }
  script_.conclude(part);
}

Measurement Caller::measure_mix(const Schedule& schedule) {
  Team team(1, false);
  Team::Member member(team);
  Measurement result = measure(*this, schedule, member);
  while (in_flight() > 0) listen();
  result.issued = issued_;
  return result;
}

}  // namespace offpath::actor
