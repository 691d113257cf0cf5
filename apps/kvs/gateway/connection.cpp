#include "gateway/connection.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>

#include "system/failure.h"

namespace offpath::kvs {
namespace {

constexpr std::size_t kMinReadBytes = 16 << 10;
constexpr std::size_t kMaxReadBytes = 256 << 10;
/// Replies leave before the end of their batch if there is this much of them.
constexpr std::size_t kSendEarlyBytes = 32 << 10;
/// A turn ends at the first of these.
constexpr std::size_t kCommandsPerTurn = 128;
constexpr std::size_t kInputBytesPerTurn = 64 << 10;

bool is_temporary(int error) noexcept { return error == EAGAIN || error == EINTR; }

}  // namespace

Connection::Connection(FileDescriptor socket, std::uint64_t id, std::uint64_t first_tag,
                       const GatewayState& gateway)
    : gateway_(gateway),
      socket_(std::move(socket)),
      session_{.id = id, .is_authenticated = gateway.options.password.empty()},
      first_tag_(first_tag) {}

bool Connection::notice(std::uint32_t events) {
  if ((events & (EPOLLERR | EPOLLHUP)) != 0) is_broken_ = true;
  if (is_broken_) return true;
  const bool has_drained = (events & EPOLLOUT) != 0;
  if (has_drained) is_socket_full_ = false;
  const bool is_between_batches = need_ == Need::input || need_ == Need::reader;
  const bool has_read = (events & EPOLLIN) != 0 && is_between_batches && receive();
  return has_drained || has_read;
}

Connection::Need Connection::serve(bool may_start) {
  if (is_broken_) return Need::closing;
  need_ = run_commands(may_start);
  if (need_ == Need::input && !pipeline_.empty()) need_ = Need::results;
  const bool is_batch_over = need_ == Need::input || need_ == Need::reader;
  if (is_batch_over || reply_.output().size() >= kSendEarlyBytes) send();
  if (need_ == Need::reader && !is_output_full()) need_ = Need::turn;
  const bool is_done =
      need_ == Need::input && (has_input_ended_ || session_.is_leaving) && reply_.output().empty();
  return is_done || is_broken_ ? Need::closing : need_;
}

std::uint32_t Connection::wanted_events() const noexcept {
  return (accepts_input() ? std::uint32_t{EPOLLIN} : 0) |
         (is_socket_full_ ? std::uint32_t{EPOLLOUT} : 0);
}

std::size_t Connection::memory_bytes() const noexcept {
  return input_.capacity() + parser_.memory_bytes() + pipeline_.memory_bytes() +
         reply_.output().capacity();
}

bool Connection::is_output_full() const noexcept {
  return reply_.output().size() >=
         (session_.is_authenticated ? kMaxOutputBytes : kMaxBytesBeforeAuth);
}

bool Connection::accepts_input() const noexcept {
  if (has_input_ended_ || session_.is_leaving) return false;
  return need_ != Need::reader ||
         input_.size() < (session_.is_authenticated ? kMaxReadAheadBytes : kMaxBytesBeforeAuth);
}

bool Connection::receive() {
  if (!accepts_input()) return false;
  const std::span<char> room = input_.room(kMinReadBytes);
  const ssize_t count = recv(socket_.get(), room.data(), std::min(room.size(), kMaxReadBytes), 0);
  if (count < 0) {
    is_broken_ = !is_temporary(errno);
    return is_broken_;
  }
  input_.mark_pushed(count);
  has_input_ended_ = count == 0;
  return true;
}

void Connection::send() {
  ByteQueue& output = reply_.output();
  if (output.empty() || is_socket_full_) return;
  const ssize_t count = ::send(socket_.get(), output.data(), output.size(), MSG_NOSIGNAL);
  if (count < 0) {
    is_broken_ = !is_temporary(errno);
  } else {
    output.pop(count);
  }
  is_socket_full_ = !output.empty();
}

Connection::Need Connection::run_commands(bool may_start) {
  const std::size_t bytes_at_first = input_.size();
  for (std::size_t i = 0;
       i < kCommandsPerTurn && bytes_at_first - input_.size() < kInputBytesPerTurn; ++i) {
    if (session_.is_leaving) return Need::input;
    if (is_output_full()) return Need::reader;
    if (parsed_ == Parsed::incomplete && !parse()) return Need::input;
    const auto need = action_ == KeyAction::none ? answer_here() : start_requests(may_start);
    if (need) return *need;
    parser_.pop(input_);
    parsed_ = Parsed::incomplete;
  }
  return Need::turn;
}

bool Connection::parse() {
  parsed_ = parser_.parse(input_, session_.is_authenticated);
  action_ = parsed_ == Parsed::request ? action_for(parser_.arguments(input_), session_, gateway_)
                                       : KeyAction::none;
  keys_started_ = 0;
  return parsed_ != Parsed::incomplete;
}

std::optional<Connection::Need> Connection::answer_here() {
  if (!pipeline_.empty()) return Need::results;
  if (parsed_ == Parsed::request) {
    answer(parser_.arguments(input_), session_, gateway_, reply_);
  } else if (parsed_ == Parsed::skipped) {
    reply_.error(text("ERR a request may have up to {} arguments and {} bytes", kMaxArguments,
                      kMaxRequestBytes));
  } else {
    reply_.error("ERR Protocol error: " + parser_.complaint());
    session_.is_leaving = true;
  }
  return std::nullopt;
}

std::optional<Connection::Need> Connection::start_requests(bool may_start) {
  const Arguments arguments = parser_.arguments(input_);
  const std::uint32_t key_count = action_ == KeyAction::set ? 1 : arguments.size() - 1;
  for (; keys_started_ < key_count; ++keys_started_, ++requests_started_) {
    const std::string_view key = arguments[1 + keys_started_];
    const std::uint32_t hash = std::hash<std::string_view>{}(key.substr(0, kMaxKeyBytes));
    const Pipeline::Request request{action_, hash, keys_started_, key_count};
    if (!pipeline_.admits(request)) return Need::results;
    if (!may_start || !start(key, arguments)) return Need::room;
    pipeline_.add(request);
  }
  return std::nullopt;
}

bool Connection::start(std::string_view key, const Arguments& arguments) {
  Client& client = gateway_.client;
  const std::uint64_t tag = first_tag_ + pipeline_.next_place();
  if (action_ == KeyAction::set) return client.start_put(key, arguments[2], tag);
  return action_ == KeyAction::del ? client.start_remove(key, tag) : client.start_get(key, tag);
}

}  // namespace offpath::kvs
