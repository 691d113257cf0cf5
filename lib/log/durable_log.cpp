#include "log/durable_log.h"

#include <algorithm>

#include "packet/hash.h"
#include "system/alignment.h"

namespace offpath {
namespace {

/// The file is written in whole blocks, which must not reach the records that are kept.
constexpr std::size_t kSlack = 2 * kDiskBlock;

struct RecordHeader {
  /// Tells this lap's record from an earlier one's, and from zeros.
  std::uint32_t place;
  std::uint32_t length;
  std::uint64_t digest;
};
static_assert(sizeof(RecordHeader) == 16);

constexpr std::uint32_t place_of(Position position) noexcept {
  return static_cast<std::uint32_t>(position / 8) | 1U << 31U;
}

constexpr std::size_t record_bytes(std::size_t payload) noexcept {
  return sizeof(RecordHeader) + round_up(payload, 8);
}

RecordHeader header_at(const std::byte* start) noexcept {
  RecordHeader header{};
  std::memcpy(&header, start, sizeof header);
  return header;
}

/// It covers the padding too.
std::uint64_t digest_of(Mark start, const std::byte* record, std::size_t length) noexcept {
  return packet::hash_bytes({record + sizeof(RecordHeader), round_up(length, 8)},
                            packet::hash_of(start.position, start.digest) + length);
}

}  // namespace

std::size_t DurableLog::require_possible(std::size_t capacity) {
  if (capacity < kLeastCapacity || capacity > kMostCapacity || capacity % kDiskBlock != 0) {
    fail("the log's size is {}, and must be 1 MiB to 1 GiB, in steps of 4 KiB",
         size_text(capacity));
  }
  return capacity;
}

void DurableLog::create(const std::filesystem::path& path, std::size_t capacity,
                        const LogNote& note, const SyncCall& sync) {
  LogFile::create(path, {.capacity = require_possible(capacity), .note = note}, sync);
}

DurableLog::DurableLog(const std::filesystem::path& path, Memory::Sharing sharing,
                       const SyncCall& sync)
    : file_(path, sync),
      capacity_(require_possible(file_.superblock().capacity)),
      generation_(file_.superblock().generation),
      memory_(capacity_ + kLongestRun, sharing),
      tail_(file_.superblock().tail),
      head_(tail_) {
  file_.read_ring(memory().first(capacity_));
  mirror(0, kLongestRun);
  recover();
}

void DurableLog::recover() {
  Soundness next = Soundness::whole;
  while ((next = examine(head_, limit_locked())) == Soundness::whole) {
    head_ = record_at(head_.position).end;
  }
  const std::uint64_t offset = LogFile::kRingOffset + head_.position % capacity_;
  const std::optional<Position> sealed = file_.sealed(generation_);
  had_damaged_seal_ = !sealed;
  if (sealed ? head_.position < *sealed : next != Soundness::absent) {
    corrupt("{} is corrupt at offset {}: the record there fails its checksum",
            file_.path().native(), offset);
  }
  if (next != Soundness::absent) {
    torn_offset_ = offset;
    write_out(head_.position, head_.position);
  }
  // A process that was killed may have left them in a cache.
  file_.sync();
  synced_ = head_;
  claimed_ = head_.position;
  seal();
}

Mark DurableLog::tail() const {
  const std::scoped_lock lock(mutex_);
  return tail_;
}

Mark DurableLog::synced() const {
  const std::scoped_lock lock(mutex_);
  return synced_;
}

Mark DurableLog::head() const {
  const std::scoped_lock lock(mutex_);
  return head_;
}

Position DurableLog::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_locked();
}

Position DurableLog::limit_locked() const noexcept {
  return std::min(tail_.position, hold_) + capacity_ - kSlack;
}

bool DurableLog::has_room_for(std::size_t payload_bytes) const {
  const std::scoped_lock lock(mutex_);
  return head_.position + record_bytes(payload_bytes) <= limit_locked();
}

std::byte* DurableLog::at(Position position) const noexcept {
  return &memory()[position % capacity_];
}

DurableLog::Record DurableLog::record_at(Position position) const noexcept {
  const std::byte* start = at(position);
  const RecordHeader header = header_at(start);
  return {{start + sizeof header, header.length},
          {position + record_bytes(header.length), header.digest}};
}

DurableLog::Soundness DurableLog::examine(Mark start, Position end) const noexcept {
  if (start.position + sizeof(RecordHeader) > end) return Soundness::absent;
  const RecordHeader header = header_at(at(start.position));
  if (header.place != place_of(start.position)) return Soundness::absent;
  if (header.length > kLongestPayload) return Soundness::damaged;
  if (start.position + record_bytes(header.length) > end) return Soundness::cut_off;
  return header.digest == digest_of(start, at(start.position), header.length) ? Soundness::whole
                                                                              : Soundness::damaged;
}

