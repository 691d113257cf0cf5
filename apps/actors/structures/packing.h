/// Writing and reading the applications' messages.
#pragma once

#include <algorithm>
#include <array>

#include "offpath/actor.h"
#include "system/bytes.h"
#include "system/failure.h"

namespace offpath::actor {

/// A message in the making.
class Packer {
 public:
  [[nodiscard]] Bytes bytes() const noexcept { return std::span(bytes_).first(size_); }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// It leaves room for a header that is sent before it.
  [[nodiscard]] bool fits(std::size_t more) const noexcept { return size_ + more <= bytes_.size(); }
  void clear() noexcept { size_ = 0; }

  /// A layout, and what follows it. Throws `Error` if they do not fit.
  template <class Layout>
  void add(const Layout& layout, Bytes first = {}, Bytes second = {}) {
    if (!fits(sizeof layout + first.size() + second.size())) fail("a message is too long");
    for (const Bytes part : {bytes_in(layout), first, second}) {
      copy_to(part, bytes_.data() + size_);
      size_ += part.size();
    }
  }

 private:
  std::array<std::byte, kMaxMessageBytes - 64> bytes_;
  std::size_t size_ = 0;
};

/// Calls `visit(layout, rest)` for each layout and the `layout.following()` bytes after it. False
/// if the bytes end in the middle of one.
template <class Layout, class Visit>
bool for_each_item(Bytes bytes, Visit visit) {
  while (!bytes.empty()) {
    const std::optional<Layout> layout = take<Layout>(bytes);
    if (!layout || layout->following() > bytes.size()) return false;
    visit(*layout, bytes.first(layout->following()));
    bytes = bytes.subspan(layout->following());
  }
  return true;
}

/// To another group, which may not get it.
template <class Type, class Layout>
bool post(Context& context, ActorId to, Type type, const Layout& layout, Bytes rest = {}) {
  return context.send(to, static_cast<std::uint32_t>(type), bytes_in(layout), rest);
}

/// To an actor of the same group, without which this one cannot go on.
template <class Type>
void hand_over(Context& context, std::uint16_t number, Type type, Bytes first, Bytes second = {}) {
  if (!context.send({context.self().group, number}, static_cast<std::uint32_t>(type), first,
                    second)) {
    fail("actor {}.{} takes no more messages", context.self().group, number);
  }
}

inline ObjectId object_from(Context& context, Bytes bytes) {
  const ObjectId object = context.allocate(bytes.size());
  copy_to(bytes, context.bytes(object).data());
  return object;
}

inline Bytes bytes_or_none(Context& context, ObjectId object) {
  return object == ObjectId::none ? Bytes() : context.bytes(object);
}

/// Frees what `place` names, if anything, and puts `object` there.
inline void replace(Context& context, ObjectId& place, ObjectId object = ObjectId::none) {
  if (place != ObjectId::none) context.free(place);
  place = object;
}

/// Settles where an application's actor starts and whether it moves, by its name.
using Placing = std::function<ActorOptions(ActorOptions)>;

/// Far more than the longest handler takes on a SoC, such as one that empties a table.
inline constexpr std::chrono::seconds kAppTimeLimit{20};

}  // namespace offpath::actor
