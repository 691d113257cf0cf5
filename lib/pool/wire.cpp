#include "pool/wire.h"

namespace offpath::pool {
namespace {

using Shape = Backstage::Shape;

struct Record {
  Notes notes;
  Shape shape;

  [[nodiscard]] bool is_sound() const noexcept {
    const bool has_headers =
        shape.network + 20 <= shape.transport && shape.transport <= shape.payload;
    return shape.size <= shape.room && shape.room <= Burst::kMostRoom &&
           shape.payload + shape.payload_size <= shape.size && shape.flaw <= Flaw::fragment &&
           (shape.flaw != Flaw::none || has_headers) && shape.fate <= Backstage::Fate::dropped &&
           notes.time_ns >= 0;
  }
  [[nodiscard]] bool returns_frame() const noexcept {
    return shape.is_edited != 0 && shape.fate != Backstage::Fate::dropped;
  }
  void put_in(Packet& packet) const noexcept {
    static_cast<Notes&>(packet) = notes;
    Backstage::shape_of(packet) = shape;
  }
};
static_assert(sizeof(Record) == 64);

Record record_of(const Packet& packet) noexcept { return {packet, Backstage::shape_of(packet)}; }

struct AssignmentHead {
  std::uint64_t salt;
  std::uint32_t stage;
  std::uint32_t writer;
};

}  // namespace

std::string Assignment::written() const {
  std::string all(text_of(bytes_in(AssignmentHead{recipe.salt, stage, writer})));
  const auto add = [&all](const std::string& each) {
    all.append(text_of(bytes_in(std::uint64_t{each.size()}))).append(each);
  };
  add(recipe.name);
  for (const auto& [name, value] : recipe.settings) {
    add(name);
    add(value);
  }
  return all;
}

Assignment Assignment::read(Bytes bytes) {
  const std::optional<AssignmentHead> head = take<AssignmentHead>(bytes);
  const auto next = [&bytes] {
    const std::uint64_t size = take<std::uint64_t>(bytes).value_or(UINT64_MAX);
    if (size > bytes.size()) fail("that is no assignment");
    return std::string(text_of(std::exchange(bytes, bytes.subspan(size)).first(size)));
  };
  if (!head || head->writer == 0 || head->writer >= Store::kMostWriters)
    fail("that is no assignment");
  Assignment its{{next(), {}, head->salt}, head->stage, head->writer};
  while (!bytes.empty()) {
    std::string name = next();
    its.recipe.settings[std::move(name)] = next();
  }
  return its;
}

Mask Draft::add_packets(Burst& burst, Mask packets) noexcept {
  Mask taken = 0;
  for (std::size_t grown = size_; packets != 0; packets &= packets - 1) {
    const Packet& packet = burst.packets()[std::countr_zero(packets)];
    Record record = record_of(packet);
    record.shape.is_edited = 0;
    if ((grown += sizeof record + record.shape.room) > kMessageBytes) break;
    add(bytes_in(record)).add(packet.frame());
    taken |= packets & -packets;
  }
  return taken;
}

Draft& Draft::add_results(Burst& burst) noexcept {
  for (const Packet& packet : burst.packets()) {
    const Record record = record_of(packet);
    add(bytes_in(record)).add(record.returns_frame() ? packet.frame() : Bytes());
  }
  return *this;
}

bool read_packets(Bytes body, Burst& burst) noexcept {
  burst.clear();
  for (std::size_t grown = sizeof(Header); !body.empty();) {
    const std::optional<Record> record = take<Record>(body);
    if (!record || !record->is_sound() || record->shape.size > body.size() ||
        burst.packets().size() == Burst::kPackets ||
        (grown += sizeof(Record) + record->shape.room) > kMessageBytes) {
      return false;
    }
    Packet& packet = burst.add_in_place(burst.reserve(record->shape.room), 0);
    record->put_in(packet);
    copy_to(body.first(record->shape.size), Backstage::data_of(packet));
    body = body.subspan(record->shape.size);
  }
  return true;
}

bool read_results(Bytes body, Burst& burst, Mask packets) noexcept {
  for (; packets != 0; packets &= packets - 1) {
    Packet& packet = burst.packets()[std::countr_zero(packets)];
    const Shape& own = Backstage::shape_of(packet);
    const std::optional<Record> record = take<Record>(body);
    if (!record || !record->is_sound() || record->shape.room != own.room) return false;
    const std::size_t sent = record->returns_frame() ? record->shape.size : 0;
    if (sent > body.size() || (record->shape.is_edited == 0 && record->shape.size != own.size))
      return false;
    const std::uint8_t was_edited = own.is_edited;
    record->put_in(packet);
    Backstage::shape_of(packet).is_edited |= was_edited;
    copy_to(body.first(sent), Backstage::data_of(packet));
    body = body.subspan(sent);
  }
  return body.empty();
}

}  // namespace offpath::pool
