#include "wire/table_reader.h"

namespace offpath::kvs {
namespace {

constexpr std::size_t kSmallItemBytes = 256;
constexpr std::size_t kOwnBytes = sizeof(Bucket) + kSmallItemBytes;
constexpr std::size_t kLargeItemsBytes = kMaxItemBytes + (512U << 10U);
/// A key that is written without pause would starve its readers.
constexpr std::uint8_t kMostAttempts = 3;

Found start_read(const Source& source, std::size_t offset, std::span<std::byte> to,
                 std::uint32_t ticket) {
  const Segment local{to.data(), static_cast<std::uint32_t>(to.size()), source.local_key};
  const bool started =
      source.exchange != nullptr &&
      source.exchange->read(source.peer, local, source.address + offset, source.remote_key, ticket);
  return started ? Found::pending : Found::failed;
}

}  // namespace

TableReader::TableReader(Exchange& exchange, std::size_t lookups, const Wiring& wiring)
    : checks_checksums_(wiring.checks_checksums),
      checks_versions_(wiring.checks_versions),
      buffers_(exchange.allocate(lookups * kOwnBytes + kLargeItemsBytes)),
      large_items_(buffers_.bytes.last(kLargeItemsBytes)),
      lookups_(lookups),
      waiting_(lookups) {
  for (std::uint32_t number = 0; number < lookups; ++number) {
    lookups_[number].number = number;
    lookups_[number].bucket = reinterpret_cast<Bucket*>(&buffers_.bytes[number * kOwnBytes]);
  }
}

Found TableReader::start(std::uint32_t number, const View& view, std::uint64_t hash,
                         std::optional<std::string_view> key) {
  release(number);
  Lookup& lookup = lookups_[number];
  lookup.view = &view;
  lookup.hash = hash;
  lookup.key = key;
  lookup.attempts = 1;
  lookup.probe = 0;
  return read_bucket(lookup);
}

Found TableReader::resume(const Arrival& read) {
  Lookup& lookup = lookups_[read.header.ticket];
  if (read.what == Arrival::What::failed_read) return Found::failed;
  if (lookup.awaits_item) return take_item(lookup);
  const bool torn = checks_checksums_ && !lookup.bucket->is_whole(lookup.view->geometry.seed);
  return torn ? retry(lookup) : take_bucket(lookup);
}

bool TableReader::is_current(std::uint32_t number) const noexcept {
  const Lookup& lookup = lookups_[number];
  const Bucket* home = lookup.view->local_index + lookup.home();
  return home->locked == 0 && home[lookup.probe].version == lookup.bucket->version;
}

[[gnu::noinline]] Found TableReader::retry(Lookup& lookup) {
  lookup.probe = 0;
  return lookup.attempts++ < kMostAttempts ? read_bucket(lookup) : Found::unsure;
}

Found TableReader::read_bucket(Lookup& lookup) {
  const std::size_t at = lookup.home() + lookup.probe;
  lookup.awaits_item = false;
  if (lookup.view->local_index == nullptr) {
    return start_read(lookup.view->index, at * sizeof(Bucket),
                      std::as_writable_bytes(std::span(lookup.bucket, 1)), lookup.number);
  }
  return copy_bucket(lookup, at);
}

[[gnu::noinline]] Found TableReader::copy_bucket(Lookup& lookup, std::size_t at) {
  *lookup.bucket = lookup.view->local_index[at];
  return take_bucket(lookup);
}

Found TableReader::take_bucket(Lookup& lookup) {
  lookup.candidates = lookup.bucket->candidates(lookup.hash);
  return lookup.probe == 0 && lookup.bucket->locked != 0 ? Found::unsure : try_slots(lookup);
}

Found TableReader::try_slots(Lookup& lookup) {
  if (lookup.candidates == 0) [[unlikely]]
    return probe_further(lookup);
  const Slot slot = lookup.slot();
  if (slot.granules == 0 || slot.bytes() > kMaxItemBytes ||
      slot.offset() + slot.bytes() > lookup.view->geometry.heap_bytes) {
    return Found::failed;
  }
  if (slot.bytes() <= kSmallItemBytes) {
    lookup.item = {reinterpret_cast<std::byte*>(lookup.bucket + 1), slot.bytes()};
  } else if (!waiting_.empty() || !find_buffer(lookup)) {
    waiting_.push(lookup.number);
    return Found::pending;
  }
  return read_item(lookup);
}

[[gnu::noinline]] Found TableReader::probe_further(Lookup& lookup) {
  if (lookup.bucket->overflow == 0 || ++lookup.probe == kMaxProbes) return Found::no;
  return read_bucket(lookup);
}

[[gnu::noinline]] bool TableReader::find_buffer(Lookup& lookup) noexcept {
  const Slot slot = lookup.slot();
  const std::optional<std::uint32_t> first = large_items_.allocate(slot.granules);
  if (!first) return false;
  lookup.large = {*first, slot.granules, 0};
  lookup.item = large_items_.bytes_of(lookup.large);
  return true;
}

void TableReader::free_large(Lookup& lookup) noexcept {
  large_items_.free(lookup.large.first, lookup.large.granules);
  lookup.large = {};
}

Found TableReader::read_item(Lookup& lookup) {
  lookup.awaits_item = true;
  return start_read(lookup.view->heap, lookup.slot().offset(), lookup.item, lookup.number);
}

Found TableReader::take_item(Lookup& lookup) {
  const std::uint64_t seed = lookup.view->geometry.seed;
  const ItemHeader header = header_of(lookup.item);
  const bool valid = (!checks_checksums_ || header.checksum == checksum_of(lookup.item, seed)) &&
                     (!checks_versions_ || header.version <= lookup.bucket->version);
  const std::string_view key = parts_of(lookup.item).key;
  if (valid && (lookup.key ? key == *lookup.key : packet::hash_of(key, seed) == lookup.hash)) {
    return Found::yes;
  }
  return pass_over_item(lookup, valid);
}

[[gnu::noinline]] Found TableReader::pass_over_item(Lookup& lookup, bool was_valid) {
  release(lookup.number);
  lookup.candidates &= lookup.candidates - 1;
  return was_valid ? try_slots(lookup) : retry(lookup);
}

}  // namespace offpath::kvs
