#include <algorithm>

#include "driver/script.h"
#include "load/keys.h"
#include "paxos/protocol.h"

namespace offpath::actor::paxos {
namespace {

/// A value begins with its record's number. A Put that is repeated thus does no harm.
class PaxosScript final : public Script {
 public:
  PaxosScript(const KeyMix& mix, std::size_t replicas)
      : mix_(mix), replicas_(replicas), zipf_(mix.keys, mix.skew), random_(mix.seed) {}

  bool compose(Request& request) override {
    std::uint64_t& done = request.part == Part::loading ? loaded_ : audited_;
    if (request.part != Part::mix && done == mix_.keys) return false;
    request.subject = request.part == Part::mix ? zipf_.draw(random_) : done++;
    const bool writes = request.part == Part::loading ||
                        (request.part == Part::mix && random_.fraction() < mix_.write_share);
    const Command command{
        .verb = writes ? Verb::put : Verb::get,
        .key_length = KeyNames::kShortest,
        .value_length = static_cast<std::uint16_t>(writes ? mix_.value_bytes : 0)};
    request.set(bytes_in(command), bytes_of(names_.of(request.subject)));
    request.bytes.resize(request.bytes.size() + command.value_length);
    if (writes) copy_to(bytes_in(request.subject), &request.bytes.end()[-command.value_length]);
    request.to = consensus_of(leader_);
    return true;
  }

  Verdict judge(const Message& message, Request& request) override {
    Bytes value = message.bytes;
    const Answer answer = take<Answer>(value).value_or(Answer{0, Outcome::invalid});
    if (answer.outcome == Outcome::not_leader || answer.outcome == Outcome::busy) {
      if (answer.outcome == Outcome::not_leader) leader_ = answer.leader % replicas_;
      request.to = consensus_of(leader_);
      ++tally["retries"];
      return Verdict::again;
    }
    const bool is_get = request.bytes.size() == sizeof(Command) + KeyNames::kShortest;
    if (answer.outcome != Outcome::done || value.size() != (is_get ? mix_.value_bytes : 0) ||
        (is_get && take<std::uint64_t>(value) != request.subject)) {
      fail("the store gave a wrong answer for record {}", request.subject);
    }
    if (message.from.group != 1) ++tally["led_elsewhere"];
    return Verdict::done;
  }

  bool may_repeat(Request& request) override {
    request.to = consensus_of(request.to.group % replicas_);
    return true;
  }

 private:
  KeyMix mix_;
  std::size_t replicas_;
  Zipf zipf_;
  SeededRandom random_;
  KeyNames names_{KeyNames::kShortest};
  std::size_t leader_ = 0;
  std::uint64_t loaded_ = 0;
  std::uint64_t audited_ = 0;
};

}  // namespace
}  // namespace offpath::actor::paxos

std::unique_ptr<offpath::actor::Script> offpath::actor::paxos_script(const KeyMix& mix,
                                                                     std::size_t replicas) {
  require_range("the size of a value", mix.value_bytes, 8, paxos::kLongestValue);
  require_range("the number of keys", mix.keys, 1, UINT32_MAX);
  require_range("the number of replicas", replicas, 1, paxos::kMostReplicas);
  return std::make_unique<paxos::PaxosScript>(mix, replicas);
}
