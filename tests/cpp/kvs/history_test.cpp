#include "load/history.h"

#include "side.h"

namespace offpath::kvs::test {
namespace {

using Verb = Operation::Verb;

/// Tries every order.
bool has_an_order(const std::vector<Operation>& left, const std::optional<std::string>& value) {
  for (std::size_t i = 0; i < left.size(); ++i) {
    const Operation& next = left[i];
    if (std::ranges::any_of(left,
                            [&](const auto& other) { return other.returned < next.called; }) ||
        (next.verb != Verb::put && next.found != value.has_value()) ||
        (next.verb == Verb::get && next.found && next.value != value)) {
      continue;
    }
    std::vector<Operation> rest = left;
    rest.erase(rest.begin() + static_cast<int>(i));
    if (has_an_order(rest, next.verb == Verb::get   ? value
                           : next.verb == Verb::put ? std::optional(next.value)
                                                    : std::nullopt)) {
      return true;
    }
  }
  return left.empty();
}

TEST(KvsHistory, IsJudgedAsByTryingEveryOrder) {
  SeededRandom random(1);
  int good = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<Operation> history(2 + random.next() % 6);
    for (Operation& each : history) {
      each = {0, std::array{Verb::get, Verb::put, Verb::put, Verb::remove}[random.next() % 4],
              "key", std::to_string(random.next() % 3), random.next() % 4 != 0};
      each.called = static_cast<Nanos>(random.next() % 12);
      each.returned = each.called + static_cast<Nanos>(random.next() % 10);
    }
    const bool expected = has_an_order(history, std::nullopt);
    ASSERT_EQ(!find_violation(history), expected) << "round " << round;
    good += expected ? 1 : 0;
  }
  EXPECT_NEAR(good, 1500, 900);
}

TEST(KvsHistory, NamesTheStaleRead) {
  const std::vector<Operation> history{{1, Verb::put, "k", "old", false, 0, 1},
                                       {1, Verb::put, "k", "new", false, 2, 3},
                                       {2, Verb::get, "other", "", false, 4, 5},
                                       {2, Verb::get, "k", "old", true, 4, 5}};
  EXPECT_THAT(find_violation(history),
              testing::Optional(testing::HasSubstr(
                  "client 2's Get of \"k\", from 4 to 5 ns, cannot have found \"old\"")));
}

TEST(KvsHistory, TakesManyOverlappingWritesUpToItsLimit) {
  std::vector<Operation> history;
  for (Nanos i = 0; i < 64; ++i) {
    history.push_back(
        {i, i % 4 == 0 ? Verb::remove : Verb::put, "k", std::to_string(i), true, i, 100 + i});
  }
  EXPECT_EQ(find_violation(history), std::nullopt);
  history.push_back(history.back());
  EXPECT_THAT([&] { find_violation(history); }, offpath::test::fails_with("more than 64"));
}

}  // namespace
}  // namespace offpath::kvs::test
