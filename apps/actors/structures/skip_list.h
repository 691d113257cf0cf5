#pragma once

#include "structures/packing.h"
#include "system/random.h"

namespace offpath::actor {

/// Keys in the order of their bytes, each with an object as its value, or none. Its nodes are
/// objects and its links are ids, so it can be part of a `State`.
class SkipList {
 public:
  /// These two give a node, or none.
  [[nodiscard]] ObjectId find(Context& context, Bytes key);
  [[nodiscard]] ObjectId first() const noexcept { return heads_[0]; }

  ObjectId find_or_add(Context& context, Bytes key);
  /// Both free the values too.
  void erase(Context& context, Bytes key);
  void clear(Context& context);

  static ObjectId after(Context& context, ObjectId node);
  static Bytes key_of(Context& context, ObjectId node);
  static ObjectId& value_of(Context& context, ObjectId node);

 private:
  static constexpr std::size_t kTallest = 14;
  /// At each level, the link to the first node that is not before a key.
  using Trail = std::array<ObjectId*, kTallest>;

  ObjectId seek(Context& context, Bytes key, Trail& trail);

  std::array<ObjectId, kTallest> heads_{};
  SeededRandom random_{1};
};

}  // namespace offpath::actor
