#include "paxos/database.h"

namespace offpath::actor::paxos {
namespace {

constexpr const char* kHeadKey = "head";
constexpr std::size_t kWipedAtOnce = std::size_t{1} << 20U;

/// False if it is "not found".
bool require_sound(const leveldb::Status& status) {
  if (!status.ok() && !status.IsNotFound()) fail("LevelDB: {}", status.ToString());
  return status.ok();
}

leveldb::Slice slice_of(Bytes bytes) noexcept { return {text_of(bytes).data(), bytes.size()}; }
Bytes bytes_in_slice(leveldb::Slice slice) noexcept {
  return bytes_of({slice.data(), slice.size()});
}
std::string prefixed(char prefix, Bytes key) { return prefix + std::string(text_of(key)); }

}  // namespace

Database::Database(const Settings& settings) : filter_(leveldb::NewBloomFilterPolicy(10)) {
  leveldb::Options options;
  options.create_if_missing = options.paranoid_checks = true;
  options.filter_policy = filter_.get();
  if (settings.environment != nullptr) options.env = settings.environment;
  const std::string path = settings.directory / "tables";
  leveldb::DB* opened = nullptr;
  const leveldb::Status status = leveldb::DB::Open(options, path, &opened);
  if (!status.ok()) fail("cannot open {}: {}", path, status.ToString());
  tables_.reset(opened);
  std::string stored;
  if (!require_sound(tables_->Get({}, kHeadKey, &stored))) return;
  Bytes bytes = bytes_of(stored);
  const std::optional<Head> head = take<Head>(bytes);
  if (!head || head->format != head_.format)
    fail("{} is in a format that this release cannot read", path);
  head_ = *head;
}

char Database::prefix(bool is_spare) const noexcept {
  return (head_.side == 0) == is_spare ? '1' : '0';
}

bool Database::get(Bytes key, std::string& value) {
  leveldb::ReadOptions checking;
  checking.verify_checksums = true;
  const std::scoped_lock lock(mutex_);
  return require_sound(tables_->Get(checking, prefixed(prefix(false), key), &value));
}

void Database::write(leveldb::WriteBatch& batch) {
  leveldb::WriteOptions durably;
  durably.sync = true;
  require_sound(tables_->Write(durably, &batch));
  batch.Clear();
}

void Database::write(Bytes pairs, bool is_spare, const Head* head) {
  leveldb::WriteBatch batch;
  for_each_item<Pair>(pairs, [&](const Pair& pair, Bytes rest) {
    const std::string key = prefixed(prefix(is_spare), rest.first(pair.key_length));
    pair.value_length == Pair::kRemoved ? batch.Delete(key)
                                        : batch.Put(key, slice_of(rest.subspan(pair.key_length)));
  });
  if (head != nullptr) batch.Put(kHeadKey, slice_of(bytes_in(*head)));
  write(batch);
  const std::scoped_lock lock(mutex_);
  if (head != nullptr) head_ = *head;
}

void Database::update(Bytes pairs, Index index) {
  const Head head{.index = index, .side = head_.side};
  write(pairs, false, &head);
}

Database::Snapshot Database::snapshot() const {
  leveldb::ReadOptions once;
  once.verify_checksums = true;
  once.fill_cache = false;
  return {head_.index, prefix(false),
          std::unique_ptr<leveldb::Iterator>(tables_->NewIterator(once))};
}

bool Database::read(const Snapshot& snapshot, Bytes after, Packer& pairs) {
  leveldb::Iterator& at = *snapshot.iterator;
  for (at.Seek(prefixed(snapshot.side, after) + '\0'); at.Valid() && at.key()[0] == snapshot.side;
       at.Next()) {
    const Bytes key = bytes_in_slice(at.key()).subspan(1);
    const Bytes value = bytes_in_slice(at.value());
    if (!pairs.empty() && !pairs.fits(sizeof(Pair) + key.size() + value.size())) return false;
    pairs.add(
        Pair{static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(value.size())}, key,
        value);
  }
  require_sound(at.status());
  return true;
}

void Database::begin_install() {
  const Snapshot all = snapshot();
  leveldb::Iterator& at = *all.iterator;
  leveldb::WriteBatch batch;
  for (at.Seek(prefixed(prefix(true), {})); at.Valid() && at.key()[0] == prefix(true); at.Next()) {
    batch.Delete(at.key());
    if (batch.ApproximateSize() > kWipedAtOnce) write(batch);
  }
  require_sound(at.status());
  write(batch);
}

void Database::install(Bytes pairs) { write(pairs, true, nullptr); }

void Database::finish_install(Index index) {
  const Head head{.index = index, .side = head_.side == 0 ? 1U : 0U};
  write({}, false, &head);
  begin_install();
}

}  // namespace offpath::actor::paxos
