#include "paxos/leader.h"

#include <algorithm>
#include <utility>

namespace offpath::actor::paxos {

using Follower = Leadership::Follower;

void Leader::begin() {
  own_ = {.inherited = ledger_.last()};
  for (Leadership::Queue* queue : {&own_.writes, &own_.gets, &own_.confirming}) {
    queue->object = context_.allocate(kBatchBytes);
  }
  for_each_other(context_, settings_, [&](std::size_t replica) { send(replica, 0); });
  advance();
}

void Leader::end(std::uint32_t next_leader) {
  for (Leadership::Queue* queue : {&own_.confirming, &own_.gets, &own_.writes}) {
    for_each_item<Command>(commands_in(*queue), [&](const Command& command, Bytes) {
      answer(context_, command, Outcome::not_leader, {}, next_leader);
    });
    replace(context_, queue->object);
  }
}

Bytes Leader::commands_in(const Leadership::Queue& queue) const {
  return context_.bytes(queue.object).first(std::min(queue.size, kBatchBytes));
}

std::uint64_t Leader::of_majority(std::uint64_t own, std::uint64_t Follower::*field) const {
  std::array<std::uint64_t, kMostReplicas> values{};
  values[context_.self().group - 1] = own;
  for_each_other(context_, settings_, [&](std::size_t i) { values[i] = own_.followers[i].*field; });
  const auto nth = values.begin() + settings_.replicas / 2;
  std::ranges::nth_element(values, nth, std::greater());
  return *nth;
}

void Leader::on_command(const Command& command, Bytes rest) {
  const bool is_get = command.verb == Verb::get;
  Leadership::Queue& queue = is_get ? own_.gets : own_.writes;
  if (queue.size + sizeof command + rest.size() > kBatchBytes && (is_get || !propose())) {
    return answer(context_, command, Outcome::busy);
  }
  for (const Bytes part : {bytes_in(command), rest}) {
    copy_to(part, context_.bytes(queue.object).data() + queue.size);
    queue.size += part.size();
  }
  is_get ? serve_gets() : advance();
}

bool Leader::propose() {
  if (own_.writes.size == 0 || ledger_.last() >= ledger_.chosen() + kWindow ||
      !ledger_.has_room()) {
    return false;
  }
  ledger_.accept_next(context_, object_from(context_, commands_in(own_.writes)));
  own_.writes.size = 0;
  return true;
}

void Leader::advance() {
  for (const Index end =
           std::min(of_majority(ledger_.durable(), &Follower::durable), ledger_.last());
       ledger_.chosen() < end;) {
    const Index next = ledger_.chosen() + 1;
    ledger_.choose(context_, next);
    for_each_item<Command>(
        context_.bytes(ledger_.slot(context_, next).batch),
        [&](const Command& its, Bytes) { answer(context_, its, Outcome::done); });
  }
  if (ledger_.last() == ledger_.chosen()) propose();
  for_each_other(context_, settings_, [&](std::size_t replica) {
    Follower& its = own_.followers[replica];
    while (its.next > ledger_.base() &&
           its.next <= std::min(ledger_.last(), its.durable + kWindow)) {
      send(replica, its.next++);
    }
  });
  serve_gets();
}

void Leader::serve_gets() {
  for (;;) {
    if (own_.confirming.size > 0) {
      const bool is_confirmed = of_majority(own_.round, &Follower::round) >= own_.round;
      if ((!is_confirmed && settings_.confirms_reads) || ledger_.chosen() < own_.inherited) return;
      hand_over(context_, kMemtable, Type::gets, commands_in(own_.confirming));
      own_.confirming.size = 0;
    }
    if (own_.gets.size == 0) return;
    std::swap(own_.gets, own_.confirming);
    ++own_.round;
    for_each_other(context_, settings_, [&](std::size_t replica) {
      // One that is silent hears of it at the next tick.
      if (own_.followers[replica].silent_ticks <= 1) send(replica, 0);
    });
  }
}

void Leader::send(std::size_t replica, Index index) {
  post(context_, consensus_of(replica), Type::accept,
       Accept{ledger_.promised(), index, ledger_.chosen(), own_.round, ledger_.base()},
       index == 0 ? Bytes() : context_.bytes(ledger_.slot(context_, index).batch));
}

void Leader::on_ack(std::size_t replica, const Ack& ack) {
  Follower& its = own_.followers[replica];
  its.silent_ticks = 0;
  // After a restart it has matched less than before.
  its.next = ack.matched < its.matched ? ack.matched + 1 : std::max(its.next, ack.matched + 1);
  its.matched = ack.matched;
  its.durable = ack.durable;
  its.round = std::max(its.round, std::min(ack.round, own_.round));
  advance();
}

bool Leader::on_tick(std::uint64_t patience) {
  std::size_t heard = 1;
  for_each_other(context_, settings_, [&](std::size_t replica) {
    Follower& its = own_.followers[replica];
    // It answers, and yet gets no further: what was sent has been lost.
    const bool is_stuck = std::exchange(its.matched_at_last_tick, its.matched) == its.matched;
    if (is_stuck && its.silent_ticks == 0 && its.next != 0) its.next = its.matched + 1;
    heard += its.silent_ticks++ < patience ? 1 : 0;
    send(replica, 0);
  });
  advance();
  return 2 * heard > settings_.replicas;
}

}  // namespace offpath::actor::paxos
