#pragma once

#include "structures/packing.h"

namespace offpath::actor {

/// Finds objects by a hash: an extendible hash table, which grows by splitting one bucket at a
/// time. Unlike `packet::HashTable` it is made of objects, so it can be part of a `State`.
class ObjectIndex {
 public:
  /// The object with that hash for which `is_it(object)` holds, or none.
  template <class IsIt>
  [[nodiscard]] ObjectId find(Context& context, std::uint32_t hash, IsIt is_it) const {
    if (directory_ == ObjectId::none) return ObjectId::none;
    const Bucket& bucket = bucket_for(context, hash);
    for (std::size_t i = 0; i < kPlaces; ++i) {
      const ObjectId object = bucket.objects[i];
      if (bucket.hashes[i] == hash && object != ObjectId::none && is_it(object)) return object;
    }
    return ObjectId::none;
  }

  void add(Context& context, std::uint32_t hash, ObjectId object);
  /// It does not free the object.
  void remove(Context& context, std::uint32_t hash, ObjectId object) const;
  /// Gives each object to `dispose`.
  void clear(Context& context, const std::function<void(ObjectId)>& dispose);

 private:
  static constexpr std::size_t kPlaces = 16;

  struct Bucket {
    /// Its hashes agree in so many low bits.
    std::uint64_t depth;
    std::array<std::uint32_t, kPlaces> hashes;
    std::array<ObjectId, kPlaces> objects;
  };

  [[nodiscard]] std::span<ObjectId> buckets(Context& context) const {
    const std::span<std::byte> bytes = context.bytes(directory_);
    return {reinterpret_cast<ObjectId*>(bytes.data()), bytes.size() / sizeof(ObjectId)};
  }
  [[nodiscard]] Bucket& bucket_for(Context& context, std::uint32_t hash) const {
    const std::span<ObjectId> all = buckets(context);
    if (all.empty()) fail("a hash table is damaged");
    return context.get<Bucket>(all[hash & (all.size() - 1)]);
  }
  void split(Context& context, std::uint32_t hash);

  ObjectId directory_ = ObjectId::none;
};

}  // namespace offpath::actor
