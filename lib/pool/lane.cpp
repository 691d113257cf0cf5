#include "pool/lane.h"

namespace offpath::pool {
namespace {

bool holds(const std::vector<Delegate*>& some, const Delegate* one) noexcept {
  return std::ranges::find(some, one) != some.end();
}

}  // namespace

bool Lane::is_settled() const noexcept {
  return !is_held_ && active_ == wanted_ && delegates_.size() == wanted_.size() &&
         std::ranges::all_of(active_, &Delegate::is_ready);
}

void Lane::want(const std::vector<Address>& addresses,
                const std::function<std::unique_ptr<Delegate>(const Address&)>& make) {
  wanted_.clear();
  for (const Address& address : addresses) {
    const auto known = std::ranges::find_if(delegates_, [&](const auto& each) {
      return each->address().address == address.address && each->address().port == address.port;
    });
    Delegate* its =
        (known != delegates_.end() ? *known : delegates_.emplace_back(make(address))).get();
    if (!holds(wanted_, its)) wanted_.push_back(its);
  }
}

void Lane::note_loss(const Delegate& delegate) noexcept {
  if (std::erase(active_, &delegate) == 0) return;
  std::ranges::replace(owners_, &delegate, nullptr);
  is_held_ = true;
}

void Lane::dismiss() noexcept {
  wanted_.clear();
  active_.clear();
  delegates_.clear();
  is_held_ = false;
}

bool Lane::waits_for(const Delegate& delegate) const noexcept {
  return is_held_ || !holds(wanted_, &delegate);
}

void Lane::tend() {
  if (is_settled()) return;
  std::vector<Delegate*> ready;
  std::ranges::copy_if(wanted_, std::back_inserter(ready), [&](const Delegate* each) {
    return each->is_ready() || holds(active_, each);
  });
  is_held_ = is_held_ || ready != active_;
  // A flow moves only when its packets are back, and its state with them.
  if (is_held_ && (!flows() || std::ranges::all_of(active_, &Delegate::is_drained)))
    deal(std::move(ready));
  std::erase_if(delegates_, [&](const auto& each) {
    return !holds(wanted_, each.get()) && !holds(active_, each.get()) &&
           (each->is_drained() || !each->is_open());
  });
}

/// Evenly, and so that few buckets move.
void Lane::deal(std::vector<Delegate*> ready) {
  active_ = std::move(ready);
  is_held_ = false;
  const std::array before = owners_;
  std::map<Delegate*, std::size_t> counts;
  for (Delegate* each : active_) counts[each] = 0;
  for (Delegate*& owner : owners_) {
    const auto its = counts.find(owner);
    const bool stays = its != counts.end() && its->second < kBuckets / active_.size();
    stays ? void(++its->second) : void(owner = nullptr);
  }
  if (active_.empty()) return;
  for (Delegate*& owner : owners_) {
    if (owner != nullptr) continue;
    owner = *std::ranges::min_element(active_, {}, [&](Delegate* each) { return counts[each]; });
    ++counts[owner];
  }
  const std::optional<std::uint32_t> table = flows();
  if (!table) return;
  for (Delegate* each : active_) {
    Buckets kept{};
    for (std::size_t i = 0; i < kBuckets; ++i) kept[i] = owners_[i] == each;
    each->confine_to(kept);
  }
  blueprint_->store().for_each([&](const Change& each) {
    if (each.key.table != *table) return;
    const std::size_t bucket = each.key.bucket();
    if (owners_[bucket] != before[bucket]) owners_[bucket]->tell(each, true);
  });
}

bool Lane::carry(Burst& burst, Draft& draft) {
  if (burst.number == next_burst_ && !is_held_) {
    if (!std::exchange(burst.has_entered, true)) burst.unsent = burst.onward();
    fewest_ = std::min(fewest_, active_.size());
    if (active_.empty()) {
      run_here_ += std::popcount(burst.unsent);
      blueprint_->run(stage_, burst, std::exchange(burst.unsent, 0));
    } else {
      send(burst, draft);
    }
    if (burst.unsent == 0) ++next_burst_;
  }
  return burst.number < next_burst_ && burst.away == 0;
}

void Lane::send(Burst& burst, Draft& draft) noexcept {
  if (std::ranges::max(active_, {}, &Delegate::room)->room() == 0) return;
  if (active_.size() == 1) return active_[0]->send(burst, burst.unsent, draft);
  std::array<Mask, Store::kMostWriters> shares{};
  for_each_in(burst.unsent, [&](std::size_t i) {
    shares[owners_[bucket_of(burst.packets()[i].flow)]->writer()] |= Mask{1} << i;
  });
  for (Delegate* each : active_) each->send(burst, shares[each->writer()], draft);
  if (flows() || burst.unsent == 0) return;
  const Mask left = burst.unsent;
  std::ranges::max(active_, {}, &Delegate::room)->send(burst, left, draft);
  spilled_ += std::popcount(left & ~burst.unsent);
}

}  // namespace offpath::pool
