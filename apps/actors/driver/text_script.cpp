#include "analytics/pipeline.h"
#include "driver/script.h"

namespace offpath::actor {

void TextScript::add_line(std::uint64_t pane, std::string_view line) {
  require_range("a line's length", line.size(), 0, analytics::kLongestLine);
  const analytics::Line header{pane, line.size()};
  for (const Bytes part : {bytes_in(header), bytes_of(line)}) {
    lines_.insert(lines_.end(), part.begin(), part.end());
  }
  panes_ = pane + 1;
}

bool TextScript::compose(Request& request) {
  if (request.part == Part::audit || (request.part == Part::loading && passes_ > 0)) return false;
  Packer batch;
  const std::uint64_t first_pane = passes_ * panes_;
  do {
    Bytes rest = Bytes(lines_).subspan(next_);
    const std::optional<analytics::Line> line = take<analytics::Line>(rest);
    if (!line) {
      // It ends the last pane.
      batch.add(analytics::Line{++passes_ * panes_});
      next_ = 0;
      break;
    }
    const std::size_t extent = sizeof *line + line->length;
    if (!batch.empty() && batch.bytes().size() + extent > batch_bytes_) break;
    batch.add(analytics::Line{first_pane + line->pane, line->length}, rest.first(line->length));
    next_ += extent;
  } while (true);
  request.to = analytics::kFilter;
  request.set(bytes_in(analytics::Batch{}), batch.bytes());
  return true;
}

Script::Verdict TextScript::judge(const Message& /*answer*/, Request& /*request*/) {
  return Verdict::done;
}

bool TextScript::overhear(const Message& message) {
  if (static_cast<analytics::Type>(message.type) != analytics::Type::ranking) return false;
  Bytes counts = keeps_ranks_ ? message.bytes : Bytes();
  const std::uint64_t pane = take<std::uint64_t>(counts).value_or(0);
  for_each_item<analytics::Count>(counts, [&](const analytics::Count& count, Bytes word) {
    ranks_.push_back({pane, count.count, std::string(text_of(word))});
  });
  return true;
}

void TextScript::conclude(Part /*part*/) { keeps_ranks_ = false; }

}  // namespace offpath::actor
