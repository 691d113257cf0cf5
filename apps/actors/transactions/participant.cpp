/// A share of the keys, with their versions and locks. It keeps nothing on disk: the coordinator
/// loads it from its log.

#include "packet/hash.h"
#include "structures/object_index.h"
#include "transactions/messages.h"

namespace offpath::actor::transactions {
namespace {

struct Participant {
  struct Record {
    std::uint64_t key;
    std::uint64_t version;
    /// The transaction that has locked it, or 0.
    std::uint64_t holder;
    ObjectId value;
  };

  struct State {
    ObjectIndex records;
    std::uint64_t seed = secret<std::uint64_t>();
    std::uint64_t epoch = 0;
    bool is_loaded = false;

    [[nodiscard]] std::uint32_t hash_of(std::uint64_t key) const noexcept {
      return packet::hash_of(key, seed);
    }
    [[nodiscard]] ObjectId find(Context& context, std::uint64_t key) const {
      return records.find(context, hash_of(key),
                          [&](ObjectId each) { return context.get<Record>(each).key == key; });
    }
    [[nodiscard]] Record read(Context& context, std::uint64_t key) const {
      const ObjectId found = find(context, key);
      return found != ObjectId::none ? context.get<Record>(found) : Record{};
    }
    Record& find_or_add(Context& context, std::uint64_t key) {
      ObjectId found = find(context, key);
      if (found == ObjectId::none) {
        found = object_from(context, bytes_in(Record{key, 0, 0, ObjectId::none}));
        records.add(context, hash_of(key), found);
      }
      return context.get<Record>(found);
    }
  };

  static void on_message(Context& context, State& own, const Message& message) {
    Bytes items = message.bytes;
    const std::optional<Order> order = take<Order>(items);
    if (!order || message.from != kCoordinator) return;
    Reply reply{*order, static_cast<Type>(message.type)};
    if (reply.to == Type::reset && order->epoch > own.epoch) reset(context, own, order->epoch);
    const bool loads = reply.to >= Type::reset;
    Packer found;
    if (order->epoch != own.epoch || loads == own.is_loaded) {
      reply.verdict = Verdict::other_epoch;
    } else if (reply.to == Type::lock || reply.to == Type::validate) {
      reply.verdict = are_free(context, own, reply, items) ? Verdict::yes : Verdict::no;
      if (reply.to == Type::lock && reply.verdict == Verdict::yes) {
        lock(context, own, order->transaction, items, found);
      }
    } else if (reply.to == Type::abort) {
      release(context, own, order->transaction, items);
    } else {
      store(context, own, items);
      own.is_loaded |= reply.to == Type::load_last;
    }
    post(context, kCoordinator, Type::reply, reply, found.bytes());
  }

  static void reset(Context& context, State& own, std::uint64_t epoch) {
    own.records.clear(context, [&](ObjectId record) {
      replace(context, context.get<Record>(record).value);
      context.free(record);
    });
    own.epoch = epoch;
    own.is_loaded = false;
  }

  static bool are_free(Context& context, const State& own, const Reply& reply, Bytes items) {
    bool are = items.size() <= kMostSteps * sizeof(Item);
    for_each_item<Item>(items, [&](const Item& item, Bytes) {
      const Record record = own.read(context, item.key);
      are &= record.holder == 0 && (reply.to == Type::lock || record.version == item.version);
    });
    return are;
  }

  static void lock(Context& context, State& own, std::uint64_t holder, Bytes items, Packer& found) {
    for_each_item<Item>(items, [&](const Item& item, Bytes) {
      if (item.is_written != 0) own.find_or_add(context, item.key).holder = holder;
      const Record record = own.read(context, item.key);
      const Bytes value = bytes_or_none(context, record.value);
      found.add(Item{item.key, record.version, static_cast<std::uint32_t>(value.size())}, value);
    });
  }

  static void release(Context& context, State& own, std::uint64_t holder, Bytes items) {
    for_each_item<Item>(items, [&](const Item& item, Bytes) {
      const ObjectId found = own.find(context, item.key);
      if (found == ObjectId::none || context.get<Record>(found).holder != holder) return;
      context.get<Record>(found).holder = 0;
      if (context.get<Record>(found).value != ObjectId::none) return;
      own.records.remove(context, own.hash_of(item.key), found);
      context.free(found);
    });
  }

  static void store(Context& context, State& own, Bytes items) {
    for_each_item<Item>(items, [&](const Item& item, Bytes value) {
      Record& record = own.find_or_add(context, item.key);
      replace(context, record.value);
      record = {item.key, item.version, 0,
                object_from(context, value.first(std::min(value.size(), kLongestValue)))};
    });
  }
};

}  // namespace

void spawn_participant(Runtime& runtime, const ActorOptions& options) {
  runtime.spawn<Participant>(kParticipant, options);
}

}  // namespace offpath::actor::transactions
