#include "analytics/pipeline.h"

#include <endian.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "packet/hash.h"
#include "structures/object_index.h"
#include "structures/skip_list.h"

namespace offpath::actor::analytics {
namespace {

constexpr std::uint16_t kCounter = 2;
constexpr std::uint16_t kRanker = 3;
/// Of changes, between two waits for the ranker. One pane may bring more than a mailbox holds.
constexpr std::size_t kMostUnread = std::size_t{4} << 20U;
constexpr std::string_view kSpace = " \t\n\v\f\r";

/// Its word follows it. Without one it ends a window, and `after` is the pane.
struct Change {
  std::uint64_t before = 0;
  std::uint64_t after = 0;
  std::uint64_t length = 0;

  [[nodiscard]] std::size_t following() const noexcept { return length; }
};

class Filter {
 public:
  struct State {};

  explicit Filter(const std::string& pattern) : pattern_(pattern, RE2::Quiet) {
    if (!pattern_.ok()) fail("the pattern is not valid: {}", pattern_.error());
  }

  void on_message(Context& context, State& /*state*/, const Message& message) const {
    Bytes lines = message.bytes;
    std::optional<Batch> batch = take<Batch>(lines);
    Packer kept;
    if (!batch || !kept.fits(lines.size())) return;
    batch->client = message.from;
    std::optional<std::uint64_t> pane;
    for_each_item<Line>(lines, [&](const Line& line, Bytes text) {
      const bool is_wanted = line.length <= kLongestLine &&
                             (pattern_.pattern().empty() ||
                              RE2::PartialMatch({text_of(text).data(), text.size()}, pattern_));
      // A line that is dropped still moves the window.
      if (std::exchange(pane, line.pane) != line.pane && !is_wanted) kept.add(Line{line.pane});
      if (is_wanted) kept.add(line, text);
    });
    hand_over(context, kCounter, Type::lines, bytes_in(*batch), kept.bytes());
  }

 private:
  RE2 pattern_;
};

/// It tells the ranker only what has changed, so a slide costs the same whatever the window's size.
struct Counter {
  /// Its text follows it.
  struct Word {
    /// In the panes that have ended.
    std::uint64_t total;
    /// Its tally in the pane that has not, if any.
    ObjectId open;
  };
  /// They form a list, by pane.
  struct Tally {
    ObjectId word;
    ObjectId next;
    std::uint64_t pane;
    std::uint64_t count;
  };

  struct State {
    ObjectIndex words;
    std::uint64_t seed = secret<std::uint64_t>();
    std::uint64_t pane = 0;
    ObjectId oldest = ObjectId::none;
    ObjectId first_open = ObjectId::none;
    ObjectId newest = ObjectId::none;
    std::size_t unread_bytes = 0;
    /// While it waits. Each is the id of the next, a `Batch`, and the lines that are left of it.
    ObjectId first_kept = ObjectId::none;
    ObjectId last_kept = ObjectId::none;
  };

  struct Changes {
    void add(const Change& change, Bytes word = {}) {
      if (!packed.fits(sizeof change + word.size())) send();
      packed.add(change, word);
      unread_bytes += sizeof change + word.size();
    }
    void send() {
      hand_over(context, kRanker, Type::changes, bytes_in(batch), packed.bytes());
      packed.clear();
    }

    Context& context;
    Batch batch;
    Packer& packed;
    std::size_t& unread_bytes;
  };

  void on_message(Context& context, State& own, const Message& message) const {
    Bytes lines = message.bytes;
    if (message.from == ActorId{kFilter.group, kRanker}) return resume(context, own);
    const std::optional<Batch> batch = take<Batch>(lines);
    if (!batch || message.from != kFilter) return;
    const bool waits = own.first_kept != ObjectId::none;
    if (!waits && work_on(context, own, *batch, lines)) return;
    const ObjectId kept = keep(context, ObjectId::none, *batch, lines);
    (waits ? context.get<ObjectId>(own.last_kept) : own.first_kept) = kept;
    own.last_kept = kept;
  }

  static ObjectId keep(Context& context, ObjectId next, const Batch& batch, Bytes lines) {
    const ObjectId kept = context.allocate(sizeof next + sizeof batch + lines.size());
    context.get<ObjectId>(kept) = next;
    copy_to(bytes_in(batch), context.bytes(kept).data() + sizeof next);
    copy_to(lines, context.bytes(kept).data() + sizeof next + sizeof batch);
    return kept;
  }

  void resume(Context& context, State& own) const {
    own.unread_bytes = 0;
    while (own.first_kept != ObjectId::none) {
      Bytes lines = context.bytes(own.first_kept);
      const ObjectId next = take<ObjectId>(lines).value_or(ObjectId::none);
      const Batch batch = take<Batch>(lines).value_or(Batch{});
      const bool is_done = work_on(context, own, batch, lines);
      replace(context, own.first_kept, is_done ? next : keep(context, next, batch, lines));
      if (next == ObjectId::none) own.last_kept = own.first_kept;
      if (!is_done) return;
    }
  }

  /// False if it must wait for the ranker. `lines` are then those that are left.
  bool work_on(Context& context, State& own, const Batch& batch, Bytes& lines) const {
    Packer packed;
    Changes changes{context, {batch.tag, batch.client}, packed, own.unread_bytes};
    for (Bytes rest = lines; const std::optional<Line> line = take<Line>(rest); lines = rest) {
      while (own.pane < line->pane && own.oldest != ObjectId::none) {
        if (end_pane(own, changes)) continue;
        changes.send();
        hand_over(context, kRanker, Type::caught_up, {});
        return false;
      }
      own.pane = std::max(own.pane, line->pane);
      const Bytes bytes = rest.first(std::min(line->length, rest.size()));
      const std::string_view text = text_of(bytes);
      for (std::size_t end = 0, at = 0; (at = text.find_first_not_of(kSpace, end)) != text.npos;) {
        end = std::min(text.find_first_of(kSpace, at), text.size());
        count(context, own, bytes.subspan(at, end - at));
      }
      rest = rest.subspan(bytes.size());
    }
    changes.batch.is_last = 1;
    changes.send();
    return true;
  }

