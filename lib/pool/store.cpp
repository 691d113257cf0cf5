#include "pool/store.h"

namespace offpath::pool {

std::uint8_t Store::add_table(std::optional<Access> access) {
  require_range("the number of a pipeline's tables", tables_.size() + 1, 1, 64);
  tables_.push_back(access);
  return tables_.size() - 1;
}

void Store::limit(std::size_t entries, Nanos idle) {
  require_range("the number of entries", entries, 1, std::size_t{1} << 24U);
  require_range("a flow's idle time in ns", idle, 1, 365 * 86400 * kSecond);
  capacity_ = entries;
  idle_ = idle;
}

void Store::open() {
  if (!has_tables()) return;
  entries_.emplace(capacity_, secret<std::uint64_t>());
  changed_ = Fifo<EntryKey>(capacity_);
}

bool Store::is_sound(const Change& change) const noexcept {
  const EntryKey& key = change.key;
  return key.table < tables_.size() &&
         (change.time_ns >= 0 || change.time_ns == Change::kRemoved) &&
         key.writer < (tables_[key.table] == Access::own_writes ? kMostWriters : 1);
}

void Store::note_change(const EntryKey& key, Entry& entry) noexcept {
  if (!std::exchange(entry.is_changed, true)) changed_.push(key);
}

template <class Condition>
void Store::erase_if(Condition is_to_go) {
  if (!entries_) return;
  std::vector<EntryKey> keys;
  entries_->for_each([&](const EntryKey& key, const Entry& its) {
    if (is_to_go(key, its)) keys.push_back(key);
  });
  for (const EntryKey& key : keys) entries_->erase(key);
  if (!keys.empty())
    changed_.keep([&](const EntryKey& key) { return entries_->find(key) != nullptr; });
}

void Store::make_room(std::int64_t time_ns) {
  // Idle flows count as absent anyway, so there is no hurry.
  if (size() + 64 <= capacity_ || std::abs(time_ns - swept_at_) < kSecond) return;
  swept_at_ = time_ns;
  erase_if([&](const EntryKey& key, const Entry& its) {
    return !is_shared(key) && is_idle(its, time_ns);
  });
}

void Store::keep_only(std::uint32_t table, const Buckets& buckets) {
  erase_if([&](const EntryKey& key, const Entry&) {
    return key.table == table && !buckets[key.bucket()];
  });
}

bool Store::take_changes(std::vector<Change>& changes, std::size_t most) {
  for (; most > 0 && !changed_.empty(); --most) {
    const EntryKey key = changed_.pop();
    Entry* entry = entries_->find(key);
    entry->is_changed = false;
    changes.push_back({key, entry->time_ns, entry->value});
    if (entry->time_ns == Change::kRemoved) entries_->erase(key);
  }
  return !changed_.empty();
}

void Store::apply(std::span<const Change> changes) {
  // A sweep goes through the whole table, so old states must not set its clock back.
  std::int64_t newest = swept_at_;
  for (const Change& each : changes) newest = std::max(newest, each.time_ns);
  make_room(newest);
  for (const Change& each : changes) put(each);
}

void Store::put(const Change& change) noexcept {
  const bool removes = change.time_ns == Change::kRemoved;
  Entry* entry = removes ? entries_->find(change.key) : entries_->find_or_add(change.key);
  if (entry == nullptr) overflows_ += removes ? 0 : 1;
  if (entry == nullptr || entry->is_changed) return;
  *entry = {change.time_ns, change.value};
  writers_ = std::max(writers_, change.key.writer + 1);
  if (removes) entries_->erase(change.key);
}

void* AnyTable::add(const Key& key) const noexcept {
  const EntryKey own = store_->own_key(id_, key);
  Store::Entry* entry = store_->entries_ ? store_->entries_->find_or_add(own) : nullptr;
  if (entry == nullptr) return nullptr;
  if (entry->time_ns == Change::kRemoved) entry->time_ns = 0;
  store_->note_change(own, *entry);
  return entry->value.data();
}

void* AnyTable::of_flow(const Packet& packet) const noexcept {
  const EntryKey key{std::bit_cast<Key>(packet.flow), id_};
  Store::Entry* entry = store_->entries_->find_or_add(key);
  if (entry == nullptr) return nullptr;
  if (store_->is_idle(*entry, packet.time_ns)) entry->value = {};
  entry->time_ns = packet.time_ns;
  if (store_->writer_ != 0) store_->note_change(key, *entry);
  return entry->value.data();
}

const void* AnyTable::get(const Key& key) const noexcept {
  const auto find = [this](const EntryKey& wanted) -> const void* {
    const Store::Entry* entry = store_->entries_ ? store_->entries_->find(wanted) : nullptr;
    return entry != nullptr && entry->time_ns != Change::kRemoved ? entry->value.data() : nullptr;
  };
  const void* found = find(store_->own_key(id_, key));
  if (store_->tables_[id_] != Access::own_writes) return found;
  for (std::uint32_t writer = 0; found == nullptr && writer < store_->writers_; ++writer)
    found = find({key, id_, writer});
  return found;
}

void AnyTable::remove(const Key& key) const noexcept {
  // The entry stays as a mark until the others have been told.
  void* value = add(key);
  if (value == nullptr) return;
  std::memset(value, 0, kMaxValueBytes);
  store_->entries_->find(store_->own_key(id_, key))->time_ns = Change::kRemoved;
}

void AnyTable::traverse(const std::function<void(const Key&, const void*)>& visit) const {
  store_->for_each([&](const Change& each) {
    if (each.key.table == id_) visit(each.key.bytes, each.value.data());
  });
}

}  // namespace offpath::pool
