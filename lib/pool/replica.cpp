#include "pool/replica.h"

namespace offpath::pool {

void refuse(Channel& channel, const Message& request, std::string_view why) {
  std::string answer(text_of(bytes_in(Header{.kind = Header::refusal})));
  channel.reply(request, bytes_of(answer.append(why.substr(0, 500))));
}

bool Replica::is_building() const {
  return building_.valid() &&
         building_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void Replica::take_request(const Message& request) {
  Bytes body = request.bytes;
  const std::optional<Header> header = take<Header>(body);
  if (!header || header->format != kWireFormat || header->sequence - next_sequence_ > kParts + 1)
    return refuse(channel_, request, "it runs another release");
  if (header->sequence != next_sequence_) {
    early_[header->sequence] = {request.tag, std::string(text_of(request.bytes))};
    return;
  }
  carry_out(request, request.bytes);
  while (const auto next = early_.extract(next_sequence_))
    carry_out({.peer = gateway_, .tag = next.mapped().first}, bytes_of(next.mapped().second));
}

void Replica::carry_out(const Message& request, Bytes body) try {
  ++next_sequence_;
  const Header header = take<Header>(body).value_or(Header{});
  if (header.kind == Header::open) return open(request, header, body);
  if (blueprint_ && header.kind == Header::sync) {
    channel_.reply(request, sync(header, body));
    return;
  }
  if (!blueprint_ || header.kind != Header::work || !read_packets(body, burst_))
    fail("that is no request");
  blueprint_->run(stage_, burst_, burst_.onward());
  channel_.reply(request, draft_.start({.kind = Header::work}).add_results(burst_).bytes());
  channel_.flush();
} catch (const std::exception& error) {
  refuse(channel_, request, error.what());
}

void Replica::open(const Message& request, const Header& header, Bytes body) {
  if (blueprint_ || building_.valid() || assignment_.size() > Assignment::kMostBytes)
    fail("that is no assignment");
  assignment_ += text_of(body);
  if ((header.flags & Header::kIsLast) == 0) {
    channel_.reply(request, bytes_in(Header{}));
    return;
  }
  const Assignment its = Assignment::read(bytes_of(std::exchange(assignment_, {})));
  stage_ = its.stage;
  last_open_ = request;
  building_ = std::async(std::launch::async, [its, &workshop = workshop_] {
    return std::make_unique<Blueprint>(workshop, its.recipe, its.writer, its.stage);
  });
}

void Replica::tend() try {
  if (!building_.valid() || is_building()) return;
  blueprint_ = building_.get();
  channel_.reply(last_open_, bytes_in(Header{.flags = Header::kIsLast}));
} catch (const std::exception& error) {
  refuse(channel_, last_open_, error.what());
}

Bytes Replica::sync(const Header& header, Bytes body) {
  Store& store = blueprint_->store();
  const std::optional<std::uint32_t> flows = blueprint_->stages()[stage_].flows;
  if ((header.flags & Header::kHasBuckets) != 0) {
    const auto own = take<std::array<std::uint8_t, kBuckets>>(body);
    if (!own || !flows) fail("that is no list of buckets");
    Buckets buckets{};
    std::ranges::copy(*own, buckets.begin());
    store.keep_only(*flows, buckets);
  }
  changes_.clear();
  while (const std::optional<Change> change = take<Change>(body)) {
    if (!store.is_sound(*change)) fail("that is no entry");
    changes_.push_back(*change);
  }
  store.apply(changes_);
  changes_.clear();
  const bool has_more = store.take_changes(
      changes_, (header.flags & Header::kWantsChanges) != 0 ? kChangesAtOnce : 0);
  draft_.start({.kind = Header::sync, .flags = has_more ? Header::kHasMore : std::uint16_t{}});
  return draft_.add(std::as_bytes(std::span(changes_))).bytes();
}

}  // namespace offpath::pool
