#include "store/change.h"

#include <cerrno>

#include "system/failure.h"

namespace offpath::replication {
namespace {

bool has_fitting_data(const Change& change) noexcept {
  const std::string_view data = text_of(change.data);
  switch (change.action) {
    case Action::write:
      return data.size() <= kLongestWrite && change.number <= kMaxFileBytes - data.size();
    case Action::make_link:
      return !data.empty() && data.size() <= kMaxTargetBytes && data.find('\0') == data.npos;
    case Action::rename:
      return objection_to(data, kLongestLoggedPath) == 0;
    case Action::begin_epoch:
    case Action::end_copy:
      return data.size() == sizeof(std::uint64_t);
    default:
      return data.empty() && change.number <= kMaxFileBytes;
  }
}

}  // namespace

std::uint64_t Change::epoch() const noexcept {
  Bytes rest = data;
  return is_of_tree() ? 0 : take<std::uint64_t>(rest).value_or(0);
}

ChangeHead head_of(const Change& change) noexcept {
  return {change.action,
          static_cast<std::uint8_t>(change.restates),
          static_cast<std::uint16_t>(change.mode),
          static_cast<std::uint32_t>(change.path.size()),
          change.number,
          change.modified};
}

Change parse_change(Bytes payload) {
  const std::optional<ChangeHead> head = take<ChangeHead>(payload);
  if (!head || head->action < Action::create || head->action > Action::end_copy ||
      head->path_bytes > payload.size() || (head->mode & ~kModeBits) != 0) {
    fail("a record of the log is malformed");
  }
  const Change change{
      head->action, text_of(payload.first(head->path_bytes)), head->mode,         head->modified,
      head->number, payload.subspan(head->path_bytes),        head->restates != 0};
  const bool may_be_root = !change.is_of_tree() || change.action == Action::set_attributes;
  if (!(may_be_root && change.path.empty()) && objection_to(change.path, kLongestLoggedPath) != 0) {
    fail("a record of the log has the path \"{}\", which is not in the tree",
         reason_in(bytes_of(change.path)));
  }
  if (!has_fitting_data(change)) {
    fail("a record of the log for \"{}\" is malformed", reason_in(bytes_of(change.path)));
  }
  return change;
}

int objection_to(std::string_view path, std::size_t longest) noexcept {
  if (path.size() > longest) return ENAMETOOLONG;
  if (path.find('\0') != std::string_view::npos) return EINVAL;
  for (std::size_t start = 0; start <= path.size();) {
    const std::string_view name = path.substr(start, path.find('/', start) - start);
    if (name.empty() || name == "." || name == "..") return EINVAL;
    if (name.size() > kMaxNameBytes) return ENAMETOOLONG;
    start += name.size() + 1;
  }
  return 0;
}

}  // namespace offpath::replication
