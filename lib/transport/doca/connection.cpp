#include "transport/doca/connection.h"

#include "transport/op_rules.h"

namespace offpath::doca {
namespace {

const Segment& segment_of(const Op& op, std::size_t index) noexcept {
  return index == 0 ? op.local : op.gather[index - 1];
}

std::uint64_t address_of(const Segment& segment) noexcept {
  return reinterpret_cast<std::uintptr_t>(segment.data);
}

}  // namespace

std::uint32_t Areas::add(Area area) {
  auto entry = std::find(areas_.begin(), areas_.end(), nullptr);
  if (entry == areas_.end()) entry = areas_.emplace(entry);
  *entry = std::make_unique<Area>(std::move(area));
  return static_cast<std::uint32_t>(entry - areas_.begin());
}

RemoteRegion Connection::import_region(std::span<const std::byte> descriptor) {
  Area area = device_.import_area(descriptor);
  if (!engine_) engine_.emplace(device_, poller_, depth_);
  RemoteRegion remote{area.address, area.size};
  remote.key = imports_.add(std::move(area));
  return remote;
}

void Connection::forget_region(std::uint32_t key) noexcept {
  if (const Area* area = imports_.find(key)) {
    engine_->forget(*area);
    imports_.remove(key);
  }
}

void Connection::forget_local(const Area& area) noexcept {
  if (engine_) engine_->forget(area);
}

void Connection::enqueue(const Op& op, bool valid) noexcept {
  ops_.push({op, valid ? total_length(op) : 0, 0, {0, valid ? Status::ok : Status::invalid}});
}

/// DOCA checks neither ranges nor, for reads, rights: a mistake is undefined behaviour.
Status Connection::admit(const Pending& pending) const noexcept {
  const Op& op = pending.op;
  const Area* remote = imports_.find(op.remote_key);
  if (remote == nullptr || !remote->holds(op.remote_address, pending.length) ||
      !(op.code == OpCode::read ? remote->access.read : remote->access.write)) {
    return Status::access_denied;
  }
  for (std::size_t i = 0; i <= op.gather.size(); ++i) {
    const Segment& segment = segment_of(op, i);
    const Area* local = local_.find(segment.key);
    if (segment.length > 0 &&
        (local == nullptr || !local->holds(address_of(segment), segment.length))) {
      return Status::local_error;
    }
  }
  return Status::ok;
}

/// False if some of it must wait.
bool Connection::start(Pending& pending) noexcept {
  const Op& op = pending.op;
  if (pending.progress.status == Status::invalid) return true;
  if (const Status refusal = admit(pending); refusal != Status::ok) {
    pending.progress.status = failure_ = refusal;
    return false;
  }
  if (op.fence && pending.started_bytes == 0 && !engine_->is_idle()) return false;
  std::size_t segment_start = 0;
  for (std::size_t i = 0; pending.started_bytes < pending.length;) {
    const Segment& segment = segment_of(op, i);
    const std::size_t offset = pending.started_bytes - segment_start;
    if (offset >= segment.length) {
      segment_start += segment.length;
      ++i;
      continue;
    }
    if (!engine_->has_room() || engine_->failure() != Status::ok) return false;
    const std::uint64_t length = std::min(segment.length - offset, device_.max_copy_bytes());
    engine_->add({local_.find(segment.key), address_of(segment) + offset,
                  imports_.find(op.remote_key), op.remote_address + pending.started_bytes, length,
                  op.code == OpCode::write, &pending.progress});
    pending.started_bytes += length;
  }
  return true;
}

void Connection::start_copies() noexcept {
  while (started_ < ops_.size() && failure() == Status::ok && start(ops_[started_])) ++started_;
  if (engine_) engine_->ring_doorbell();
}

void Connection::complete_ops(PeerId peer, SoftwareQueues& queues) noexcept {
  while (!ops_.empty() && ops_.front().progress.copies_in_flight == 0) {
    Status status = ops_.front().progress.status;
    if (started_ > 0) {
      --started_;
    } else if (failure() == Status::ok) {
      return;
    } else if (status == Status::ok) {
      status = Status::flushed;
    }
    queues.finish_op(peer, ops_.pop().op.tag, status);
  }
}

void Connection::abandon() noexcept {
  if (failure() != Status::ok) return;
  failure_ = Status::flushed;
  for (std::size_t i = 0; i < ops_.size(); ++i) ops_[i].progress.status = Status::flushed;
}

}  // namespace offpath::doca
