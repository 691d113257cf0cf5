/// The latest writes, in a skip list. A full one is frozen, and kept until the tables have it.

#include <utility>

#include "paxos/replica.h"
#include "structures/skip_list.h"

namespace offpath::actor::paxos {
namespace {

struct Memtable {
  /// A key without a value has been removed.
  struct State {
    SkipList fresh;
    SkipList frozen;
    /// The next of the frozen list, and the node that it starts at.
    Part part;
    ObjectId unsent = ObjectId::none;
  };

  static void on_message(Context& context, State& own, const Message& message) {
    if (message.from.group != context.self().group) return;
    const auto type = static_cast<Type>(message.type);
    if (type == Type::apply) return apply(context, own, message.bytes);
    if (type == Type::gets) return look_up(context, own, message.bytes);
    const Index index = message.as<Index>().value_or(0);
    if (type == Type::flush) {
      std::swap(own.fresh, own.frozen);
      own.part = {index};
      own.unsent = own.frozen.first();
      send_part(context, own);
    } else if (type == Type::installed) {
      own.fresh.clear(context);
      own.frozen.clear(context);
      own.part = {};
    } else if (type == Type::part_taken && index == own.part.index) {
      send_part(context, own);
    } else if (type == Type::written && index == own.part.index) {
      own.frozen.clear(context);
      hand_over(context, kConsensus, Type::written, bytes_in(index));
    }
  }

  static void apply(Context& context, State& own, Bytes batch) {
    for_each_item<Command>(batch, [&](const Command& command, Bytes rest) {
      const ObjectId node = own.fresh.find_or_add(context, rest.first(command.key_length));
      ObjectId& value = SkipList::value_of(context, node);
      replace(context, value);
      if (command.verb == Verb::put) value = object_from(context, rest.subspan(command.key_length));
    });
  }

  static void look_up(Context& context, State& own, Bytes gets) {
    Packer misses;
    for_each_item<Command>(gets, [&](const Command& command, Bytes key) {
      ObjectId node = own.fresh.find(context, key);
      if (node == ObjectId::none) node = own.frozen.find(context, key);
      if (node == ObjectId::none) return misses.add(command, key);
      const ObjectId value = SkipList::value_of(context, node);
      answer(context, command, value == ObjectId::none ? Outcome::not_found : Outcome::done,
             bytes_or_none(context, value));
    });
    if (!misses.empty()) hand_over(context, kReader, Type::gets, misses.bytes());
  }

  static void send_part(Context& context, State& own) {
    Packer pairs;
    for (; own.unsent != ObjectId::none; own.unsent = SkipList::after(context, own.unsent)) {
      const Bytes key = SkipList::key_of(context, own.unsent);
      const ObjectId object = SkipList::value_of(context, own.unsent);
      const Bytes value = bytes_or_none(context, object);
      if (!pairs.empty() && !pairs.fits(sizeof(Pair) + key.size() + value.size())) break;
      pairs.add(Pair{static_cast<std::uint32_t>(key.size()),
                     object == ObjectId::none ? Pair::kRemoved
                                              : static_cast<std::uint32_t>(value.size())},
                key, value);
    }
    own.part.is_last = own.unsent == ObjectId::none ? 1 : 0;
    hand_over(context, kTables, Type::part, bytes_in(own.part), pairs.bytes());
    ++own.part.number;
  }
};

}  // namespace

void spawn_memtable(Runtime& runtime, const ActorOptions& options) {
  runtime.spawn<Memtable>(kMemtable, options);
}

}  // namespace offpath::actor::paxos
