#pragma once

#include "offpath/pool.h"
#include "packet/flow.h"
#include "packet/hash_table.h"
#include "system/bytes.h"
#include "system/clock.h"
#include "system/fifo.h"

namespace offpath::pool {

/// Flows are dealt to replicas by buckets.
inline constexpr std::size_t kBuckets = 256;
using Buckets = std::array<bool, kBuckets>;

inline std::size_t bucket_of(const Flow& flow) noexcept { return hash_of(flow, 0) % kBuckets; }

struct EntryKey {
  static constexpr std::uint64_t kStride = std::uint64_t{1} << 32U;

  AnyTable::Key bytes{};
  std::uint32_t table = 0;
  /// 0 unless the table has `Access::own_writes`.
  std::uint32_t writer = 0;

  bool operator==(const EntryKey& other) const noexcept {
    return std::memcmp(&bytes, &other.bytes, sizeof bytes) == 0 && place() == other.place();
  }
  /// Put together in a register: one load of both would wait for the stores of a key just made.
  [[nodiscard]] std::uint64_t place() const noexcept { return table + kStride * writer; }
  [[nodiscard]] std::size_t bucket() const noexcept {
    return bucket_of(std::bit_cast<Flow>(bytes));
  }
};

inline std::uint64_t hash_of(const EntryKey& key, std::uint64_t seed) noexcept {
  const auto [first, second] = std::bit_cast<std::array<std::uint64_t, 2>>(key.bytes);
  return packet::hash_of(second, packet::hash_of(first, seed) + key.place());
}

/// An entry on its way between cores.
struct Change {
  static constexpr std::int64_t kRemoved = INT64_MIN;

  EntryKey key{};
  /// Of a flow's last packet.
  std::int64_t time_ns = 0;
  std::array<std::byte, kMaxValueBytes> value{};
};
static_assert(sizeof(Change) == 96);

/// One core's flow states and tables, and which of their entries it has changed.
class Store {
 public:
  /// The gateway is writer 0. It is also the backup, so it does not track its own flows' changes.
  static constexpr std::uint32_t kMostWriters = 128;

  explicit Store(std::uint32_t writer) noexcept : writer_(writer) {}

  /// Without an `access`, it holds flow states. All tables and `limit` come before `open`.
  std::uint8_t add_table(std::optional<Access> access);
  void limit(std::size_t entries, Nanos idle);
  void open();

  [[nodiscard]] bool has_tables() const noexcept { return !tables_.empty(); }
  [[nodiscard]] bool has_shared_tables() const noexcept {
    return std::ranges::any_of(tables_, [](const auto& each) { return each.has_value(); });
  }
  [[nodiscard]] std::uint32_t last_table() const noexcept { return tables_.size() - 1; }
  [[nodiscard]] std::size_t size() const noexcept { return entries_ ? entries_->size() : 0; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  /// Changes from other cores that found no room.
  [[nodiscard]] std::uint64_t overflows() const noexcept { return overflows_; }
  [[nodiscard]] bool is_sound(const Change& change) const noexcept;
  [[nodiscard]] bool is_shared(const EntryKey& key) const noexcept {
    return tables_[key.table].has_value();
  }

  /// Between bursts, since it moves entries: forgets idle flows, if there is no room.
  void make_room(std::int64_t time_ns);
  /// Fewer entries stay in the cache, and prefetching them only costs time.
  [[nodiscard]] bool is_large() const noexcept { return size() > 4096; }
  void prefetch(std::uint32_t table, const Flow& flow) const noexcept {
    if (entries_) entries_->prefetch({std::bit_cast<AnyTable::Key>(flow), table});
  }
  /// Appends up to `most`, the oldest first. Returns whether more are left.
  bool take_changes(std::vector<Change>& changes, std::size_t most);
  /// Each `is_sound`. An own change that is yet to be taken wins.
  void apply(std::span<const Change> changes);
  void keep_only(std::uint32_t table, const Buckets& buckets);

  template <class Visit>
  void for_each(Visit visit) const {
    if (!entries_) return;
    entries_->for_each([&](const EntryKey& key, const Entry& its) {
      if (its.time_ns != Change::kRemoved) visit(Change{key, its.time_ns, its.value});
    });
  }

 private:
  friend class AnyTable;

  struct Entry {
    std::int64_t time_ns = 0;
    std::array<std::byte, kMaxValueBytes> value{};
    bool is_changed = false;
  };

  [[nodiscard]] EntryKey own_key(std::uint8_t table, const AnyTable::Key& key) const noexcept {
    return {key, table, tables_[table] == Access::own_writes ? writer_ : 0};
  }
  [[nodiscard]] bool is_idle(const Entry& flow, std::int64_t time_ns) const noexcept {
    return flow.time_ns < time_ns - idle_;
  }
  void note_change(const EntryKey& key, Entry& entry) noexcept;
  void put(const Change& change) noexcept;
  template <class Condition>
  void erase_if(Condition is_to_go);

  std::uint32_t writer_;
  /// One more than the highest that has been seen.
  std::uint32_t writers_ = 1;
  std::vector<std::optional<Access>> tables_;
  std::size_t capacity_ = 65'536;
  Nanos idle_ = 500 * kSecond;
  std::optional<packet::HashTable<EntryKey, Entry>> entries_;
  /// Each entry that `is_changed`, once.
  Fifo<EntryKey> changed_;
  std::int64_t swept_at_ = 0;
  std::uint64_t overflows_ = 0;
};

}  // namespace offpath::pool
