#include "structures/skip_list.h"

#include <algorithm>
#include <bit>

namespace offpath::actor {
namespace {

/// Its links follow it, then its key.
struct Tower {
  ObjectId value;
  std::uint64_t height;

  ObjectId* links() noexcept { return reinterpret_cast<ObjectId*>(this + 1); }
  static std::size_t key_offset(std::size_t levels) noexcept {
    return sizeof(Tower) + levels * sizeof(ObjectId);
  }
};

struct Opened {
  Tower& tower;
  std::span<std::byte> key;
};

Opened open_tower(Context& context, ObjectId node) {
  const std::span<std::byte> bytes = context.bytes(node);
  auto& tower = *reinterpret_cast<Tower*>(bytes.data());
  if (bytes.size() < sizeof tower || tower.height > (bytes.size() - sizeof tower) / sizeof node) {
    fail("a skip list is damaged");
  }
  return {tower, bytes.subspan(Tower::key_offset(tower.height))};
}

}  // namespace

ObjectId SkipList::seek(Context& context, Bytes key, Trail& trail) {
  ObjectId* links = heads_.data();
  ObjectId not_before = ObjectId::none;
  bool is_equal = false;
  for (std::size_t level = kTallest; level-- > 0;) {
    while (links[level] != not_before && links[level] != ObjectId::none) {
      const Opened next = open_tower(context, links[level]);
      if (next.tower.height <= level) fail("a skip list is damaged");
      const int order = text_of(next.key).compare(text_of(key));
      if (order < 0) {
        links = next.tower.links();
      } else {
        not_before = links[level];
        is_equal = order == 0;
      }
    }
    trail[level] = &links[level];
  }
  return is_equal ? not_before : ObjectId::none;
}

ObjectId SkipList::find(Context& context, Bytes key) {
  Trail trail;
  return seek(context, key, trail);
}

ObjectId SkipList::find_or_add(Context& context, Bytes key) {
  Trail trail;
  if (const ObjectId found = seek(context, key, trail); found != ObjectId::none) return found;
  const std::size_t height =
      std::min<std::size_t>(1 + std::countr_zero(random_.next()) / 2, kTallest);
  const ObjectId node = context.allocate(Tower::key_offset(height) + key.size());
  context.get<Tower>(node).height = height;
  const Opened made = open_tower(context, node);
  copy_to(key, made.key.data());
  for (std::size_t level = 0; level < height; ++level) {
    made.tower.links()[level] = std::exchange(*trail[level], node);
  }
  return node;
}

void SkipList::erase(Context& context, Bytes key) {
  Trail trail;
  const ObjectId node = seek(context, key, trail);
  if (node == ObjectId::none) return;
  Tower& tower = open_tower(context, node).tower;
  for (std::size_t level = 0; level < std::min(tower.height, kTallest); ++level) {
    *trail[level] = tower.links()[level];
  }
  replace(context, tower.value);
  context.free(node);
}

void SkipList::clear(Context& context) {
  for (ObjectId node = first(); node != ObjectId::none;) {
    replace(context, value_of(context, node));
    replace(context, node, after(context, node));
  }
  heads_ = {};
}

ObjectId SkipList::after(Context& context, ObjectId node) {
  return open_tower(context, node).tower.links()[0];
}

Bytes SkipList::key_of(Context& context, ObjectId node) { return open_tower(context, node).key; }

ObjectId& SkipList::value_of(Context& context, ObjectId node) {
  return context.get<Tower>(node).value;
}

}  // namespace offpath::actor
