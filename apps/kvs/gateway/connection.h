#pragma once

#include "gateway/pipeline.h"
#include "system/handles.h"

namespace offpath::kvs {

/// With this much waiting to be sent, a connection's commands wait too.
inline constexpr std::size_t kMaxOutputBytes = 4 << 20;
/// How much is read meanwhile, for clients that send a whole pipeline before they read.
inline constexpr std::size_t kMaxReadAheadBytes = 64 << 20;
/// In place of both.
inline constexpr std::size_t kMaxBytesBeforeAuth = 16 << 10;

/// One Redis client. It reads a batch of commands, runs them, and sends their replies together.
class Connection {
 public:
  /// What must happen before `serve` can do more.
  enum class Need : std::uint8_t {
    input,
    results,
    /// The other end must read.
    reader,
    /// The store's client must take more requests.
    room,
    /// Only that the others have had theirs.
    turn,
    /// It is over.
    closing,
  };

  /// Its requests have the tags from `first_tag`, a multiple of `Pipeline::kDepth`, up to the next.
  Connection(FileDescriptor socket, std::uint64_t id, std::uint64_t first_tag,
             const GatewayState& gateway);

  /// Takes the socket's epoll events, and says whether they changed anything.
  bool notice(std::uint32_t events);
  void finish(const Result& result) {
    pipeline_.finish(result.tag % Pipeline::kDepth, result, reply_);
  }

  /// Does a bounded amount of work. Without `may_start`, it starts no request to the store.
  Need serve(bool may_start);

  void release_empty_buffers() noexcept {
    input_.release_if_empty();
    reply_.output().release_if_empty();
  }

  [[nodiscard]] bool owns(std::uint64_t tag) const noexcept {
    return tag - first_tag_ < Pipeline::kDepth;
  }
  [[nodiscard]] std::uint64_t requests_started() const noexcept { return requests_started_; }
  [[nodiscard]] std::uint32_t wanted_events() const noexcept;
  [[nodiscard]] std::size_t memory_bytes() const noexcept;

 private:
  bool receive();
  void send();
  Need run_commands(bool may_start);
  bool parse();
  /// These two return nothing once the command is dealt with.
  std::optional<Need> start_requests(bool may_start);
  std::optional<Need> answer_here();
  bool start(std::string_view key, const Arguments& arguments);
  [[nodiscard]] bool is_output_full() const noexcept;
  [[nodiscard]] bool accepts_input() const noexcept;

  const GatewayState& gateway_;
  FileDescriptor socket_;
  Session session_;
  ByteQueue input_;
  RequestParser parser_;
  Pipeline pipeline_;
  ReplyWriter reply_;
  std::uint64_t first_tag_;
  std::uint64_t requests_started_ = 0;
  /// Of the command at the front of the input.
  Parsed parsed_ = Parsed::incomplete;
  KeyAction action_ = KeyAction::none;
  std::uint32_t keys_started_ = 0;
  Need need_ = Need::input;
  bool has_input_ended_ = false;
  bool is_socket_full_ = false;
  bool is_broken_ = false;
};

}  // namespace offpath::kvs
