#include "pool/gateway.h"

namespace offpath::pool {
namespace {

/// While a replica has more changes than this to catch up with, no new ones are fetched.
constexpr std::size_t kMostBacklog = 65'536;

const TrafficOptions& fitting(const TrafficOptions& traffic, const Blueprint& blueprint) {
  const Input::Kind kind = traffic.input.kind;
  if (kind != Input::Kind::frames && (kind == Input::Kind::socket) != blueprint.takes_sockets()) {
    fail("{} takes {}", blueprint.recipe().name,
         blueprint.takes_sockets() ? "connections: give --listen" : "packets, and not --listen");
  }
  return traffic;
}

}  // namespace

Gateway::Gateway(Port& port, const Workshop& workshop, Recipe recipe, const TrafficOptions& traffic)
    : port_(port),
      blueprint_(workshop, std::move(recipe)),
      conveyor_(fitting(traffic, blueprint_)) {
  for (std::size_t stage = 0; stage < blueprint_.stages().size(); ++stage)
    lanes_.emplace_back(blueprint_, stage);
}

template <class Visit>
void Gateway::for_each_delegate(Visit visit) const {
  for (const Lane& lane : lanes_) {
    for (const auto& each : lane.delegates()) visit(*each);
  }
}

bool Gateway::is_settled() const noexcept { return std::ranges::all_of(lanes_, &Lane::is_settled); }

void Gateway::place(const Placement& placement) {
  if (has_ended_) return;
  require_range("the number of placed stages", placement.size(), lanes_.size(), lanes_.size());
  std::size_t count = 0;
  for (const auto& each : placement) count += each.size();
  require_range("the number of replicas", count, 0, kMostReplicas);
  for (std::size_t stage = 0; stage < lanes_.size(); ++stage) {
    lanes_[stage].want(placement[stage], [&](const Address& address) {
      // A newcomer takes over the entries of a writer that has gone, so that they stay few.
      std::array<bool, Store::kMostWriters> is_taken{true};
      for_each_delegate([&](const Delegate& each) { is_taken[each.writer()] = true; });
      const std::size_t writer = std::ranges::find(is_taken, false) - is_taken.begin();
      if (writer == is_taken.size()) fail("too many replicas are still leaving");
      return std::make_unique<Delegate>(port_, blueprint_, address, stage, writer);
    });
  }
}

void Gateway::take_answer(const Message& answer, Nanos time) noexcept try {
  for (Lane& lane : lanes_) {
    for (const auto& each : lane.delegates()) {
      if (each->peer() == answer.peer) return take_news(lane, *each, answer, time);
    }
  }
} catch (const std::exception& error) {
  give_up(error.what());
}

void Gateway::take_news(Lane& lane, Delegate& delegate, const Message& answer, Nanos time) {
  Store& store = blueprint_.store();
  changes_.clear();
  const Delegate::News news = delegate.take_answer(answer, changes_, time);
  if (news == Delegate::News::loss) return lane.note_loss(delegate);
  if (news == Delegate::News::opened && store.has_shared_tables()) {
    store.for_each([&](const Change& each) {
      if (store.is_shared(each.key)) delegate.tell(each, true);
    });
  }
  store.apply(changes_);
  for (const Change& each : changes_) spread(each, delegate.writer());
}

/// With full access the writer too hears of it, so that all see the writes in one order.
void Gateway::spread(const Change& change, std::uint32_t from) {
  if (!blueprint_.store().is_shared(change.key)) return;
  for_each_delegate([&](Delegate& each) {
    if (each.is_open() && (change.key.writer != from || each.writer() != from))
      each.tell(change, false);
  });
}

void Gateway::tend(Nanos time) {
  const bool dials = dials_.beats(time);
  std::size_t backlog = 0;
  for_each_delegate([&](const Delegate& each) { backlog = std::max(backlog, each.backlog()); });
  const bool collects =
      (checkpoints_.beats(time) && backlog < kMostBacklog) || conveyor_.has_ended();
  if (collects) {
    changes_.clear();
    blueprint_.store().take_changes(changes_, SIZE_MAX);
    for (const Change& each : changes_) spread(each, 0);
  }
  bool is_drained = conveyor_.has_ended();
  for (Lane& lane : lanes_) {
    lane.tend();
    for (const auto& each : lane.delegates()) {
      if (dials) each->dial(time);
      each->talk(collects || lane.waits_for(*each), draft_);
      is_drained = is_drained && (each->is_drained() || !each->is_open());
    }
  }
  if (is_drained) leave();
}

bool Gateway::carry_bursts() {
  Fifo<Burst*>& bursts = conveyor_.bursts();
  for (std::size_t i = 0; i < bursts.size(); ++i) {
    Burst& burst = *bursts[i];
    for (; burst.stage < lanes_.size() && lanes_[burst.stage].carry(burst, draft_); ++burst.stage)
      burst.has_entered = false;
  }
  port_.channel().flush();
  std::size_t cores = 1;
  for (const Lane& lane : lanes_) cores += lane.active().size();
  const std::size_t before = bursts.size();
  while (!bursts.empty() && bursts.front()->stage == lanes_.size()) conveyor_.deliver(cores);
  return bursts.size() < before;
}

bool Gateway::step(Nanos time) noexcept try {
  if (has_ended_) return false;
  if (!has_begun_) {
    waits_until_ = waits_until_.value_or(time + 30 * kSecond);
    has_begun_ = is_settled() || time > *waits_until_;
  }
  const bool has_admitted = has_begun_ && conveyor_.admit(time);
  const bool has_delivered = carry_bursts();
  tend(time);
  return has_admitted || has_delivered || conveyor_.source().has_worked();
} catch (const std::exception& error) {
  give_up(error.what());
  return false;
}

void Gateway::give_up(const char* why) noexcept {
  failure_ = why;
  conveyor_.write_off();
  leave();
}

void Gateway::leave() noexcept {
  for (Lane& lane : lanes_) lane.dismiss();
  has_ended_ = true;
}

}  // namespace offpath::pool