  static Bytes text_in(Context& context, ObjectId word) {
    return Bytes(context.bytes(word)).subspan(sizeof(Word));
  }

  static void count(Context& context, State& own, Bytes text) {
    const std::uint32_t hash = packet::hash_bytes(text, own.seed);
    ObjectId word = own.words.find(context, hash, [&](ObjectId each) {
      return text_of(text_in(context, each)) == text_of(text);
    });
    if (word == ObjectId::none) {
      word = context.allocate(sizeof(Word) + text.size());
      copy_to(text, context.bytes(word).data() + sizeof(Word));
      own.words.add(context, hash, word);
    }
    ObjectId& open = context.get<Word>(word).open;
    if (open == ObjectId::none) {
      open = object_from(context, bytes_in(Tally{word, ObjectId::none, own.pane, 0}));
      (own.oldest == ObjectId::none ? own.oldest : context.get<Tally>(own.newest).next) = open;
      own.newest = open;
      if (own.first_open == ObjectId::none) own.first_open = open;
    }
    ++context.get<Tally>(open).count;
  }

  /// False if it has got only part of the way.
  bool end_pane(State& own, Changes& changes) const {
    Context& context = changes.context;
    const auto set_total = [&](ObjectId word, std::uint64_t total) {
      const Bytes text = text_in(context, word);
      changes.add({std::exchange(context.get<Word>(word).total, total), total, text.size()}, text);
    };
    while (own.first_open != ObjectId::none) {
      if (own.unread_bytes > kMostUnread) return false;
      const auto tally = context.get<Tally>(own.first_open);
      context.get<Word>(tally.word).open = ObjectId::none;
      set_total(tally.word, context.get<Word>(tally.word).total + tally.count);
      own.first_open = tally.next;
    }
    while (own.oldest != ObjectId::none &&
           own.pane - context.get<Tally>(own.oldest).pane >= panes) {
      if (own.unread_bytes > kMostUnread) return false;
      const auto tally = context.get<Tally>(own.oldest);
      const std::uint64_t total = context.get<Word>(tally.word).total - tally.count;
      set_total(tally.word, total);
      if (total == 0) {
        own.words.remove(context, packet::hash_bytes(text_in(context, tally.word), own.seed),
                         tally.word);
        context.free(tally.word);
      }
      replace(context, own.oldest, tally.next);
    }
    changes.add({.after = own.pane++});
    return true;
  }

  std::uint64_t panes;
};

/// The window's words in the order of their ranks: each key is a count, inverted, and then the
/// word.
struct Ranker {
  struct State {
    SkipList ranks;
  };

  void on_message(Context& context, State& own, const Message& message) const {
    if (message.from != ActorId{kFilter.group, kCounter}) return;
    if (static_cast<Type>(message.type) == Type::caught_up) {
      return hand_over(context, kCounter, Type::caught_up, {});
    }
    Bytes changes = message.bytes;
    const std::optional<Batch> batch = take<Batch>(changes);
    if (!batch) return;
    Packer key;
    const auto key_for = [&key](std::uint64_t count, Bytes word) {
      key.clear();
      key.add(std::uint64_t{htobe64(~count)}, word);
      return key.bytes();
    };
    for_each_item<Change>(changes, [&](const Change& change, Bytes word) {
      if (word.empty()) return report(context, own, batch->client, change.after);
      if (change.before > 0) own.ranks.erase(context, key_for(change.before, word));
      if (change.after > 0) own.ranks.find_or_add(context, key_for(change.after, word));
    });
    if (batch->is_last != 0) post(context, batch->client, Type::done, batch->tag);
  }

  void report(Context& context, const State& own, ActorId client, std::uint64_t pane) const {
    Packer counts;
    const auto send = [&] {
      if (!counts.empty() && !post(context, client, Type::ranking, pane, counts.bytes())) {
        fail("its client does not keep up with the rankings");
      }
      counts.clear();
    };
    ObjectId node = own.ranks.first();
    for (std::size_t rank = 0; rank < top && node != ObjectId::none; ++rank) {
      Bytes word = SkipList::key_of(context, node);
      const std::uint64_t count = ~be64toh(take<std::uint64_t>(word).value_or(0));
      if (!counts.fits(sizeof(Count) + word.size())) send();
      counts.add(Count{count, word.size()}, word);
      node = SkipList::after(context, node);
    }
    send();
  }

  std::size_t top;
};

}  // namespace

void require_pattern(const std::string& pattern) { const Filter tried(pattern); }

void spawn_pipeline(Runtime& runtime, const Settings& settings, const Placing& placing) {
  require_range("the panes of a window", settings.panes, 1, UINT32_MAX);
  const auto options = [&](const char* name, std::size_t quota) {
    return placing({.name = name, .quota_bytes = quota, .time_limit = kAppTimeLimit});
  };
  constexpr std::size_t kQuota = std::size_t{2} << 30U;
  runtime.spawn<Filter>(kFilter.number, options("filter", 4096), settings.pattern);
  runtime.spawn<Counter>(kCounter, options("counter", kQuota), settings.panes);
  runtime.spawn<Ranker>(kRanker, options("ranker", kQuota), settings.top);
}

}  // namespace offpath::actor::analytics
