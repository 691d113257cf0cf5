#include "actor/roster.h"

#include <algorithm>

namespace offpath::actor {
namespace {

using Where = Claim::Where;

constexpr std::string_view kLost = "it was lost with its SoC";

Claim claim_of(const Cell& cell, Where where) noexcept {
  const auto quota = static_cast<std::uint32_t>(cell.options.quota_bytes / 4);
  return {cell.id.number, where,
          (quota & ~3U) | (cell.options.blocks ? 2U : 0U) | (cell.options.restarts ? 1U : 0U),
          cell.state_bytes};
}

}  // namespace

bool Roster::has_restarting() const noexcept {
  return std::ranges::any_of(directory_.cells(), [](Cell* cell) { return cell->options.restarts; });
}

bool Roster::has_away() const noexcept {
  return std::ranges::any_of(directory_.cells(), [](Cell* it) { return it->is(Residence::away); });
}

std::vector<Claim> Roster::read_claims(Bytes bytes) const {
  std::vector<Claim> claims;
  std::vector<bool> is_claimed(kMaxNumber + 1);
  while (!bytes.empty()) {
    const Claim claim = claims.emplace_back(take_from<Claim>(bytes));
    const Cell* cell = claim.number != 0 ? directory_.find(claim.number) : nullptr;
    if (cell == nullptr || is_claimed[claim.number]) {
      fail("only one of the host and the SoC has an actor {}", claim.number);
    }
    is_claimed[claim.number] = true;
    const Claim own = claim_of(*cell, claim.where);
    if (claim.traits != own.traits || claim.state_bytes != own.state_bytes ||
        (claim.where >= Where::soc && !cell->can_move())) {
      fail("the host and the SoC differ in the State, quota_bytes, blocks or restarts of {}",
           name_of(*cell));
    }
  }
  for (const Cell* cell : directory_.cells()) {
    if (!is_claimed[cell->id.number])
      fail("only one of the host and the SoC has {}", name_of(*cell));
  }
  return claims;
}

void Roster::say_hello(FrameQueue& queue) const {
  std::vector<Claim> claims;
  for (const Cell* cell : directory_.cells()) {
    claims.push_back(claim_of(*cell, cell->is(Residence::here) ? Where::soc : Where::nowhere));
  }
  signal(queue, Signal::hello, {}, std::as_bytes(std::span(claims)));
}

void Roster::decide(Bytes hello, FrameQueue& queue, Nanos time) {
  std::vector<Claim> claims = read_claims(hello);
  FrameQueue mail;
  for (Claim& claim : claims) {
    Cell& cell = *directory_.find(claim.number);
    const bool is_on_soc = claim.where == Where::soc;
    if (cell.is(Residence::away) && !is_on_soc) directory_.stop(cell, kLost);
    if (cell.is(Residence::unborn)) {
      if (is_on_soc || (cell.can_move() && cell.options.first == Place::soc)) {
        directory_.evict(cell, Residence::away, &mail);
      } else {
        directory_.begin(cell, time);
      }
    }
    claim.where = cell.is(Residence::stopped) ? Where::nowhere
                  : !cell.is(Residence::away) ? Where::host
                  : is_on_soc                 ? Where::soc
                                              : Where::starts_on_soc;
  }
  signal(queue, Signal::roster, {}, std::as_bytes(std::span(claims)));
  queue.append(mail.bytes());
}

void Roster::obey(Bytes roster, FrameQueue& queue, Nanos time) {
  for (const Claim& claim : read_claims(roster)) {
    Cell& cell = *directory_.find(claim.number);
    if (claim.where == Where::soc && cell.is(Residence::here)) continue;
    // One whose handler still runs can only be stopped.
    const bool is_quiet = Directory::pause(cell);
    const bool was_here = cell.is(Residence::paused);
    if (!is_quiet || claim.where == Where::nowhere || claim.where == Where::soc) {
      directory_.stop(cell, "the host has given it up");
      if (claim.where > Where::host) signal(queue, Signal::stopped, cell.id);
    } else if (claim.where == Where::host) {
      if (was_here) directory_.report(Report::Kind::restarted, cell, "has begun anew on the host");
      directory_.evict(cell, Residence::away, &queue);
    } else {
      if (was_here) directory_.evict(cell, Residence::unborn, nullptr);
      directory_.begin(cell, time);
    }
  }
}

void Roster::begin_alone(Nanos time) {
  for (Cell* cell : directory_.cells()) {
    if (cell->is(Residence::unborn)) directory_.begin(*cell, time);
  }
}

void Roster::give_up_those_away() {
  for (Cell* cell : directory_.cells()) {
    if (cell->is(Residence::away)) directory_.stop(*cell, kLost);
  }
}

bool Roster::withdraw_restarting() {
  const auto restarts = [](const Cell* cell) {
    return cell->options.restarts && !cell->is(Residence::stopped);
  };
  bool are_quiet = true;
  for (Cell* cell : directory_.cells()) are_quiet &= !restarts(cell) || Directory::pause(*cell);
  if (!are_quiet) return false;
  for (Cell* cell : directory_.cells()) {
    if (!restarts(cell)) continue;
    directory_.evict(*cell, Residence::unborn, nullptr);
    if (cell->state_bytes == 0) cell->behaviour.reset();
    if (directory_.place() == Place::host) {
      directory_.report(Report::Kind::restarted, *cell, "starts anew, since the SoC was lost");
    }
  }
  return true;
}

}  // namespace offpath::actor