/// Copies what was written there to its other place, if it has one.
void DurableLog::mirror(Position position, std::size_t length) noexcept {
  std::byte* ring = memory().data();
  const std::size_t from = position % capacity_;
  if (from + length > capacity_) std::memcpy(ring, ring + capacity_, from + length - capacity_);
  if (from < kLongestRun) {
    std::memcpy(ring + capacity_ + from, ring + from, std::min(length, kLongestRun - from));
  }
}

bool DurableLog::append(std::initializer_list<Bytes> parts) {
  std::size_t length = 0;
  for (const Bytes part : parts) length += part.size();
  require_range("a record's length", length, 0, kLongestPayload);
  std::unique_lock lock(mutex_);
  const Mark start = head_;
  const Position end = start.position + record_bytes(length);
  if (end > limit_locked()) return false;
  claimed_ = end;
  lock.unlock();

  std::byte* const record = at(start.position);
  std::byte* next = record + sizeof(RecordHeader);
  for (const Bytes part : parts) next = std::copy(part.begin(), part.end(), next);
  std::fill(next, record + record_bytes(length), std::byte{0});
  const RecordHeader header{place_of(start.position), static_cast<std::uint32_t>(length),
                            digest_of(start, record, length)};
  std::memcpy(record, &header, sizeof header);
  mirror(start.position, record_bytes(length));
  lock.lock();
  head_ = {end, header.digest};
  return true;
}

void DurableLog::place(Position position, Bytes bytes) noexcept {
  copy_to(bytes, at(position));
  mirror(position, bytes.size());
}

bool DurableLog::accept(Position end, const std::function<void(Bytes)>& inspect) {
  const Mark start = head();
  if (start.position + sizeof(RecordHeader) > end) return false;
  const Soundness soundness = examine(start, end);
  if (soundness == Soundness::cut_off) return false;
  if (soundness != Soundness::whole) {
    fail("the record at position {} of the log arrived damaged", start.position);
  }
  const Record record = record_at(start.position);
  inspect(record.payload);
  const std::scoped_lock lock(mutex_);
  head_ = record.end;
  claimed_ = head_.position;
  return true;
}

void DurableLog::sync(std::size_t most) {
  const Mark from = synced();
  Mark to = head();
  if (to.position - from.position > most) {
    for (to = from; to.position - from.position < most;) to = record_at(to.position).end;
  }
  if (to == from) return;
  write_out(from.position, to.position);
  file_.sync();
  const std::scoped_lock lock(mutex_);
  synced_ = to;
}

void DurableLog::seal() { file_.seal(generation_, synced().position); }

/// The last block goes through a copy, since more records may be on their way into it.
void DurableLog::write_out(Position from, Position to) {
  const Position last = to / kDiskBlock * kDiskBlock;
  for (from = from / kDiskBlock * kDiskBlock; from < last;) {
    const std::size_t length = std::min(last - from, capacity_ - from % capacity_);
    file_.write_ring({at(from), length}, from % capacity_);
    from += length;
  }
  const std::span<std::byte> block = last_block_.bytes();
  std::fill(std::copy_n(at(last), to - last, block.begin()), block.end(), std::byte{0});
  file_.write_ring(block, last % capacity_);
}

void DurableLog::save(Mark tail, const LogNote& note) {
  file_.save({capacity_, tail, generation_, note});
  const std::scoped_lock lock(mutex_);
  tail_ = tail;
}

void DurableLog::restart_at(Mark mark, const LogNote& note) {
  file_.save({capacity_, mark, ++generation_, note});
  write_out(mark.position, mark.position);
  const std::scoped_lock lock(mutex_);
  tail_ = synced_ = head_ = mark;
  claimed_ = mark.position;
}

bool DurableLog::hold_from(Position position) {
  const std::scoped_lock lock(mutex_);
  if (position > claimed_ || claimed_ - position > capacity_ - kSlack) return false;
  hold_ = position;
  return true;
}

void DurableLog::release() {
  const std::scoped_lock lock(mutex_);
  hold_ = UINT64_MAX;
}

/// What lies behind the tail was not checked at opening, so all of that is.
bool DurableLog::contains(Mark mark) const {
  const Mark end = synced();
  const Mark checked_from = tail();
  if (mark.position >= end.position) return mark == end;
  const bool is_behind = mark.position < checked_from.position;
  do {
    if (examine(mark, end.position) != Soundness::whole) return false;
    mark = record_at(mark.position).end;
  } while (mark.position < checked_from.position);
  return !is_behind || mark == checked_from;
}

}  // namespace offpath
