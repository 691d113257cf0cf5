#include <algorithm>

#include "driver/script.h"
#include "load/keys.h"
#include "transactions/messages.h"

namespace offpath::actor::transactions {
namespace {

constexpr std::int64_t kOpeningBalance = 1'000'000;

class TransferScript final : public Script {
 public:
  explicit TransferScript(const KeyMix& mix)
      : mix_(mix), zipf_(mix.keys, mix.skew), random_(mix.seed), opening_(mix.value_bytes) {
    copy_to(bytes_in(kOpeningBalance), opening_.data());
  }

  bool compose(Request& request) override {
    Packer steps;
    if (request.part == Part::mix) {
      transfer(steps);
    } else {
      const bool loads = request.part == Part::loading;
      std::uint64_t& next = loads ? loaded_ : audited_;
      for (const std::uint64_t end = std::min(next + kMostSteps, mix_.keys); next < end; ++next) {
        const Bytes value = loads ? opening_ : Bytes();
        steps.add(Step{next, loads ? Action::write : Action::read,
                       static_cast<std::uint32_t>(value.size())},
                  value);
      }
    }
    request.to = kCoordinator;
    request.set(bytes_in(std::uint64_t{0}), steps.bytes());
    return !steps.empty();
  }

  Verdict judge(const Message& message, Request& request) override {
    Bytes items = message.bytes;
    const Outcome outcome = take<Result>(items).value_or(Result{0, Outcome::invalid}).outcome;
    if (outcome == Outcome::invalid) fail("the coordinator did not understand a transaction");
    if (outcome == Outcome::conflict || outcome == Outcome::unavailable) {
      ++tally["retries"];
      return Verdict::again;
    }
    if (request.part != Part::audit) return Verdict::done;
    for_each_item<Item>(
        items, [&](const Item&, Bytes value) { total_ += take<std::uint64_t>(value).value_or(0); });
    return Verdict::done;
  }

  void conclude(Part part) override {
    if (part != Part::audit || total_ == mix_.keys * kOpeningBalance) return;
    fail("the accounts add up to {}, and began with {}", total_, mix_.keys * kOpeningBalance);
  }

 private:
  void transfer(Packer& steps) {
    std::array<std::uint64_t, 3> accounts{};
    for (auto next = accounts.begin(); next != accounts.end();) {
      *next = zipf_.draw(random_);
      if (std::find(accounts.begin(), next, *next) == next) ++next;
    }
    const auto amount = static_cast<std::int64_t>(1 + random_.next() % 100);
    steps.add(Step{accounts[0], Action::read});
    steps.add(Step{accounts[1], Action::add, 0, -amount});
    steps.add(Step{accounts[2], Action::add, 0, amount});
  }

  KeyMix mix_;
  Zipf zipf_;
  SeededRandom random_;
  std::vector<std::byte> opening_;
  std::uint64_t loaded_ = 0;
  std::uint64_t audited_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace
}  // namespace offpath::actor::transactions

std::unique_ptr<offpath::actor::Script> offpath::actor::transfer_script(const KeyMix& mix) {
  require_range("the size of a value", mix.value_bytes, 8, transactions::kLongestValue);
  require_range("the number of keys", mix.keys, 3, UINT32_MAX);
  return std::make_unique<transactions::TransferScript>(mix);
}
