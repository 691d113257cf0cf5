#include "transport/tcp/stream.h"

#include <sys/socket.h>

#include <cerrno>

namespace offpath::tcp {
namespace {

constexpr std::size_t kInputBytes = 128U << 10U;
/// From this size on, a payload is worth a system call of its own to save a copy.
constexpr std::size_t kDirectFrom = 32U << 10U;

constexpr bool fetches(OpCode code) noexcept { return !carries_payload(code); }

}  // namespace

Stream::Stream(PeerId peer, FileDescriptor socket, std::size_t depth, std::size_t peer_depth,
               SoftwareQueues& queues, const Windows& windows)
    : peer_(peer),
      socket_(std::move(socket)),
      queues_(queues),
      windows_(windows),
      // With room for every answer that the peer can ask for, serving never waits on sending.
      outbox_(depth + peer_depth + 1),
      pending_(depth),
      input_(kInputBytes),
      unparsed_(input_.data(), 0) {}

void Stream::start(const Op& op) noexcept {
  const std::size_t length = total_length(op);
  Frame frame;
  frame.header = {static_cast<FrameType>(op.code),
                  op.code == OpCode::send ? op.immediate : op.remote_key, op.remote_address,
                  is_atomic(op.code) ? op.operand : length, op.expected};
  if (carries_payload(op.code)) {
    frame.payload = op.local;
    frame.gather = op.gather;
    frame.payload_bytes = length;
  } else {
    ++pending_fetches_;
  }
  outbox_.add(frame);
  pending_.push({op.tag, op.local, outbox_.added(), op.code, std::nullopt});
}

Status Stream::transmit() noexcept {
  const bool intact = outbox_.flush(socket());
  complete_in_order();
  return intact ? Status::ok : Status::peer_lost;
}

Status Stream::receive(bool readable) noexcept {
  Status status = parse();
  // A whole header left over is a send that waits for a receive buffer.
  if (status == Status::ok && readable && unparsed_.size() < sizeof(Header)) {
    status = read_socket();
    if (status == Status::ok) status = parse();
  }
  return status;
}

Status Stream::read_socket() noexcept {
  const std::size_t kept = unparsed_.size();
  if (kept > 0) std::memmove(input_.data(), unparsed_.data(), kept);
  unparsed_ = {input_.data(), kept};
  // Among large payloads, reading no further than the next header keeps them all out of `input_`.
  const std::size_t ahead = (payloads_are_large_ ? sizeof(Header) : kInputBytes) - kept;
  const std::span<std::byte> direct = arrival_ ? arrival_->missing : std::span<std::byte>{};
  ssize_t got = 0;
  if (direct.empty()) {
    got = recv(socket(), input_.data() + kept, ahead, 0);
  } else {
    std::array<iovec, 2> vectors{{{direct.data(), direct.size()}, {input_.data(), ahead}}};
    msghdr message{};
    message.msg_iov = vectors.data();
    message.msg_iovlen = vectors.size();
    got = recvmsg(socket(), &message, 0);
  }
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return Status::ok;
  if (got <= 0) return Status::peer_lost;
  const std::size_t placed = std::min(static_cast<std::size_t>(got), direct.size());
  if (arrival_) arrival_->missing = direct.subspan(placed);
  unparsed_ = {input_.data(), kept + static_cast<std::size_t>(got) - placed};
  return Status::ok;
}

Status Stream::parse() noexcept {
  Status status = Status::ok;
  while (status == Status::ok) {
    if (arrival_) {
      const std::size_t length = std::min(arrival_->missing.size(), unparsed_.size());
      if (length > 0) std::memcpy(arrival_->missing.data(), unparsed_.data(), length);
      arrival_->missing = arrival_->missing.subspan(length);
      unparsed_ = unparsed_.subspan(length);
      if (!arrival_->missing.empty()) break;
      status = end_payload();
    } else {
      if (unparsed_.size() < sizeof(Header)) break;
      Header header{};
      std::memcpy(&header, unparsed_.data(), sizeof header);
      if (header.type == FrameType::send && !queues_.has_receive()) break;
      unparsed_ = unparsed_.subspan(sizeof header);
      status = begin_frame(header);
      payloads_are_large_ = arrival_ && header.value >= kDirectFrom;
    }
  }
  return status;
}

Status Stream::begin_frame(const Header& header) noexcept {
  if (header.type > FrameType::faa) return take_answer(header);
  if (header.type != FrameType::send) return serve(header);
  const Receive receive = queues_.take_receive();
  if (header.value > receive.buffer.length) {
    queues_.finish_receive(peer_, receive.tag, Status::too_long);
    return Status::too_long;
  }
  arrival_ = {header, {receive.buffer.data, header.value}, receive.tag};
  return Status::ok;
}

Status Stream::serve(const Header& request) noexcept {
  const auto code = static_cast<OpCode>(request.type);
  const std::uint64_t length = is_atomic(code) ? kAtomicBytes : request.value;
  if (outbox_.full() || length > kMaxOpBytes) return Status::peer_lost;
  const auto window = windows_.find(request.key);
  std::byte* memory =
      window == windows_.end() ? nullptr : window->second.admit(code, request.address, length);
  if (memory == nullptr) {
    outbox_.add({.header = {FrameType::access_denied, 0, 0, 0, 0}});
    outbox_.flush(socket());
    return Status::access_denied;
  }
  if (code == OpCode::write) {
    arrival_ = {request, {memory, length}, 0};
  } else if (code == OpCode::read) {
    outbox_.add({.header = {FrameType::read_data, 0, 0, length, 0},
                 .payload = {memory, static_cast<std::uint32_t>(length), 0},
                 .payload_bytes = length});
  } else {
    const std::uint64_t old = apply_atomic(code, memory, request.value, request.expected);
    outbox_.add({.header = {FrameType::atomic_result, 0, 0, old, 0}});
  }
  return Status::ok;
}

Status Stream::take_answer(const Header& answer) noexcept {
  Pending* op = oldest_unanswered();
  if (op == nullptr) return Status::peer_lost;
  switch (answer.type) {
    case FrameType::read_data:
      if (op->code != OpCode::read || answer.value != op->destination.length) break;
      arrival_ = {answer, {op->destination.data, answer.value}, 0};
      return Status::ok;
    case FrameType::atomic_result:
      if (!is_atomic(op->code)) break;
      std::memcpy(op->destination.data, &answer.value, kAtomicBytes);
      op->outcome = Status::ok;
      return Status::ok;
    case FrameType::writes_done:
      for (std::uint64_t i = 0; i < answer.value; ++i, op = oldest_unanswered()) {
        if (op == nullptr || op->code != OpCode::write) return Status::peer_lost;
        op->outcome = Status::ok;
      }
      return Status::ok;
    case FrameType::access_denied:
      op->outcome = Status::access_denied;
      return Status::access_denied;
    default:
      break;
  }
  return Status::peer_lost;
}

Status Stream::end_payload() noexcept {
  const Header header = arrival_->header;
  if (header.type == FrameType::send) {
    queues_.finish_receive(peer_, arrival_->receive_tag, Status::ok,
                           static_cast<std::uint32_t>(header.value), header.key);
  } else if (header.type == FrameType::read_data) {
    oldest_unanswered()->outcome = Status::ok;
  } else if (outbox_.full()) {
    return Status::peer_lost;
  } else {
    outbox_.acknowledge_write();
  }
  arrival_.reset();
  return Status::ok;
}

Stream::Pending* Stream::oldest_unanswered() noexcept {
  for (answered_ = std::max(answered_, pending_.popped()); answered_ < pending_.pushed();
       ++answered_) {
    Pending& op = pending_[answered_ - pending_.popped()];
    if (op.code != OpCode::send && !op.outcome) return &op;
  }
  return nullptr;
}

void Stream::complete_in_order() noexcept {
  // Even an answered op must have left: a false answer must not free a buffer that is in use.
  while (!pending_.empty() && pending_.front().sent_at <= outbox_.sent() &&
         (pending_.front().outcome || pending_.front().code == OpCode::send)) {
    const Pending op = pending_.pop();
    if (fetches(op.code)) --pending_fetches_;
    queues_.finish_op(peer_, op.tag, op.outcome.value_or(Status::ok));
  }
}

bool Stream::is_accessing(std::span<const std::byte> memory) noexcept {
  const bool writing = arrival_ && arrival_->header.type == FrameType::write &&
                       lies_in(arrival_->missing.data(), memory);
  return writing || outbox_.reads_from(memory);
}

void Stream::close(Status cause) noexcept {
  socket_ = {};
  complete_in_order();
  while (!pending_.empty()) {
    const Pending op = pending_.pop();
    queues_.finish_op(peer_, op.tag, op.outcome.value_or(Status::flushed));
  }
  if (arrival_ && arrival_->header.type == FrameType::send) {
    queues_.finish_receive(peer_, arrival_->receive_tag, cause);
  }
}

}  // namespace offpath::tcp
