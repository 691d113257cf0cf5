#include "structures/object_index.h"

#include <algorithm>
#include <utility>

namespace offpath::actor {

void ObjectIndex::add(Context& context, std::uint32_t hash, ObjectId object) {
  if (directory_ == ObjectId::none) {
    directory_ = object_from(context, bytes_in(context.allocate(sizeof(Bucket))));
  }
  for (;; split(context, hash)) {
    Bucket& bucket = bucket_for(context, hash);
    const auto place = std::ranges::find(bucket.objects, ObjectId::none);
    if (place == bucket.objects.end()) continue;
    *place = object;
    bucket.hashes[place - bucket.objects.begin()] = hash;
    return;
  }
}

void ObjectIndex::split(Context& context, std::uint32_t hash) {
  Bucket& full = bucket_for(context, hash);
  if (full.depth >= 28) fail("too many keys have nearly the same hash");
  const std::size_t bit = std::size_t{1} << full.depth;
  if (const Bytes old = context.bytes(directory_); bit * sizeof(ObjectId) >= old.size()) {
    const ObjectId doubled = context.allocate(2 * old.size());
    copy_to(old, copy_to(old, context.bytes(doubled).data()));
    replace(context, directory_, doubled);
  }
  const ObjectId made = context.allocate(sizeof(Bucket));
  auto& upper = context.get<Bucket>(made);
  upper.depth = ++full.depth;
  upper.hashes = full.hashes;
  for (std::size_t i = 0; i < kPlaces; ++i) {
    if ((full.hashes[i] & bit) != 0) std::swap(upper.objects[i], full.objects[i]);
  }
  const std::span<ObjectId> all = buckets(context);
  for (std::size_t i = (hash & (bit - 1)) | bit; i < all.size(); i += 2 * bit) all[i] = made;
}

void ObjectIndex::remove(Context& context, std::uint32_t hash, ObjectId object) const {
  std::ranges::replace(bucket_for(context, hash).objects, object, ObjectId::none);
}

void ObjectIndex::clear(Context& context, const std::function<void(ObjectId)>& dispose) {
  if (directory_ == ObjectId::none) return;
  const std::span<ObjectId> all = buckets(context);
  // Backwards, since a bucket is freed where it is first named.
  for (std::size_t i = all.size(); i-- > 0;) {
    const auto& bucket = context.get<Bucket>(all[i]);
    if (i >> bucket.depth % 64 != 0) continue;
    for (const ObjectId object : bucket.objects) {
      if (object != ObjectId::none) dispose(object);
    }
    context.free(all[i]);
  }
  replace(context, directory_);
}

}  // namespace offpath::actor
