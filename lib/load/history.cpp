/// Keys are independent, so each is checked alone. The check goes through the calls and returns in
/// order, and keeps every state that the key could be in. A write is placed only when a return
/// forces it, and a read as soon as it fits.

#include "load/history.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "system/failure.h"

namespace offpath {
namespace {

constexpr std::size_t kMostStates = 100'000;

class KeyCheck {
 public:
  /// Looking ahead keeps the states few, but then it may fail before the operation at fault.
  KeyCheck(const std::vector<const Operation*>& operations, bool looks_ahead) {
    for (const Operation* each : operations) {
      if (each->verb != Verb::get || !each->found) continue;
      Value& value = values_[each->value];
      if (looks_ahead) value.last_read_call = std::max(value.last_read_call, each->called);
    }
    for (const Operation* each : operations) {
      const auto read = values_.find(each->value);
      Value* value = read != values_.end() ? &read->second : &unread_;
      if (each->verb == Verb::put) ++value->puts;
      const bool is_present = each->verb == Verb::put || (each->verb == Verb::get && each->found);
      steps_.push_back({each, is_present ? value : nullptr});
    }
  }

  /// The first that has no place.
  const Operation* run() {
    std::vector<std::tuple<Nanos, bool, Step*>> events;
    for (Step& step : steps_) {
      events.emplace_back(step.operation->called, false, &step);
      events.emplace_back(step.operation->returned, true, &step);
    }
    std::ranges::sort(events);
    for (const auto& [time, is_return, step] : events) {
      is_return ? close(*step, time) : open(*step);
      if (states_.empty()) return step->operation;
    }
    return nullptr;
  }

 private:
  using Verb = Operation::Verb;

  struct Value {
    Nanos last_read_call = INT64_MIN;
    std::size_t puts = 0;
  };
  struct Step {
    const Operation* operation;
    /// What it leaves, or sees. Null if that is nothing.
    const Value* value;
    std::uint64_t bit = 0;

    [[nodiscard]] bool writes() const noexcept {
      return operation->verb == Verb::put || (operation->verb == Verb::remove && operation->found);
    }
  };
  /// The key's value, and which of the open steps have been placed.
  using State = std::pair<const Value*, std::uint64_t>;

  void open(Step& step) {
    if (open_.size() == kMostOverlapping) {
      fail("more than {} operations on the key \"{}\" overlap", kMostOverlapping,
           step.operation->key);
    }
    step.bit = std::uint64_t{1} << std::countr_one(taken_bits_);
    taken_bits_ |= step.bit;
    const auto by_return = [](const Step* each) { return each->operation->returned; };
    open_.insert(std::ranges::upper_bound(open_, by_return(&step), {}, by_return), &step);
    std::set<State> states;
    for (const State& state : states_) states.insert(with_reads(state));
    states_ = std::move(states);
  }

  void close(const Step& step, Nanos time) {
    std::set<State> seen = std::exchange(states_, {});
    for (std::vector<State> left(seen.begin(), seen.end()); !left.empty();) {
      const State state = left.back();
      left.pop_back();
      if ((state.second & step.bit) != 0) {
        states_.emplace(state.first, state.second & ~step.bit);
        continue;
      }
      for_each_successor(state, step, time, [&](const State& next) {
        if (seen.insert(next).second) left.push_back(next);
      });
      if (seen.size() > kMostStates) {
        fail("too many writes of the key \"{}\" overlap to decide", step.operation->key);
      }
    }
    std::erase(open_, &step);
    taken_bits_ &= ~step.bit;
  }

  template <class Visit>
  void for_each_successor(State state, const Step& closing, Nanos time, Visit visit) const {
    const auto [value, placed] = state;
    // A value that is written once must stay until all its readers have come.
    if (value != nullptr && value->puts == 1 && value->last_read_call > time) return;
    // Of writes that leave the same, only the one that returns first need be tried.
    std::set<const Value*> tried;
    const auto consider = [&, value = value, placed = placed](const Step& step) {
      if (!step.writes() || (placed & step.bit) != 0 || !tried.insert(step.value).second) return;
      if (step.value != nullptr || value != nullptr)
        visit(with_reads({step.value, placed | step.bit}));
    };
    consider(closing);
    for (const Step* step : open_) consider(*step);
  }

  [[nodiscard]] State with_reads(State state) const noexcept {
    for (const Step* step : open_) {
      if (!step->writes() && step->value == state.first) state.second |= step->bit;
    }
    return state;
  }

  /// Those that some Get has found. All others count as one.
  std::map<std::string_view, Value> values_;
  Value unread_;
  std::vector<Step> steps_;
  /// Called, and not yet returned; in the order of their returns.
  std::vector<const Step*> open_;
  std::uint64_t taken_bits_ = 0;
  std::set<State> states_{State{}};
};

std::string explain(const Operation& operation) {
  const std::string outcome = !operation.found                         ? "nothing"
                              : operation.verb == Operation::Verb::get ? '"' + operation.value + '"'
                                                                       : "a value";
  constexpr std::array kVerbs{"Get", "Put", "Delete"};
  const std::string ending =
      operation.verb == Operation::Verb::put ? "has no place" : "cannot have found " + outcome;
  return text("the history is not linearizable: client {}'s {} of \"{}\", from {} to {} ns, {}",
              operation.client, kVerbs[static_cast<std::size_t>(operation.verb)], operation.key,
              operation.called, operation.returned, ending);
}

}  // namespace

std::optional<std::string> find_violation(std::span<const Operation> history) {
  std::map<std::string_view, std::vector<const Operation*>> by_key;
  for (const Operation& each : history) by_key[each.key].push_back(&each);
  for (const auto& [key, operations] : by_key) {
    const Operation* misfit = KeyCheck(operations, true).run();
    if (misfit == nullptr) continue;
    try {
      return explain(*KeyCheck(operations, false).run());
    } catch (const Error&) {
      return explain(*misfit);
    }
  }
  return std::nullopt;
}

}  // namespace offpath
