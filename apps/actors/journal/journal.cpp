#include "journal/journal.h"

#include <algorithm>
#include <bit>
#include <map>

#include "log/durable_log.h"

namespace offpath::actor::journal {
namespace {

constexpr std::uint64_t kFormat = 1;
constexpr std::uint32_t kSyncNow = 0x1ff;

struct Note {
  std::array<char, 8> stamp{'j', 'o', 'u', 'r', 'n', 'a', 'l'};
  std::uint64_t format = kFormat;
  std::array<char, 16> owner{};
  std::uint64_t floor = 0;
  std::uint64_t lives = 0;
  std::array<std::byte, 80> reserved{};
};

Note first_note(const Settings& settings) {
  Note note;
  settings.owner.copy(note.owner.data(), note.owner.size());
  return note;
}

const std::filesystem::path& made_if_absent(const Settings& settings) {
  if (!std::filesystem::exists(settings.file)) {
    DurableLog::create(settings.file, settings.capacity,
                       std::bit_cast<LogNote>(first_note(settings)), settings.sync);
  }
  return settings.file;
}

/// When the log fills, the entries at its tail that still count are written again at its head.
class Journal {
 public:
  explicit Journal(const Settings& settings)
      : acknowledges_only_synced_(settings.acknowledges_only_synced),
        log_(made_if_absent(settings), Memory::Sharing::none, settings.sync),
        note_(std::bit_cast<Note>(log_.note())) {
    const Note expected = first_note(settings);
    if (note_.stamp != expected.stamp || note_.owner != expected.owner) {
      fail("{} is not the journal of {}", settings.file.native(), settings.owner);
    }
    if (note_.format != kFormat) {
      fail("{} has format {}, and this release reads {}", settings.file.native(), note_.format,
           kFormat);
    }
    for (Position at = log_.tail().position; at < log_.head().position;) at = index_record(at);
    ++note_.lives;
    log_.save(log_.tail(), std::bit_cast<LogNote>(note_));
  }

  void on_message(Context& context, const Message& message) {
    if (message.from.group != context.self().group) return;
    Bytes body = message.bytes;
    const auto type = static_cast<Type>(message.type);
    if (message.type == kSyncNow) return sync(context);
    if (const auto scan = message.as<Scan>(); scan && type == Type::scan) {
      sync(context);
      return answer(context, message.from, *scan);
    }
    const std::optional<std::uint64_t> number = take<std::uint64_t>(body);
    if (number && type == Type::trim) return trim(*number);
    if (!number || type != Type::append) return;
    make_room();
    write(body);
    // Behind the appends that wait, so that they share it.
    if (!owed_) hand_over(context, context.self().number, kSyncNow, {});
    owed_ = {message.from, *number};
    if (!acknowledges_only_synced_) post(context, message.from, Type::synced, *number);
  }

 private:
  /// Returns where the next record starts.
  Position index_record(Position at) {
    const DurableLog::Record record = log_.record_at(at);
    const bool is_whole =
        for_each_item<Entry>(record.payload, [&](const Entry& entry, Bytes value) {
          if (entry.key != 0 && entry.key < note_.floor) return;
          const auto [place, is_new] = latest_.try_emplace(entry.key);
          live_bytes_ +=
              sizeof entry + value.size() - (is_new ? 0 : sizeof entry + place->second.size());
          place->second = value;
        });
    if (!is_whole) fail("an entry of the journal is cut off");
    return record.end.position;
  }

  void write(Bytes entries) {
    if (entries.empty()) return;
    if (!for_each_item<Entry>(entries, [](const Entry&, Bytes) {})) fail("an entry is cut off");
    const Position at = log_.head().position;
    if (!log_.append({entries})) fail("the journal is full");
    index_record(at);
  }

  void trim(std::uint64_t floor) {
    note_.floor = std::max(note_.floor, floor);
    for (auto it = latest_.upper_bound(0); it != latest_.end() && it->first < floor;) {
      live_bytes_ -= sizeof(Entry) + it->second.size();
      it = latest_.erase(it);
    }
  }

  void make_room() {
    const std::size_t capacity = log_.capacity();
    while (log_.limit() - log_.head().position < capacity / 4) {
      if (live_bytes_ > capacity / 2) {
        fail("the journal is full: its entries take over half of its {}", size_text(capacity));
      }
      Packer kept;
      Mark tail = log_.tail();
      for (const Position end = tail.position + capacity / 16; tail.position < end;) {
        const DurableLog::Record record = log_.record_at(tail.position);
        for_each_item<Entry>(record.payload, [&](const Entry& entry, Bytes value) {
          const auto found = latest_.find(entry.key);
          if (found == latest_.end() || found->second.data() != value.data()) return;
          if (!kept.fits(sizeof entry + value.size())) {
            write(kept.bytes());
            kept.clear();
          }
          kept.add(entry, value);
        });
        tail = record.end;
      }
      write(kept.bytes());
      sync_log();
      log_.save(tail, std::bit_cast<LogNote>(note_));
    }
  }

  void sync_log() {
    while (log_.synced() != log_.head()) log_.sync();
  }

  void sync(Context& context) {
    if (!owed_) return;
    sync_log();
    const auto [to, ticket] = *std::exchange(owed_, std::nullopt);
    hand_over(context, to.number, Type::synced, bytes_in(ticket));
    log_.seal();
  }

  void answer(Context& context, ActorId to, const Scan& scan) {
    Packer entries;
    Scanned scanned{scan.cookie, 0, note_.lives};
    for (auto it = latest_.lower_bound(scan.from); it != latest_.end(); ++it) {
      if (!entries.empty() && !entries.fits(sizeof(Entry) + it->second.size())) {
        scanned.next = it->first;
        break;
      }
      entries.add(Entry{it->first, it->second.size()}, it->second);
    }
    hand_over(context, to.number, Type::scanned, bytes_in(scanned), entries.bytes());
  }

  bool acknowledges_only_synced_;
  DurableLog log_;
  Note note_;
  /// In the log's memory.
  std::map<std::uint64_t, Bytes> latest_;
  std::size_t live_bytes_ = 0;
  std::optional<std::pair<ActorId, std::uint64_t>> owed_;
};

}  // namespace

void spawn(Runtime& runtime, std::uint16_t number, const Settings& settings) {
  runtime.spawn<Journal>(
      number, {.name = "journal", .time_limit = {}, .blocks = true, .restarts = true}, settings);
}

}  // namespace offpath::actor::journal
